//! What is asked of each search engine, and how its answer is read.

use anyhow::{Context, Result, ensure};
use secrecy::ExposeSecret;
use serde_json::Value;
use url::Url;

use super::{MAX_PAGE_BYTES, body, client, send};
use crab_store::Store;
use crab_store::config::SearchEngine::{Brave, DuckDuckGo, SearXng};

const RESULTS: usize = 8;

pub struct Found {
    pub title: String,
    pub link: Url,
    pub text: String,
}

pub async fn search(store: &Store, query: &str) -> Result<Vec<Found>> {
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
