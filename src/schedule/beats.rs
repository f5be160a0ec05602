//! The record of the heartbeat's runs, and of what they said.

use anyhow::Result;
use crab_store::content::Words;
use crab_store::workspace::{StateLog, Workspace};
use crab_store::{Store, text};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub const CHANNEL: &str = "heartbeat";

/// A run, or what came of one.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Beat {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Words")]
    pub said: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub outside: bool,
}

pub fn log(workspace: &Workspace) -> StateLog<Beat> {
    StateLog::new(workspace, CHANNEL)
}

pub fn note_report(store: &Store, report: &str, outside: bool) -> Result<()> {
    let said = Some(text::clip(&text::one_line(report), 100));
    log(&store.workspace).append(store.clock.now(), Beat { said, outside })
}
