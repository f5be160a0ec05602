//! What a command is told while its request is under way.

use anyhow::Result;
use crab_model::Progress;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Update {
    Progress(Progress),
    /// The message that the request brought is on disk.
    Logged,
    /// A whole reply by a model.
    Reply(String),
    /// What code answers to a slash command.
    Answer(String),
    /// A reminder, or word from the background.
    Unprompted(String),
    /// One that an earlier command did not live to show, with the start of the message that it answers.
    Late {
        reply: String,
        question: String,
    },
}

#[async_trait::async_trait]
pub trait Listener: Send {
    /// Returns once the update has been shown, or passed on.
    async fn hear(&mut self, update: Update) -> Result<()>;
}

/// For a request whose progress nobody watches.
pub struct Unheard;

#[async_trait::async_trait]
impl Listener for Unheard {
    async fn hear(&mut self, _: Update) -> Result<()> {
        Ok(())
    }
}
