//! Requests to one account. The password goes only where the owner meant it to, and no error repeats an address,
//! which may itself be the secret.

use std::sync::LazyLock;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use crab_store::net::is_nearby;
use reqwest::header::{HeaderMap, LOCATION};
use reqwest::{Method, StatusCode};
use secrecy::{ExposeSecret, SecretString};
use url::Url;

pub const MOST_BYTES: usize = 64 << 20;
const MOST_REDIRECTS: usize = 8;
const CONNECT_TIME: Duration = Duration::from_secs(10);
const ANSWER_TIME: Duration = Duration::from_mins(3);

/// The server has answered, and has done nothing.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Refused(pub String);

#[derive(Debug, thiserror::Error)]
#[error("the login failed")]
pub struct WrongLogin;

pub struct Account {
    pub url: Url,
    pub login: Option<(String, SecretString)>,
}

pub struct Answer {
    pub status: StatusCode,
    /// After any redirects.
    pub url: Url,
    headers: HeaderMap,
    pub body: Vec<u8>,
}

fn client() -> reqwest::ClientBuilder {
    crab_store::net::install_tls();
    let client = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none());
    client.connect_timeout(CONNECT_TIME).timeout(ANSWER_TIME).user_agent(concat!("crab/", env!("CARGO_PKG_VERSION")))
}

fn host(url: &Url) -> String {
    format!("{}{}", url.host_str().unwrap_or_default(), url.port().map(|port| format!(":{port}")).unwrap_or_default())
}

impl Answer {
    pub fn header(&self, name: &str) -> Option<String> {
        Some(self.headers.get(name)?.to_str().ok()?.into())
    }

    pub fn refusal(&self) -> anyhow::Error {
        Refused(format!("{} answers “{}”", host(&self.url), self.status)).into()
    }
}

impl Account {
    /// Its own server, or over TLS another in its domain, as iCloud has one for each group of users.
    fn may_log_in_at(&self, url: &Url) -> bool {
        let in_domain = || {
            let own = self.url.domain()?;
            let domain = own.split_once('.').map(|it| it.1).filter(|rest| rest.contains('.')).unwrap_or(own);
            Some(format!(".{}", url.domain()?).ends_with(&format!(".{domain}")))
        };
        url.origin() == self.url.origin() || (url.scheme() == "https" && in_domain() == Some(true))
    }

    pub async fn ask(&self, method: &str, url: &Url, headers: &[(&str, &str)], body: &str) -> Result<Answer> {
        static FAR: LazyLock<reqwest::Result<reqwest::Client>> = LazyLock::new(|| client().build());
        /// A proxy would see a password that goes unencrypted to the owner's own network.
        static NEAR: LazyLock<reqwest::Result<reqwest::Client>> = LazyLock::new(|| client().no_proxy().build());
        let mut url = url.clone();
        for _ in 0..MOST_REDIRECTS {
            let client = if is_nearby(&url) { &NEAR } else { &FAR }.as_ref().map_err(|error| anyhow!("{error}"))?;
            let name = host(&url);
            let mut request = client.request(Method::from_bytes(method.as_bytes())?, url.clone()).body(body.to_owned());
            if let Some((user, password)) = &self.login {
                let elsewhere = format!(
                    "the server sends crab on to {name}; if you trust that with the password, make it the `url`"
                );
                ensure!(self.may_log_in_at(&url), Refused(elsewhere));
                let in_clear = format!("the password would go to {name} unencrypted; use https://");
                ensure!(url.scheme() == "https" || is_nearby(&url), Refused(in_clear));
                request = request.basic_auth(user, Some(password.expose_secret()));
            }
            let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
            let unreachable = |error: reqwest::Error| {
                let is_unsent = error.is_connect();
                let words = format!("cannot reach {name}: {}", anyhow!(error.without_url()).root_cause());
                if is_unsent { Refused(words).into() } else { anyhow!(words) }
            };
            let mut response = request.send().await.map_err(unreachable)?;
            let (status, headers, mut body) = (response.status(), response.headers().clone(), Vec::new());
            if let Some(next) = headers.get(LOCATION).filter(|_| status.is_redirection()) {
                url = url.join(next.to_str()?).context("the server redirects to something that is no address")?;
                continue;
            }
            if status == StatusCode::UNAUTHORIZED {
                let cause = match &self.login {
                    Some((user, _)) => format!(
                        "{name} refuses the user {user} with that password (most providers want an app password)"
                    ),
                    None => format!("{name} wants a `user` and a `password`"),
                };
                return Err(anyhow!(Refused(cause)).context(WrongLogin));
            }
            while let Some(chunk) = response.chunk().await.map_err(unreachable)? {
                body.extend(chunk);
                ensure!(body.len() <= MOST_BYTES, "{name} sends more than {} MiB at once", MOST_BYTES >> 20);
            }
            return Ok(Answer { status, url, headers, body });
        }
        bail!(Refused(format!("{} redirects without end", host(&url))))
    }
}
