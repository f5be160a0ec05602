//! Fetching a page or a document.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use crab_store::Store;
use crab_store::document::{self, Document};
use reqwest::header::{ACCEPT, CONTENT_TYPE, LOCATION};

use super::gate::address::parse;
pub use super::reach::is_public;
use super::reach::resolve;
use super::{Address, Call, Effect, Leads, Scope};

const TIME: Duration = Duration::from_secs(30);
const MAX_REDIRECTS: usize = 8;
pub(super) const MAX_PAGE_BYTES: usize = 5 << 20;

pub(super) fn client() -> reqwest::ClientBuilder {
    crab_store::net::install_tls();
    let name = concat!("Mozilla/5.0 (compatible; crab/", env!("CARGO_PKG_VERSION"), ")");
    reqwest::Client::builder().user_agent(name).redirect(reqwest::redirect::Policy::none()).timeout(TIME)
}

pub(super) async fn send(request: reqwest::RequestBuilder) -> Result<reqwest::Response> {
    let response = request.send().await.map_err(reqwest::Error::without_url)?;
    let status = response.status();
    ensure!(status.is_success() || status.is_redirection(), "the server answered {status}");
    Ok(response)
}

pub(super) async fn body(mut response: reqwest::Response, most: usize) -> Result<Vec<u8>> {
    let too_large = || format!("it is over the limit of {} MiB", most >> 20);
    ensure!(response.content_length().is_none_or(|length| length <= most as u64), too_large());
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(reqwest::Error::without_url)? {
        bytes.extend(chunk);
        ensure!(bytes.len() <= most, too_large());
    }
    Ok(bytes)
}

pub(super) fn scope(link: &str) -> Option<Scope> {
    let url = parse(link).ok()?;
    let (host, port) = (url.host_str()?, url.port().map(|port| format!(":{port}")).unwrap_or_default());
    Some(Scope::Host(format!("{}{port}", host.strip_prefix("www.").unwrap_or(host))))
}

/// A page as Markdown, or a document's text. With `keeps_host`, no redirect may lead to another host.
pub(super) async fn fetch(store: &Store, link: &str, keeps_host: bool) -> Result<Document> {
    let mut url = parse(link)?;
    for _ in 0..=MAX_REDIRECTS {
        ensure!(!keeps_host || scope(url.as_str()) == scope(link), "it leads to another host: {url}");
        let addresses = resolve(&store.home, &store.config, &url).await?;
        // The connection goes to the addresses that were checked. A proxy would look the name up again.
        let client = client().no_proxy().resolve_to_addrs(url.host_str().unwrap_or_default(), &addresses).build()?;
        let response = send(client.get(url.clone()).header(ACCEPT, "text/html, text/*, application/*")).await?;
        let header =
            |name| response.headers().get(name).map(|value| String::from_utf8_lossy(value.as_bytes()).into_owned());
        if response.status().is_redirection() {
            url = url.join(&header(LOCATION).context("the server redirects to nowhere")?)?;
            continue;
        }
        let stated = header(CONTENT_TYPE).unwrap_or("text/html".into()).to_lowercase();
        ensure!(!document::is_media(&stated), "it is a picture or a recording, not a page or a document");
        let bytes =
            body(response, if stated.starts_with("text/") { MAX_PAGE_BYTES } else { document::MAX_BYTES }).await?;
        return document::read(&store.home.program, &stated, &bytes, Some(url.as_str())).await;
    }
    bail!("it redirects more than {MAX_REDIRECTS} times")
}

pub(super) fn effect(call: &Call<'_>, link: &str) -> Result<Effect> {
    let (url, log) = (parse(link)?, call.session.log());
    let is_expected = Leads::of(&call.store.workspace, call.catalog, &log).may_open(&log, &url);
    Ok(Effect::Network(if is_expected { Address::Expected } else { Address::Chosen }))
}
