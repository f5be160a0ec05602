//! The page, the HTTP API and webhooks.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddr};

use serde::de::Error;
use serde::{Deserialize, Deserializer};
use url::Url;

use super::{UsageError, lenient};
use crate::secret::SecretSource;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Web {
    #[serde(deserialize_with = "address")]
    pub listen: Option<SocketAddr>,
    /// Without one, the API is off.
    pub token: Option<SecretSource>,
    /// Where a proxy serves the page.
    #[serde(deserialize_with = "origin")]
    pub url: Option<Url>,
    /// Other names under which it is reached.
    #[serde(deserialize_with = "hosts")]
    pub hosts: Vec<String>,
    #[serde(deserialize_with = "lenient::section")]
    pub hooks: BTreeMap<String, Hook>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Hook {
    pub secret: SecretSource,
    /// Without one, the scheduled job that has the hook's name is run.
    pub prompt: Option<String>,
    /// The channel that its answer goes to.
    pub to: Option<String>,
}

impl Web {
    pub fn address(&self) -> SocketAddr {
        self.listen.unwrap_or((Ipv4Addr::LOCALHOST, 7420).into())
    }

    /// The names that the owner has given it, in lower case and without a port.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.url.iter().filter_map(Url::host_str).chain(self.hosts.iter().map(String::as_str))
    }

    pub fn secrets(&self) -> impl Iterator<Item = SecretSource> {
        self.token.iter().chain(self.hooks.values().map(|hook| &hook.secret)).cloned()
    }

    pub(super) fn check(&self, channel_named: impl Fn(&str) -> anyhow::Result<String>) -> Result<(), UsageError> {
        for (name, Hook { prompt, to, .. }) in &self.hooks {
            let wrong = |cause: &str| UsageError(format!("web.hooks.{name}: {cause}"));
            if name.is_empty() || name.contains('/') {
                return Err(wrong("a hook needs a name with no slash in it"));
            } else if prompt.as_ref().is_some_and(|prompt| prompt.trim().is_empty()) {
                return Err(wrong("its `prompt` is empty"));
            }
            to.iter().try_for_each(|to| channel_named(to).map(drop)).map_err(|error| wrong(&error.to_string()))?;
        }
        Ok(())
    }
}

/// A port alone is on loopback.
fn address<'de, D: Deserializer<'de>>(input: D) -> Result<Option<SocketAddr>, D::Error> {
    let read = |typed: String| {
        let lower = typed.trim().to_lowercase();
        let plain = lower.trim_start_matches("http://").trim_end_matches('/');
        let port = plain.trim_start_matches("localhost").trim_start_matches(':').parse::<u16>();
        port.map(|port| (Ipv4Addr::LOCALHOST, port).into())
            .or_else(|_| plain.parse())
            .map_err(|_| Error::custom(format!("`{typed}` is not an address with a port, such as 127.0.0.1:7420")))
    };
    Option::<String>::deserialize(input)?.map(read).transpose()
}

/// A scheme, a host and perhaps a port, with nothing else.
fn bare(typed: &str) -> Option<Url> {
    let typed = typed.trim();
    let url = Url::parse(&if typed.contains("://") { typed.into() } else { format!("https://{typed}") }).ok()?;
    let is_bare = url.as_str() == format!("{}/", url.origin().ascii_serialization()) && !typed.contains('*');
    (is_bare && ["http", "https"].contains(&url.scheme())).then_some(url)
}

fn origin<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Url>, D::Error> {
    let unusable = || Error::custom("that is not an address with no path, such as https://crab.example.org");
    Option::<String>::deserialize(input)?.map(|typed| bare(&typed).ok_or_else(unusable)).transpose()
}

fn hosts<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<String>, D::Error> {
    let read = |typed: String| {
        let host = bare(&typed).and_then(|url| url.host_str().map(String::from));
        host.ok_or_else(|| Error::custom(format!("`{typed}` is not one host's name, such as crab.example.org")))
    };
    lenient::list(input)?.into_iter().map(read).collect()
}
