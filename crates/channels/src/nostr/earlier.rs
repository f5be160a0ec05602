//! Finding the message that a reply, a reaction or a deletion names.

use crab_store::Store;
use crab_store::session::{Choice, Conversation, Event, Log, is_question};
use nostr::prelude::EventId;
use serde::Deserialize;

use super::send::Payload;

/// How many of a chat's sessions are looked through.
const SESSIONS: usize = 30;

pub struct Earlier {
    pub text: String,
    pub is_owners: bool,
    /// It asks for approval.
    pub is_question: bool,
    pub choices: Vec<Choice>,
    /// It is the last thing that crab sent, so a reply to it is like any other message.
    pub is_at_hand: bool,
}

/// Read off the logs, so that what has been forgotten is not found.
pub fn find(store: &Store, chat: Conversation, id: EventId) -> Option<Earlier> {
    let previous = |log: &Log| log.previous(&store.workspace);
    let logs = std::iter::successors(previous(&Log::new(&store.workspace, chat, &store.clock)), previous);
    logs.take(SESSIONS).find_map(|log| owners(&log, id).or_else(|| crabs(&log, id)))
}

fn owners(log: &Log, id: EventId) -> Option<Earlier> {
    let message = log.message(&id.to_hex())?;
    let files = message.attachments.iter().map(|file| file.path.as_str());
    let text = files.chain([log.words(message)]).collect::<Vec<_>>().join("\n");
    Some(Earlier { text, is_owners: true, is_question: false, choices: Vec::new(), is_at_hand: false })
}

fn crabs(log: &Log, id: EventId) -> Option<Earlier> {
    let sent = log.events().rev().filter_map(|event| match event {
        Event::Payload { reply, payload } => Some((reply, payload)),
        _ => None,
    });
    let (age, (reply, _)) =
        sent.enumerate().find(|(_, (_, it))| Payload::deserialize(*it).is_ok_and(|it| it.holds(id)))?;
    let (text, choices) = log.events().find_map(|event| match event {
        Event::Assistant(said) if said.id == *reply => Some((&said.text, Vec::new())),
        Event::Announcement { id, text, choices, .. } if id == reply => Some((text, choices.clone())),
        Event::Notice { id, text, choices, .. } if id == reply => Some((text, choices.clone())),
        _ => None,
    })?;
    let is_at_hand = age == 0 && log.closed().is_none();
    Some(Earlier { text: text.clone(), is_owners: false, is_question: is_question(reply), choices, is_at_hand })
}
