//! Finding the preview of forgetting that a message answers.

use crab_store::session::{Event, Incoming, Log, MessageKind};

use super::slash;
use crate::forget::{Answer, Choice};

/// Whether a message that is yet to be logged answers a preview that the owner has just been sent.
pub fn is_answered_by(log: &Log, message: &Incoming) -> bool {
    if message.kind != MessageKind::Speech || message.outside.is_some() || Answer::read(&message.text).is_none() {
        return false;
    }
    let mut since = log.events().rev().take_while(|event| !matches!(event, Event::Message(_)));
    // A yes that may be meant for something else must erase nothing.
    let is_last_word = !since.any(|event| matches!(event, Event::Announcement { .. } | Event::Asked { .. }));
    let is_sent = log.unanswered().is_empty() && log.outgoing().all(|reply| reply.attempts > 0);
    let is_shown = || log.messages().next_back().and_then(|(_, last)| shown_for(log, last)).is_some();
    is_last_word && !message.is_astray && is_sent && log.closed().is_none() && is_shown()
}

/// The preview that a message was answered with.
pub fn shown_for(log: &Log, message: &Incoming) -> Option<Choice> {
    let is_command =
        message.kind == MessageKind::Command && slash::split(&message.text).is_none_or(|(name, _)| name == "/forget");
    // Another command or tool could be made to print what looks like one.
    (is_command || crate::tool::words_to_forget(log, &message.id).is_some()).then_some(())?;
    log.notices(&message.id).rev().find_map(Choice::in_question)
}
