//! What tools did in one message's turn.

use super::{Event, History, ToolCall, ToolResult};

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
