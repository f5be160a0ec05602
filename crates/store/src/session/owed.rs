//! What is left to do in a session, read off its log.

use jiff::Timestamp;
use serde_json::Value;

use super::folded::Sending;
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
    /// When the payload was made.
    pub prepared: Option<Timestamp>,
    pub attempts: usize,
}

impl Log {
    /// The home that answers and learns this session.
    pub fn home(&self) -> &str {
        self.folded.adopter.as_ref().unwrap_or(&self.header.home)
    }

    pub fn closed(&self) -> Option<CloseReason> {
        self.folded.closed
    }

    /// When the owner or crab last spoke.
    pub fn last_activity(&self) -> Timestamp {
        self.folded.last_spoken.map_or(self.header.time, |at| self.entries()[at].time)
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
        self.folded.unanswered.iter().filter_map(|&at| Some(self.message_at(at)?.1)).collect()
    }

    pub fn outcome(&self, id: &str) -> Option<Outcome> {
        self.folded.by_id.get(id)?.outcome
    }

    /// Whether code's words are the answer to the message: it led to a question, or was answered with none of a model's.
    pub fn is_obeyed(&self, id: &str) -> bool {
        let has_reply =
            || self.turn_of(id).any(|event| matches!(event, Event::Assistant(said) if !said.text.is_empty()));
        self.outcome(id) == Some(Outcome::Asked) || (self.outcome(id) == Some(Outcome::Answered) && !has_reply())
    }

    /// How often a new process has taken the message up.
    pub fn resumptions(&self, id: &str) -> usize {
        self.folded.by_id.get(id).map_or(0, |course| course.resumptions)
    }

    /// Why the last try at answering a message found no model.
    pub fn stall(&self, id: &str) -> Option<&str> {
        match &self.entries()[self.folded.by_id.get(id)?.stall?].event {
            Event::Stalled { cause, .. } => Some(cause),
            _ => None,
        }
    }

    /// Whether learning is all that stands between the session and its end.
    pub fn awaits_learning(&self) -> bool {
        self.closed().is_some() && !self.is_learned() && self.unanswered().is_empty()
    }

    /// Whether it holds a reply, a notice or an announcement with this id, delivered or not.
    pub fn has_reply(&self, id: &str) -> bool {
        self.folded.replies.contains_key(id)
    }

    pub fn owes_delivery(&self) -> bool {
        !self.folded.undelivered.is_empty() && self.closed() != Some(CloseReason::Imported) && self.errand().is_none()
    }

    pub fn undelivered(&self) -> Vec<Outgoing> {
        let waiting = self.owes_delivery().then_some(&self.folded.undelivered).into_iter().flatten();
        waiting.filter_map(|(&at, sending)| self.outgoing(at, sending)).collect()
    }

    fn outgoing(&self, at: usize, sending: &Sending) -> Option<Outgoing> {
        let event = |at: usize| &self.entries()[at].event;
        let payload = match sending.payload.map(event) {
            Some(Event::Payload { payload, .. }) => Some(payload.clone()),
            _ => None,
        };
        let answering = |id: &String, text: &String, message: Option<&String>| Outgoing {
            id: id.clone(),
            text: text.clone(),
            answers: message.cloned(),
            route: message.and_then(|id| self.message(id)?.route.clone()),
            payload: payload.clone(),
            prepared: sending.payload.map(|at| self.entries()[at].time),
            attempts: sending.attempts,
            ..Outgoing::default()
        };
        Some(match (event(at), sending.turn.map(event)) {
            (Event::Assistant(said), Some(Event::Turn { message, .. })) => {
                answering(&said.id, &said.text, Some(message))
            }
            (Event::Assistant(said), _) => answering(&said.id, &said.text, None),
            (Event::Notice { id, text, message, choices }, _) => {
                Outgoing { is_notice: true, choices: choices.clone(), ..answering(id, text, message.as_ref()) }
            }
            (Event::Announcement { id, text, route, choices, .. }, _) => {
                Outgoing { route: route.clone(), choices: choices.clone(), ..answering(id, text, None) }
            }
            _ => return None,
        })
    }

    /// The entries since the session was last put up to be learned again.
    pub fn this_learning(&self) -> &[Entry] {
        &self.entries()[self.folded.learning_start..]
    }

    /// Differs once there is something else to learn from, as when a copy of the log has brought more messages.
    pub fn learning_round(&self) -> (usize, usize) {
        (self.folded.learning_start, self.folded.messages.len())
    }

    pub fn is_applied(&self, step: Step) -> bool {
        self.folded.applied.contains(&step)
    }

    pub fn is_learned(&self) -> bool {
        self.is_applied(Step::Archive)
    }

    pub fn owes_passing_on(&self) -> bool {
        !self.folded.parcels.is_empty()
    }

    /// Whether nothing at all is owed.
    pub fn is_finished(&self) -> bool {
        self.is_learned()
            && self.unanswered().is_empty()
            && !self.owes_delivery()
            && !self.owes_passing_on()
            && !self.is_errand_under_way()
    }

    /// When, and why, each try at learning failed.
    pub fn learning_failures(&self) -> Vec<(Timestamp, &str)> {
        let failures = self.folded.learning_failures.iter().filter_map(|&at| match &self.entries()[at] {
            Entry { time, event: Event::LearnFailed { cause, .. } } => Some((*time, cause.as_str())),
            _ => None,
        });
        failures.collect()
    }

    /// The model that the owner chose with `/model`.
    pub fn chosen_model(&self) -> Option<&str> {
        self.folded.model.as_deref()
    }
}
