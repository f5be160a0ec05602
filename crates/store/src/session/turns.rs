//! What happened in one message's turn, read off the log.

use super::{Event, Incoming, Log, ToolCall, ToolResult};

/// A tool call and what came of it.
pub struct Act<'a> {
    pub call: &'a ToolCall,
    /// Nothing if the call was interrupted.
    pub result: Option<&'a ToolResult>,
    /// The owner was shown the result.
    pub is_shown: bool,
}

impl Act<'_> {
    pub fn has_worked(&self) -> bool {
        self.result.is_some_and(|result| !result.error)
    }
}

impl Log {
    /// Where among the entries a message's turn began.
    pub fn turn_position(&self, id: &str) -> Option<usize> {
        self.folded.by_id.get(id)?.turn
    }

    /// Where this model's system prompt stands. Compaction voids all before it.
    pub fn prefix_position(&self, model: &str) -> Option<usize> {
        self.folded.prefixes.get(model).copied()
    }

    /// The summary that stands for the older turns, and the first entry that it leaves in the prompt.
    pub fn compaction(&self) -> Option<(&str, usize)> {
        match &self.entries()[self.folded.compacted?].event {
            Event::Compacted { summary, keep_from } => {
                Some((summary, self.turn_position(keep_from).unwrap_or_default()))
            }
            _ => None,
        }
    }

    /// The events from the start of a message's turn to the start of the next turn.
    pub fn turn_of(&self, id: &str) -> impl DoubleEndedIterator<Item = &Event> + Clone {
        let entries = self.entries();
        let rest = self.turn_position(id).map_or(&[][..], |start| &entries[start + 1..]);
        let length = rest.iter().position(|entry| matches!(entry.event, Event::Turn { .. })).unwrap_or(rest.len());
        rest[..length].iter().map(|entry| &entry.event)
    }

    /// The calls of a message's turn, the one that it approved included.
    pub fn acts(&self, id: &str) -> Vec<Act<'_>> {
        let asked = |question: &String| {
            self.events().rev().find_map(|event| match event {
                Event::Asked { call } if call.id == *question => Some(call),
                _ => None,
            })
        };
        let mut acts: Vec<Act<'_>> = Vec::new();
        let made = |call| Act { call, result: None, is_shown: false };
        for event in self.turn_of(id) {
            match event {
                Event::Assistant(said) => acts.extend(said.calls.iter().map(made)),
                Event::Decided { question, allowed: true } => acts.extend(asked(question).map(made)),
                Event::ToolResult(result) => {
                    acts.iter_mut().filter(|act| act.call.id == result.call).for_each(|act| act.result = Some(result))
                }
                Event::Notice { text, .. } => {
                    acts.iter_mut().for_each(|act| act.is_shown |= act.result.is_some_and(|it| it.text == *text))
                }
                _ => {}
            }
        }
        acts
    }

    /// The message whose turn is under way, or was the last.
    pub fn current_message(&self) -> Option<&Incoming> {
        match &self.entries()[self.folded.last_turn?].event {
            Event::Turn { message, .. } => self.message(message),
            _ => None,
        }
    }

    /// The messages that came before one, with their times, latest first.
    pub fn messages_before<'a>(&'a self, id: &'a str) -> impl Iterator<Item = (jiff::Timestamp, &'a Incoming)> {
        self.messages().rev().skip_while(move |(_, message)| message.id != id).skip(1)
    }
}
