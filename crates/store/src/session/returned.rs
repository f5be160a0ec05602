//! Pairing tool calls with their results.

use std::collections::VecDeque;

use super::{Entry, Event, ToolCall, ToolResult};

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
