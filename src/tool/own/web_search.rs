//! Asks the owner's search engine, and reads its answer.

use anyhow::{Context, Result, ensure};
use crab_store::config::SearchEngine::{Brave, DuckDuckGo, SearXng};
use crab_store::{Store, text};
use schemars::JsonSchema;
use secrecy::ExposeSecret;
use serde::Deserialize;
use serde_json::Value;
use url::Url;

use crate::tool::gate::leads::{self, LINK};
use crate::tool::web::{MAX_PAGE_BYTES, body, client, send};
use crate::tool::{About, Address, Call, Effect, Links, Output, Permit, Scope, Tool, quoted};

const RESULTS: usize = 8;

pub struct Search;

#[derive(Deserialize, JsonSchema)]
struct Searching {
    query: String,
}

#[async_trait::async_trait]
impl Tool for Search {
    fn about(&self) -> About {
        About {
            intents: &[("search_web", &[])],
            links: Links::Found,
            only_reads: true,
            ..About::new::<Searching>("web_search", "Search the web.")
        }
    }

    fn effects(&self, call: &Call<'_>) -> Result<Vec<Effect>> {
        let query = call.parse::<Searching>()?.query;
        let is_theirs = leads::is_owners_query(&call.store.workspace, call.catalog, &call.session.log(), &query);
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
        let found = search(call.store, &query).await.context("the search failed")?;
        let line = |words: &str| text::clip(&text::one_line(words), 80);
        let each =
            found.iter().map(|it| format!("Title: {}\n{LINK}{}\nText: {}", line(&it.title), it.link, line(&it.text)));
        Ok(each.reduce(|all, next| all + "\n\n" + &next).unwrap_or("Nothing found.".into()).into())
    }
}

struct Found {
    title: String,
    link: Url,
    text: String,
}

async fn search(store: &Store, query: &str) -> Result<Vec<Found>> {
    let config = &store.config.tools.web.search;
    let (usual, path) = match config.kind {
        DuckDuckGo => ("https://html.duckduckgo.com", "html/"),
        SearXng => ("", "search?format=json"),
        Brave => ("https://api.search.brave.com", "res/v1/web/search"),
    };
    let base = config.url.as_deref().unwrap_or(usual).trim_end_matches('/');
    let mut url = Url::parse(&format!("{base}/{path}")).context("tools.web.search.url is not a whole address")?;
    // A word after `!` has the engine pass the query on to another site.
    url.query_pairs_mut().append_pair("q", &query.replace('!', " "));
    let mut request = client().build()?.get(url.clone());
    if let Some(key) = &config.key {
        request = request.header("X-Subscription-Token", key.read(store.home.path())?.expose_secret());
    }
    let answer = body(send(request).await?, MAX_PAGE_BYTES).await?;
    let mut found = match config.kind {
        DuckDuckGo => duckduckgo(&String::from_utf8_lossy(&answer), &url)?,
        SearXng => listed(&answer, "/results", "content")?,
        Brave => listed(&answer, "/web/results", "description")?,
    };
    found.truncate(RESULTS);
    Ok(found)
}

fn listed(answer: &[u8], list: &str, summary: &str) -> Result<Vec<Found>> {
    let answer: Value = serde_json::from_slice(answer).context("the engine's answer is not JSON")?;
    let plain = |html: &Value| dom_query::Document::fragment(html.as_str().unwrap_or_default()).text().to_string();
    let results = answer.pointer(list).and_then(Value::as_array).into_iter().flatten();
    let found = results.filter_map(|it| {
        Some(Found { title: plain(&it["title"]), link: it["url"].as_str()?.parse().ok()?, text: plain(&it[summary]) })
    });
    Ok(found.collect())
}

fn duckduckgo(html: &str, address: &Url) -> Result<Vec<Found>> {
    let page = dom_query::Document::from(html);
    ensure!(
        page.select(".result, .no-results").exists(),
        "DuckDuckGo gave no result page, as it does when it suspects a robot; tools.web.search can name another engine"
    );
    let found = page.select(".result:not(.result--ad)").iter().filter_map(|result| {
        let anchor = result.select("a.result__a");
        let link = address.join(&anchor.attr("href")?).ok()?;
        // The link may lead through DuckDuckGo's own redirect.
        let target = link.query_pairs().find(|(name, _)| name == "uddg").and_then(|(_, target)| target.parse().ok());
        let text = result.select(".result__snippet").text().to_string();
        Some(Found { title: anchor.text().to_string(), link: target.unwrap_or(link), text })
    });
    Ok(found.collect())
}
