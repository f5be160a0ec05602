//! Pairing tool calls with their results.

use std::collections::VecDeque;

use super::{Entry, Event, History, ToolCall, ToolResult};

/// A tool call and what came of it.
pub struct Act<'a> {
    pub call: &'a ToolCall,
    /// Nothing if the call was interrupted.
    pub result: Option<&'a ToolResult>,
    /// The owner was shown the result.
    pub is_shown: bool,
}

impl<'a> Act<'a> {
    /// The calls of a message's turn, the one that it approved included.
    pub fn all_in(log: &'a History, id: &str) -> Vec<Self> {
        let mut acts: Vec<Self> = Vec::new();
        let made = |call| Act { call, result: None, is_shown: false };
        for event in log.turn_of(id) {
            match event {
                Event::Assistant(said) => acts.extend(said.calls.iter().map(made)),
                Event::Decided { question, allowed: true } => acts.extend(log.asked(question).map(made)),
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

    pub fn has_worked(&self) -> bool {
        self.result.is_some_and(|result| !result.error)
    }
}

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
