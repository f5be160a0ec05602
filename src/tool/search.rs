//! `search_memory`: a second look, when what was recalled for the turn is not enough.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Call, Effect, Output, Permit, Tool};
use crate::model::{Profile, ToolSpec};
use crate::recall::{Hit, Query};
use crate::text;

const RESULTS: usize = 8;
const TOKENS_EACH: usize = 200;

pub struct SearchMemory;

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    query: String,
}

#[async_trait::async_trait]
impl Tool for SearchMemory {
    fn spec(&self, model: &Profile) -> Option<ToolSpec> {
        (!model.small)
            .then(|| super::spec::<Arguments>("search_memory", "Search notes, the journal and all past conversations."))
    }

    fn effect(&self, _: &Call<'_>) -> Result<Effect> {
        Ok(Effect::Read)
    }

    async fn run(&self, call: &Call<'_>, _: Permit) -> Result<Output> {
        let Arguments { query } = call.parse()?;
        let hits =
            call.services.current_index().await?.search(&Query { text: query, limit: RESULTS, ..Query::default() })?;
        let line = |hit: &Hit| text::clip(&hit.line(&call.services.clock), TOKENS_EACH);
        let text = if hits.is_empty() {
            "Nothing found.".into()
        } else {
            hits.iter().map(line).collect::<Vec<_>>().join("\n")
        };
        Ok(Output { text, outside: hits.iter().any(|hit| hit.outside) })
    }
}
