//! `web_search` and `web_fetch`.

mod address;
mod engines;

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use futures_util::StreamExt;
use reqwest::header::{ACCEPT, CONTENT_TYPE, LOCATION};
use schemars::JsonSchema;
use serde::Deserialize;
use url::Url;

pub use self::address::is_public;
use super::leads::{self, Leads};
use super::{Address, Call, Effect, Output, Permit, Scope, Tool, knowledge, quoted, spec};
use crab_model::ToolSpec;
use crab_store::Store;
use crab_store::document::{self, Document};
use crab_store::session::ToolCall;
use crab_store::text;

const TIME: Duration = Duration::from_secs(30);
const MAX_REDIRECTS: usize = 8;
const MAX_PAGE_BYTES: usize = 5 << 20;
/// Starts the lines of a search's result that hold an address from the engine.
pub(super) const LINK: &str = "Link: ";
pub(super) const FETCH: &str = "web_fetch";
pub(super) const SEARCH: &str = "web_search";

fn client() -> reqwest::ClientBuilder {
    crab_store::tls::install();
    let name = concat!("Mozilla/5.0 (compatible; crab/", env!("CARGO_PKG_VERSION"), ")");
    reqwest::Client::builder().user_agent(name).redirect(reqwest::redirect::Policy::none()).timeout(TIME)
}

async fn send(request: reqwest::RequestBuilder) -> Result<reqwest::Response> {
    let response = request.send().await.map_err(reqwest::Error::without_url)?;
    let status = response.status();
    ensure!(status.is_success() || status.is_redirection(), "the server answered {status}");
    Ok(response)
}

async fn body(response: reqwest::Response, most: usize) -> Result<Vec<u8>> {
    let too_large = || format!("it is over the limit of {} MiB", most >> 20);
    ensure!(response.content_length().is_none_or(|length| length <= most as u64), too_large());
    let (mut chunks, mut bytes) = (response.bytes_stream(), Vec::new());
    while let Some(chunk) = chunks.next().await {
        bytes.extend(chunk.map_err(reqwest::Error::without_url)?);
        ensure!(bytes.len() <= most, too_large());
    }
    Ok(bytes)
}

/// Without its fragment, which is never sent.
pub(super) fn parse(link: &str) -> Result<Url> {
    let link = if link.contains("://") { link.trim().to_owned() } else { format!("https://{}", link.trim()) };
    let mut url = Url::parse(&link).context("that is not a web address")?;
    url.set_fragment(None);
    Ok(url)
}

/// The address that a call opens, if it opens one.
pub(super) fn address_in(call: &ToolCall) -> Option<Url> {
    let arguments = call.tool_arguments();
    let link = match call.tool() {
        FETCH => arguments["url"].as_str(),
        knowledge::NAME => arguments["source"].as_str().filter(|source| knowledge::is_link(source)),
        _ => None,
    };
    parse(link?).ok()
}

pub(super) fn scope(link: &str) -> Option<Scope> {
    let url = parse(link).ok()?;
    let (host, port) = (url.host_str()?, url.port().map(|port| format!(":{port}")).unwrap_or_default());
    Some(Scope::Host(format!("{}{port}", host.strip_prefix("www.").unwrap_or(host))))
}

/// A page as Markdown, or a document's text. With `keeps_host`, no redirect may lead to another host.
pub async fn fetch(store: &Store, link: &str, keeps_host: bool) -> Result<Document> {
    let mut url = parse(link)?;
    for _ in 0..=MAX_REDIRECTS {
        ensure!(!keeps_host || scope(url.as_str()) == scope(link), "it leads to another host: {url}");
        let addresses = address::resolve(&url, &store.config.tools.web.allow_hosts).await?;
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
        let media_type = stated.split(';').next().unwrap_or_default().trim();
        ensure!(document::is_readable(media_type), "it is {media_type}, not a page or a document");
        if media_type == document::PDF {
            return document::read(&store.home.program, media_type, &body(response, document::MAX_BYTES).await?, None)
                .await;
        }
        let charset = stated.split_once("charset=").map_or("utf-8", |(_, name)| name.trim_matches(['"', ' ', ';']));
        let encoding = encoding_rs::Encoding::for_label(charset.as_bytes()).unwrap_or(encoding_rs::UTF_8);
        let bytes = body(response, MAX_PAGE_BYTES).await?;
        return document::read(
            &store.home.program,
            media_type,
            encoding.decode(&bytes).0.as_bytes(),
            Some(url.as_str()),
        )
        .await;
    }
    bail!("it redirects more than {MAX_REDIRECTS} times")
}

