//! Reads a page or a document from the web, a part at a time.

use anyhow::{Context, Result};
use crab_store::document::Document;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::tool::gate::address;
use crate::tool::{About, Call, Effect, Links, Output, Permit, Scope, Tool, quoted, web};

pub struct Fetch;

#[derive(Deserialize, JsonSchema)]
struct Fetching {
    url: String,
    part: Option<usize>,
}

#[async_trait::async_trait]
impl Tool for Fetch {
    fn about(&self) -> About {
        About {
            intents: &[("fetch_url", &[])],
            opens: |arguments| arguments["url"].as_str(),
            links: Links::OnPage,
            only_reads: true,
            ..About::new::<Fetching>("web_fetch", "Read a web page or file.")
        }
    }

    fn effects(&self, call: &Call<'_>) -> Result<Vec<Effect>> {
        Ok(vec![web::effect(call, &call.parse::<Fetching>()?.url)?])
    }

    fn deed(&self, call: &Call<'_>) -> Result<String> {
        Ok(format!("open {}", quoted(address::parse(&call.parse::<Fetching>()?.url)?.as_str())))
    }

    fn scope(&self, call: &Call<'_>) -> Option<Scope> {
        web::scope(&call.parse::<Fetching>().ok()?.url)
    }

    async fn run(&self, call: &Call<'_>, permit: Permit) -> Result<Output> {
        let Fetching { url, part } = call.parse()?;
        let Document { title, text, .. } =
            web::fetch(call.store, &url, permit.is_standing()).await.context("cannot fetch it")?;
        let heading = title.map(|title| format!("# {title}\n\n")).unwrap_or_default();
        Ok(call.part_of(&(heading + &text), part)?.into())
    }
}
