//! Fetching from the open internet, and never from this machine or its network.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use crab_store::Store;
use crab_store::document::{self, Document};
use reqwest::header::{ACCEPT, CONTENT_TYPE, LOCATION};
use url::Url;

use super::gate::address::parse;
use super::{Address, Call, Effect, Leads, Scope};

const TIME: Duration = Duration::from_secs(30);
const MAX_REDIRECTS: usize = 8;
pub(super) const MAX_PAGE_BYTES: usize = 5 << 20;

/// Whether an address belongs to the open internet.
pub fn is_public(address: IpAddr) -> bool {
    let embedded = |high: u16, low: u16| is_public(Ipv4Addr::from_bits(u32::from(high) << 16 | u32::from(low)).into());
    match address.to_canonical() {
        IpAddr::V4(address) => {
            let is_reserved =
                matches!(address.octets(), [0 | 224.., ..] | [100, 64..128, ..] | [192, 0, 0, _] | [198, 18 | 19, ..]);
            !(is_reserved
                || address.is_private()
                || address.is_loopback()
                || address.is_link_local()
                || address.is_documentation())
        }
        IpAddr::V6(address) => match address.segments() {
            // NAT64 and 6to4 carry an IPv4 address.
            [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => embedded(high, low),
            // Teredo and other special uses, and documentation.
            [0x2001, ..0x200 | 0xdb8, ..] => false,
            [first, ..] => (0x2000..0x3fff).contains(&first),
        },
    }
}

/// Whether an address leads to crab's own page and API, straight or through the owner's proxy.
fn is_crabs(store: &Store, url: &Url, addresses: &[SocketAddr]) -> bool {
    let web = store.config.web.as_ref();
    let ports = [store.home.page_address(), web.map(|web| web.address())].map(|own| own.map(|own| own.port()));
    // Only an address of this machine can be bound to.
    let is_here = |address: &SocketAddr| std::net::UdpSocket::bind((address.ip().to_canonical(), 0)).is_ok();
    addresses.iter().any(|address| ports.contains(&Some(address.port())) && is_here(address))
        || web.and_then(|web| web.url.as_ref()).is_some_and(|own| own.origin() == url.origin())
}

/// Where to connect.
async fn resolve(store: &Store, url: &Url) -> Result<Vec<SocketAddr>> {
    ensure!(["http", "https"].contains(&url.scheme()), "only http and https addresses can be fetched");
    let (host, port) = url.host_str().zip(url.port_or_known_default()).context("the address names no host")?;
    let with_port = format!("{host}:{port}");
    let addresses: Vec<SocketAddr> =
        tokio::net::lookup_host(&with_port).await.with_context(|| format!("cannot find {host}"))?.collect();
    ensure!(!is_crabs(store, url, &addresses), "that is crab's own page, which no tool may open");
    let allowed = &store.config.tools.web.allow_hosts;
    let is_allowed =
        allowed.iter().any(|name| name.eq_ignore_ascii_case(host) || name.eq_ignore_ascii_case(&with_port));
    ensure!(
        is_allowed || addresses.iter().all(|address| is_public(address.ip())),
        "{host} has a private address; the owner can add it to tools.web.allow_hosts"
    );
    Ok(addresses)
}

pub(super) fn client() -> reqwest::ClientBuilder {
    crab_store::tls::install();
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
        let addresses = resolve(store, &url).await?;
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