pub(super) fn effect(call: &Call<'_>, link: &str) -> Result<Effect> {
    let (url, log) = (parse(link)?, call.session.log());
    let is_expected = Leads::of(&call.store.workspace, &log).may_open(&log, &url);
    Ok(Effect::Network(if is_expected { Address::Expected } else { Address::Chosen }))
}

pub struct Fetch;

#[derive(Deserialize, JsonSchema)]
struct Fetching {
    url: String,
    part: Option<usize>,
}

#[async_trait::async_trait]
impl Tool for Fetch {
    fn spec(&self) -> ToolSpec {
        spec::<Fetching>(FETCH, "Read a web page or PDF.")
    }

    fn effects(&self, call: &Call<'_>) -> Result<Vec<Effect>> {
        Ok(vec![effect(call, &call.parse::<Fetching>()?.url)?])
    }

    fn deed(&self, call: &Call<'_>) -> Result<String> {
        Ok(format!("open {}", quoted(parse(&call.parse::<Fetching>()?.url)?.as_str())))
    }

    fn scope(&self, call: &Call<'_>) -> Option<Scope> {
        scope(&call.parse::<Fetching>().ok()?.url)
    }

    async fn run(&self, call: &Call<'_>, permit: Permit) -> Result<Output> {
        let Fetching { url, part } = call.parse()?;
        let Document { title, text } =
            fetch(call.store, &url, permit.is_standing()).await.context("cannot fetch it")?;
        let heading = title.map(|title| format!("# {title}\n\n")).unwrap_or_default();
        Ok(call.part_of(&(heading + &text), part)?.into())
    }
}

pub struct Search;

#[derive(Deserialize, JsonSchema)]
struct Searching {
    query: String,
}

#[async_trait::async_trait]
impl Tool for Search {
    fn spec(&self) -> ToolSpec {
        spec::<Searching>(SEARCH, "Search the web.")
    }

    fn effects(&self, call: &Call<'_>) -> Result<Vec<Effect>> {
        let query = call.parse::<Searching>()?.query;
        let is_theirs = leads::is_owners_query(&call.store.workspace, &call.session.log(), &query);
        Ok(vec![Effect::Network(if is_theirs { Address::Expected } else { Address::Chosen })])
    }

    fn deed(&self, call: &Call<'_>) -> Result<String> {
        Ok(format!("search the web for {}", quoted(&call.parse::<Searching>()?.query)))
    }

    fn scope(&self, _: &Call<'_>) -> Option<Scope> {
        Some(Scope::Search)
    }

    async fn run(&self, call: &Call<'_>, permit: Permit) -> Result<Output> {
        let mut query = call.parse::<Searching>()?.query;
        if call.has_read_outside && permit.covers(Effect::Network(Address::Expected)) {
            // Its case and spacing are the model's.
            query = text::normalize(&query);
        }
        let found = engines::search(call.store, &query).await.context("the search failed")?;
        let line = |words: &str| text::clip(&text::one_line(words), 80);
        let each =
            found.iter().map(|it| format!("Title: {}\n{LINK}{}\nText: {}", line(&it.title), it.link, line(&it.text)));
        Ok(each.reduce(|all, next| all + "\n\n" + &next).unwrap_or("Nothing found.".into()).into())
    }
}
