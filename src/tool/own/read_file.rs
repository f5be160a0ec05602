//! Reads a text, a page or a document, a part at a time.

use anyhow::{Context, Result, ensure};
use crab_store::document;
use crab_store::memory::Note;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::tool::paths::{Zone, is_trusted, locate};
use crate::tool::{About, Call, Effect, Links, Output, Permit, Tool};

pub struct ReadFile;

#[derive(Deserialize, JsonSchema)]
struct Reading {
    path: String,
    part: Option<usize>,
    // A page keeps its markup.
    raw: Option<bool>,
}

#[async_trait::async_trait]
impl Tool for ReadFile {
    fn about(&self) -> About {
        About {
            intents: &[("read_file", &[])],
            links: Links::InNotes,
            only_reads: true,
            ..About::new::<Reading>("read_file", "Read any document. Paths start at the workspace.")
        }
    }

    fn effects(&self, call: &Call<'_>) -> Result<Vec<Effect>> {
        locate(call, &call.parse::<Reading>()?.path).map(|_| vec![Effect::Read])
    }

    async fn run(&self, call: &Call<'_>, _: Permit) -> Result<Output> {
        let (Reading { path: typed, part, raw }, store) = (call.parse()?, call.store);
        let (path, zone) = locate(call, &typed)?;
        if let Zone::Workspace(inside) = &zone {
            ensure!(!Note::read(&store.workspace, inside).is_ok_and(|note| note.is_forgotten), "it was forgotten");
        }
        let read = document::read_file(&store.home.program, &path, raw == Some(true))
            .await
            .with_context(|| format!("cannot read {typed}"))?;
        Ok(Output::marked(call.part_of(&read.text, part)?, !is_trusted(&store.workspace, &zone)))
    }
}
