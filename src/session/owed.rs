//! What is left to do in a session, read off its log.

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;
use serde_json::Value;

use super::{Choice, CloseReason, Entry, Event, Incoming, Log, Outcome, Step};

/// A reply or a notice that has not reached the owner.
#[derive(Clone, Debug, Default)]
pub struct Outgoing {
    pub id: String,
    pub text: String,
    pub is_notice: bool,
    /// The message that it answers.
    pub answers: Option<String>,
    /// That of the message that it answers.
    pub route: Option<Value>,
    pub choices: Vec<Choice>,
    pub payload: Option<Value>,
    pub attempts: usize,
}

impl Outgoing {
    fn new(id: &str, text: &str) -> Self {
        Self { id: id.into(), text: text.into(), ..Self::default() }
    }
}

impl Log {
    /// The home that answers and learns this session.
    pub fn home(&self) -> &str {
        let adopter = self.events().rev().find_map(|event| match event {
            Event::Adopted { home } => Some(home),
            _ => None,
        });
        adopter.unwrap_or(&self.header.home)
    }

    pub fn closed(&self) -> Option<CloseReason> {
        self.events().find_map(|event| match event {
            Event::Closed { reason } => Some(*reason),
            _ => None,
        })
    }

    /// When the owner or crab last spoke.
    pub fn last_activity(&self) -> Timestamp {
        let spoken = self
            .entries()
            .iter()
            .rfind(|entry| matches!(entry.event, Event::Message(_) | Event::Ended { .. } | Event::Announcement { .. }));
        spoken.map_or(self.header.time, |entry| entry.time)
    }

    /// When a silence of length `idle` will end the session, if nothing in it waits for an answer.
    pub fn idle_deadline(&self, idle: std::time::Duration) -> Option<Timestamp> {
        (self.closed().is_none() && self.unanswered().is_empty()).then(|| self.last_activity() + idle)
    }

    /// Messages whose turn has not ended, oldest first.
    pub fn unanswered(&self) -> Vec<&Incoming> {
        if self.closed() == Some(CloseReason::Imported) {
            return Vec::new();
        }
        let ended: HashSet<&str> = self
            .events()
            .filter_map(|event| match event {
                Event::Ended { message, .. } => Some(message.as_str()),
                _ => None,
            })
            .collect();
        self.messages().map(|(_, message)| message).filter(|message| !ended.contains(message.id.as_str())).collect()
    }

    pub fn outcome(&self, id: &str) -> Option<Outcome> {
        self.events().rev().find_map(|event| match event {
            Event::Ended { message, outcome } if message == id => Some(*outcome),
            _ => None,
        })
    }

    /// Whether code's words are the answer to the message: it led to a question, or was answered with none of a model's.
    pub fn is_obeyed(&self, id: &str) -> bool {
        let has_reply =
            || self.turn_of(id).any(|event| matches!(event, Event::Assistant(said) if !said.text.is_empty()));
        self.outcome(id) == Some(Outcome::Asked) || (self.outcome(id) == Some(Outcome::Answered) && !has_reply())
    }

    /// Why the last try at answering a message found no model.
    pub fn stall(&self, id: &str) -> Option<&str> {
        self.events().rev().find_map(|event| match event {
            Event::Stalled { message, cause } if message == id => Some(cause.as_str()),
            _ => None,
        })
    }

    /// Whether learning is all that stands between the session and its end.
    pub fn awaits_learning(&self) -> bool {
        self.closed().is_some() && !self.is_learned() && self.unanswered().is_empty()
    }

    pub fn undelivered(&self) -> Vec<Outgoing> {
        if self.closed() == Some(CloseReason::Imported) || self.errand().is_some() {
            return Vec::new();
        }
        let delivered: HashSet<&String> = self
            .events()
            .filter_map(|event| match event {
                Event::Delivered { reply } | Event::Undeliverable { reply, .. } => Some(reply),
                _ => None,
            })
            .collect();
        let mut waiting: Vec<Outgoing> = Vec::new();
        let mut answering = None;
        for event in self.events() {
            match event {
                Event::Turn { message, .. } => answering = Some(message),
                Event::Assistant(said) if !said.text.trim().is_empty() && !delivered.contains(&said.id) => {
                    waiting.push(Outgoing { answers: answering.cloned(), ..Outgoing::new(&said.id, &said.text) });
                }
                Event::Notice { id, text, message, choices } if !delivered.contains(id) => {
                    waiting.push(Outgoing {
                        is_notice: true,
                        choices: choices.clone(),
                        answers: message.clone(),
                        ..Outgoing::new(id, text)
                    });
                }
                Event::Announcement { id, text, route, choices, .. } if !delivered.contains(id) => {
                    waiting.push(Outgoing {
                        route: route.clone(),
                        choices: choices.clone(),
                        ..Outgoing::new(id, text)
                    });
                }
                Event::Payload { reply, payload } if !delivered.contains(reply) => {
                    waiting
                        .iter_mut()
                        .filter(|item| item.id == *reply)
                        .for_each(|item| item.payload = Some(payload.clone()));
                }
                Event::Attempt { reply } if !delivered.contains(reply) => {
                    waiting.iter_mut().filter(|item| item.id == *reply).for_each(|item| item.attempts += 1)
                }
                _ => {}
            }
        }
        if !waiting.is_empty() {
            let routes: HashMap<_, _> = self.messages().map(|(_, message)| (&message.id, &message.route)).collect();
            for item in waiting.iter_mut() {
                item.answers.as_ref().and_then(|id| routes.get(id)).inspect(|route| item.route.clone_from(route));
            }
        }
        waiting
    }

    /// The entries since the session was last put up to be learned again.
    pub fn this_learning(&self) -> &[Entry] {
        let start = self.entries().iter().rposition(|entry| matches!(entry.event, Event::Relearn));
        &self.entries()[start.unwrap_or_default()..]
    }

    /// The journal is written only once.
    pub fn is_applied(&self, wanted: Step) -> bool {
        let entries = if wanted == Step::Journal { self.entries() } else { self.this_learning() };
        entries.iter().any(|entry| matches!(entry.event, Event::Applied { step } if step == wanted))
    }

    pub fn is_learned(&self) -> bool {
        self.is_applied(Step::Archive)
    }

    /// Whether nothing at all is owed.
    pub fn is_finished(&self) -> bool {
        self.is_learned() && self.undelivered().is_empty() && self.parcels().is_empty() && !self.is_errand_under_way()
    }

    /// When, and why, each try at learning failed.
    pub fn learning_failures(&self) -> Vec<(Timestamp, &str)> {
        let failures = self.this_learning().iter().filter_map(|entry| match &entry.event {
            Event::LearnFailed { cause, .. } => Some((entry.time, cause.as_str())),
            _ => None,
        });
        failures.collect()
    }

    /// The model that the owner chose with `/model`.
    pub fn chosen_model(&self) -> Option<&str> {
        self.events().rev().find_map(|event| match event {
            Event::Model { name } => Some(name.as_deref()),
            _ => None,
        })?
    }
}
