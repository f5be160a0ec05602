//! Finding what is new in the history that a chat app sends each time.

use crab_store::secret::Masker;
use crab_store::session::{Incoming, Log};

/// The user's side of a history.
pub struct History {
    /// The last message that has an answer.
    pub answered: Option<String>,
    /// Those after it. There is at least one.
    pub waiting: Vec<String>,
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
    pub fn find_in<'a>(&self, log: Option<&'a Log>, masker: &Masker) -> Found<'a> {
        let logged: Vec<&Incoming> = log.iter().flat_map(|log| log.messages()).rev().map(|(_, it)| it).collect();
        let is = |message: &Incoming, text: &str| {
            let text = masker.mask_prose(text.trim());
            message.text == text || message.text.ends_with(&format!("\n\n{text}"))
        };
        // A message whose answer failed stays in the app's history, and is in the log already.
        let earlier = &self.waiting[..self.waiting.len() - 1];
        let is_logged = |text: &String| logged.iter().take(self.waiting.len()).any(|message| is(message, text));
        let (known, new) = self.waiting.split_at(earlier.iter().rposition(is_logged).map_or(0, |at| at + 1));
        let (text, before) = (new.join("\n\n"), known.last().or(self.answered.as_ref()));
        let Some((log, last)) = log.zip(logged.first().copied()).filter(|(_, last)| is(last, &text)) else {
            return Found::New(text);
        };
        // The same words may well be said twice: "continue", or the only message of a program that keeps no history.
        let follows_the_same =
            before.is_some_and(|before| !is(last, before) && logged.get(1).is_none_or(|previous| is(previous, before)));
        if self.is_retry || follows_the_same || log.outcome(&last.id).is_none() {
            Found::Repeat(last)
        } else {
            Found::New(text)
        }
    }
}
