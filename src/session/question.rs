//! Questions for approval, and which message answers one.

use std::time::Duration;

use jiff::Timestamp;

use super::{Event, Incoming, Log, MessageKind, ToolCall};

/// A phone's clock may be this far behind.
const SKEW: Duration = Duration::from_mins(2);
const YES: [&str; 16] = [
    "yes",
    "y",
    "yes please",
    "ok",
    "okay",
    "sure",
    "allow",
    "approve",
    "go ahead",
    "do it",
    "sim",
    "sí",
    "oui",
    "ja",
    "да",
    "👍",
];
const NO: [&str; 10] = ["no", "n", "no thanks", "deny", "don't", "cancel", "não", "non", "nein", "нет"];

#[derive(Debug)]
pub enum Ruling {
    /// `call` bears the question's id.
    Given {
        call: ToolCall,
        allowed: bool,
    },
    Expired,
    /// `/approve` or `/deny` with no open question of that name.
    Unasked,
}

/// Whether a message is one of the words that answer a question with yes.
pub fn is_yes(text: &str) -> bool {
    YES.contains(&crate::text::normalize(text).trim_end_matches(['.', '!']))
}

/// The id of the notice that puts a question to the owner.
pub fn question_notice(question: &str) -> String {
    format!("question-{question}")
}

impl Log {
    /// What a message decides, if it is an answer to a question at all.
    pub fn ruling(&self, message: &Incoming, now: Timestamp, lifetime: Duration) -> Option<Ruling> {
        let words = crate::text::normalize(self.words(message));
        let words = words.trim_end_matches(['.', '!']);
        let is_command = message.kind == MessageKind::Verdict;
        let (allowed, named) = match words.split_once(' ').unwrap_or((words, "")) {
            (command, named) if is_command => (command == "/approve", named),
            _ if message.kind == MessageKind::Speech && (YES.contains(&words) || NO.contains(&words)) => {
                (YES.contains(&words), "")
            }
            _ => return None,
        };
        let open = self.open_question(message, named);
        match open {
            Some((asked, _)) if asked + lifetime < now => Some(Ruling::Expired),
            Some((_, call)) => Some(Ruling::Given { call: call.clone(), allowed }),
            None => is_command.then_some(Ruling::Unasked),
        }
    }

    /// Without a name, only the question that the owner was last sent, and before they wrote. A "yes" that was
    /// meant for something else must not start a call.
    fn open_question(&self, message: &Incoming, named: &str) -> Option<(Timestamp, &ToolCall)> {
        let arrival =
            self.entries().iter().position(|it| matches!(&it.event, Event::Message(it) if it.id == message.id))?;
        let mut before = self.entries()[..arrival].iter().enumerate().rev();
        let (at, time, call) = before.find_map(|(at, entry)| match &entry.event {
            Event::Asked { call } if named.is_empty() || call.id == named => Some((at, entry.time, call)),
            _ => None,
        })?;
        let is_decided =
            self.events().any(|event| matches!(event, Event::Decided { question, .. } if *question == call.id));
        let notice = question_notice(&call.id);
        let was_sent = self.entries()[at..arrival].iter().any(
            |entry| matches!(&entry.event, Event::Attempt { reply } | Event::Delivered { reply } if *reply == notice),
        );
        let is_latest =
            !self.entries()[at..].iter().any(|it| matches!(it.event, Event::Turn { .. } | Event::Announcement { .. }));
        let follows = was_sent && is_latest && message.written.is_none_or(|written| written + SKEW >= time);
        (!is_decided && (follows || !named.is_empty())).then_some((time, call))
    }

    /// What the owner wrote to start the work under way. An approval stands for the message that led to it.
    pub fn current_words(&self) -> &str {
        let mut is_approval = false;
        let id = self.events().rev().find_map(|event| match event {
            Event::Decided { .. } => {
                is_approval = true;
                None
            }
            Event::Turn { message, .. } => (!std::mem::take(&mut is_approval)).then_some(message),
            _ => None,
        });
        let message = self.messages().map(|(_, message)| message).rfind(|message| Some(&message.id) == id);
        message.filter(|message| message.kind == MessageKind::Speech).map_or("", |message| self.words(message))
    }

    /// The results of each call to a tool of this name.
    pub fn results_of(&self, tool: &str) -> Vec<&str> {
        let (mut calls, mut results): (&[ToolCall], _) = (&[], Vec::new());
        for event in self.events() {
            match event {
                Event::Assistant(said) => calls = &said.calls,
                Event::ToolResult(result) if calls.iter().any(|call| call.id == result.call && call.tool() == tool) => {
                    results.push(result.text.as_str());
                }
                _ => {}
            }
        }
        results
    }
}
