//! How a question for approval is worded.

use crab_store::session::{Choice, Consent, Conversation, Event, Log, Parcel};

use super::{Disarmer, Scope};

pub struct Question {
    /// The words after "May I".
    pub deed: String,
    pub reason: &'static str,
    pub scope: Option<Scope>,
    /// It quotes someone else's words.
    pub outside: bool,
}

impl Question {
    /// `waiting` is a sentence on who waits for the answer, or for how long.
    pub fn text(&self, id: &str, waiting: &str) -> String {
        let lasting = self
            .scope
            .as_ref()
            .map(|scope| format!(" “Yes for this session” or “always” also lets me {}.", scope.deed()));
        let remarks = format!("{} {waiting}{}", self.reason, lasting.unwrap_or_default());
        format!("May I {}?\n{}\nAnswer yes or no, or send {}", self.deed, remarks.trim(), Consent::Once.command(id))
    }

    pub fn choices(&self, id: &str) -> Vec<Choice> {
        let all = [
            ("Yes", Consent::Once),
            ("No", Consent::Refused),
            ("This session", Consent::Session),
            ("Always", Consent::Always),
        ];
        let offered = all.into_iter().take(if self.scope.is_some() { 4 } else { 2 });
        offered.map(|(label, consent)| Choice { label: label.into(), says: consent.command(id) }).collect()
    }

    /// Whether the last question in the log was about just this deed.
    pub fn was_about(deed: &str, log: &Log) -> bool {
        let asked = log.events().rev().find_map(|event| match event {
            Event::Notice { text, choices, .. }
            | Event::Parcel { parcel: Parcel::Question { text, choices, .. }, .. } => {
                Some(text).filter(|_| !choices.is_empty())
            }
            _ => None,
        });
        let start = format!("May I {deed}?\n");
        asked.is_some_and(|text| text.starts_with(&start) || text.starts_with(&Disarmer::default().literal(&start)))
    }

    /// A question's text as it may be sent on a channel. An address must not be fetched by asking about it.
    pub fn for_channel(text: &str, channel: &str) -> String {
        let is_inert = crab_channels::kind(channel).is_some_and(|kind| kind.links == crab_channels::Links::Inert);
        let is_at_hand = [Conversation::terminal(), Conversation::page()].iter().any(|it| it.channel == channel);
        if is_inert || is_at_hand { text.into() } else { Disarmer::default().literal(text) }
    }
}
