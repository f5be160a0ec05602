//! The prices that OpenRouter, and servers like it, publish at `/models`.

use std::path::PathBuf;
use std::time::Duration;

use crab_store::config::{Home, Price, Service};
use crab_store::workspace::files;
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::http::{Endpoint, MODELS};
use super::json::items;

const FRESH: Duration = Duration::from_hours(24);
const TIMEOUT: Duration = Duration::from_secs(3);
/// Dollars a token. A figure above this is in another unit.
const DEAREST: f64 = 0.01;

pub struct PriceList {
    endpoint: Endpoint,
    model: String,
    /// Holds this model's price, or null if the list gave none.
    cache: PathBuf,
}

impl PriceList {
    pub fn new(service: &Service, model: &str, home: &Home) -> Self {
        let name = hex::encode(&Sha256::digest(format!("{} {model}", service.url))[..8]);
        let endpoint = Endpoint::new(service.clone(), &MODELS, model, home);
        Self { endpoint, model: model.into(), cache: home.cache().join(format!("prices/{name}.json")) }
    }

    pub fn price(&self) -> Option<Price> {
        serde_json::from_slice(&std::fs::read(&self.cache).ok()?).ok()
    }

    /// Asks once a day at most. The last price stands if none comes.
    pub async fn refresh(&self) {
        let age = self.cache.metadata().ok().and_then(|file| file.modified().ok()?.elapsed().ok());
        if age.is_some_and(|age| age < FRESH) {
            return;
        }
        let list = tokio::time::timeout(TIMEOUT, self.endpoint.ask_once(|client, url| client.get(url))).await;
        let list = list.ok().and_then(Result::ok).unwrap_or_default();
        let listed =
            items(&list["data"]).iter().find(|it| it["id"] == *self.model).and_then(|it| price(&it["pricing"]));
        let json = serde_json::json!(listed.or_else(|| self.price())).to_string();
        if let Err(error) = files::update(&self.cache, |_| Ok(Some(json.clone()))) {
            tracing::warn!("a price was not kept: {error:#}");
        }
    }
}

fn price(pricing: &Value) -> Option<Price> {
    let rate = |key: &str| {
        let rate = pricing[key].as_f64().or_else(|| pricing[key].as_str()?.parse().ok())?;
        (0.0..DEAREST).contains(&rate).then_some(rate * 1e6)
    };
    Some(Price { input: rate("prompt")?, output: rate("completion")?, cached: rate("input_cache_read") })
}
