//! The owner's request: a message's turn, and the turns of the approvals that it led to.

use std::collections::VecDeque;

use super::{Entry, Event, Log, MessageKind, ToolCall, ToolResult};

/// A call with its result.
pub struct Returned<'a> {
    pub call: &'a ToolCall,
    pub result: &'a ToolResult,
    /// A model made it after reading outside content, and the owner was not asked.
    pub is_marked: bool,
}

impl<'a> Returned<'a> {
    /// Results are paired in order, since a model may give two calls one id.
    pub fn all_in(entries: &'a [Entry]) -> Vec<Self> {
        let (mut asked, mut pending, mut returned) = (Vec::new(), VecDeque::new(), Vec::new());
        for entry in entries {
            match &entry.event {
                Event::Assistant(said) => pending = said.calls.iter().map(|call| (call, said.outside)).collect(),
                Event::Asked { call } => asked.push(call),
                Event::Decided { question, .. } => {
                    pending = asked.iter().filter(|call| call.id == *question).map(|call| (*call, false)).collect()
                }
                Event::ToolResult(result) => {
                    let own = pending.pop_front().filter(|(call, _)| call.id == result.call);
                    returned.extend(own.map(|(call, is_marked)| Self { call, result, is_marked }));
                }
                _ => {}
            }
        }
        returned
    }
}

impl Log {
    /// The entries from the start of the request that is under way.
    pub fn request(&self) -> &[Entry] {
        let mut is_approval = false;
        let start = self.entries().iter().rposition(|entry| match entry.event {
            Event::Decided { .. } => {
                is_approval = true;
                false
            }
            Event::Turn { .. } => !std::mem::take(&mut is_approval),
            _ => false,
        });
        start.map_or(&[], |start| &self.entries()[start..])
    }

    /// What the owner wrote to start it.
    pub fn current_words(&self) -> &str {
        let Some(Entry { event: Event::Turn { message: id, .. }, .. }) = self.request().first() else { return "" };
        let message = self.message(id);
        message.filter(|message| message.kind == MessageKind::Speech).map_or("", |message| self.words(message))
    }
}
