//! Working notes for one session. They are archived, and never distilled or recalled.

use anyhow::Result;
use crab_store::workspace::files;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::tool::{About, Call, Effect, Keeps, KeptIn, Output, Permit, Place, Tool};

pub struct Scratchpad;

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    /// Text to add. Leave out to read
    add: Option<String>,
}

#[async_trait::async_trait]
impl Tool for Scratchpad {
    fn about(&self) -> About {
        About {
            keeps: Some(Keeps { argument: "add", folder: "scratchpads", file: KeptIn::SessionsOwn }),
            ..About::new::<Arguments>("scratchpad", "Your working notes for this session only.")
        }
    }

    fn effects(&self, call: &Call<'_>) -> Result<Vec<Effect>> {
        Ok(vec![call.parse::<Arguments>()?.add.map_or(Effect::Read, |_| Effect::Write(Place::Scratch))])
    }

    async fn run(&self, call: &Call<'_>, _: Permit) -> Result<Output> {
        let workspace = &call.store.workspace;
        let path = workspace.scratchpad(&call.session.id);
        let Some(mut text) = call.parse::<Arguments>()?.add.filter(|text| !text.trim().is_empty()) else {
            return Ok(workspace.read(&path)?.unwrap_or_else(|| "The scratchpad is empty.".into()).into());
        };
        // Obsidian loads a page's images.
        if call.has_read_outside {
            text = call.disarmer().phrase(&text);
        }
        files::update(&path, |before| Ok(Some(format!("{}{}\n", before.unwrap_or_default(), text.trim_end()))))?;
        Ok("Added.".to_owned().into())
    }
}
