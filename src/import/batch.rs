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
    /// What it may have been called when it was imported before.
    #[serde(default)]
    pub aliases: Vec<String>,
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
    /// Text that came with a person's message, and may be anyone's.
    pub pasted: Option<String>,
    /// What the source's log has in place of `text`, if that differs. An earlier import may have stored it.
    pub logged: Option<String>,
}

impl Message {
    /// Such a message is never stored. It only corrects an earlier import.
    pub(super) fn is_empty(&self) -> bool {
        self.text.is_empty() && self.pasted.is_none()
    }

    pub(super) fn withdraw(&mut self) {
        let text = std::mem::take(&mut self.text);
        (self.logged, self.pasted) = (self.logged.take().or(Some(text)), None);
    }

    pub(super) fn texts(&mut self) -> impl Iterator<Item = &mut String> {
        [&mut self.text].into_iter().chain(&mut self.pasted).chain(&mut self.logged)
    }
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
