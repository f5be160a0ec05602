//! What a reader hands to the writer.

use crab_store::session::Speaker;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Claim;
use crate::notebook::Page;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Chat {
    /// What its source calls it.
    pub name: String,
    /// Oldest first.
    pub messages: Vec<Message>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Message {
    pub id: String,
    pub time: Timestamp,
    pub speaker: Speaker,
    pub name: Option<String>,
    pub text: String,
    /// A reply that may retell a page, a file or a tool's output.
    pub outside: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Batch {
    /// The name under which `undo` knows the whole import.
    pub run: String,
    pub chats: Vec<Chat>,
    /// They link to each other, so they all come in one batch.
    pub pages: Vec<Page>,
    pub claim: Claim,
    /// Imported sessions to put in `sessions/open`, where learning is owed.
    pub to_learn: Vec<String>,
}
