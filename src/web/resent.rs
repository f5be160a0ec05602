//! Finding what is new in the history that a chat app sends each time.

use std::time::Duration;

use crab_store::Store;
use crab_store::session::{Incoming, Log, Outcome};

use super::talk::Upload;

/// For so long after an answer that its asker may have missed, the same words are taken to ask for it again.
const ASKED_AGAIN: Duration = Duration::from_mins(10);

/// The user's side of a history.
pub struct History {
    /// The last message that has an answer.
    pub answered: Option<String>,
    /// Those after it. There is at least one.
    pub waiting: Vec<String>,
    /// Those of the last message.
    pub files: Vec<Upload>,
    /// The client says that it has tried this request before.
    pub is_retry: bool,
}

pub enum Found<'a> {
    New(String),
    /// The whole request has come before, as this message.
    Repeat(&'a Incoming),
}

impl History {
    /// `log` is the conversation's latest.
    pub fn find_in<'a>(&self, log: Option<&'a Log>, store: &Store) -> Found<'a> {
        let logged: Vec<&Incoming> = log.iter().flat_map(|log| log.messages()).rev().map(|(_, it)| it).collect();
        let masked = |text: &str| store.masker.mask_prose(text.trim());
        // Messages that waited together were logged as one.
        let ends_in = |message: &Incoming, text: &str| {
            message.text == masked(text) || message.text.ends_with(&format!("\n\n{}", masked(text)))
        };
        // A message whose answer failed stays in the app's history, and is in the log already.
        let earlier = &self.waiting[..self.waiting.len() - 1];
        let is_logged = |text: &String| logged.iter().take(self.waiting.len()).any(|message| ends_in(message, text));
        let (known, new) = self.waiting.split_at(earlier.iter().rposition(is_logged).map_or(0, |at| at + 1));
        let (text, before) = (new.join("\n\n"), known.last().or(self.answered.as_ref()));
        let Some(log) = log else { return Found::New(text) };

        // The same words may well be said twice: "continue", or the only message of a program that keeps no history.
        let successor = before.and_then(|before| match logged.iter().position(|it| ends_in(it, before)) {
            Some(at) => logged.get(at.checked_sub(1)?),
            None => logged.last(),
        });
        let is_recent = store.clock.now() < log.last_activity() + ASKED_AGAIN;
        let unheard = logged.first().filter(|last| {
            log.outcome(&last.id).is_none() || (is_recent && (self.is_retry || log.stall(&last.id).is_some()))
        });
        let is_same = |message: &&&Incoming| {
            let kept = message.attachments.iter().map(|file| std::fs::read(store.workspace.path(&file.path)).ok());
            message.text == masked(&text)
                && log.outcome(&message.id) != Some(Outcome::Failed)
                && kept.eq(self.files.iter().filter_map(|file| file.read().ok()).map(|(_, bytes)| Some(bytes)))
        };
        match successor.into_iter().chain(unheard).find(is_same) {
            Some(message) => Found::Repeat(message),
            None => Found::New(text),
        }
    }
}
