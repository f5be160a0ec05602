//! How a request goes over HTTP.
//!
//! It is posted as JSON, and answered with JSON lines: any number of updates, then the answer or a failure. The
//! response names the call in a header. While it lasts, the caller may post to `/calls/ID/stop`, and it posts to
//! `/calls/ID/shown` after each update that `needs_receipt`. A caller that merely goes away stops nothing.

use anyhow::Result;
use crab_store::config::UsageError;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::request::Interrupted;
use crate::runtime::Update;

pub const CALL_HEADER: &str = "crab-call";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Line {
    Update(Update),
    Answer(Value),
    Failed(String),
    Misused(String),
    Interrupted,
}

impl From<Result<Value>> for Line {
    fn from(result: Result<Value>) -> Self {
        match result {
            Ok(answer) => Self::Answer(answer),
            Err(error) if error.is::<Interrupted>() => Self::Interrupted,
            Err(error) if error.is::<UsageError>() => Self::Misused(format!("{error:#}")),
            Err(error) => Self::Failed(format!("{error:#}")),
        }
    }
}

/// Whether the update counts as delivered once it is heard, which progress does not.
pub fn needs_receipt(update: &Update) -> bool {
    !matches!(update, Update::Progress(progress) if !matches!(progress, crab_model::Progress::Notice(_)))
}
