//! What a log's entries come to, kept up as each is added, so that no question costs more in a long session.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::{CloseReason, Event, Outcome, Step};

/// Every `usize` is a place among the log's entries.
#[derive(Clone, Debug, Default)]
pub(super) struct Folded {
    pub messages: Vec<usize>,
    pub by_id: HashMap<String, Course>,
    pub unanswered: BTreeSet<usize>,
    /// Each reply, notice and announcement, by its id.
    pub replies: HashMap<String, usize>,
    pub undelivered: BTreeMap<usize, Sending>,
    pub parcels: BTreeMap<usize, String>,
    pub last_turn: Option<usize>,
    pub last_spoken: Option<usize>,
    pub compacted: Option<usize>,
    /// Each model's system prompt since the last compaction.
    pub prefixes: HashMap<String, usize>,
    pub model: Option<String>,
    pub adopter: Option<String>,
    pub closed: Option<CloseReason>,
    pub learning_start: usize,
    pub applied: Vec<Step>,
    pub learning_failures: Vec<usize>,
    pub has_read_outside: bool,
}

/// What has become of one message.
#[derive(Clone, Debug, Default)]
pub(super) struct Course {
    pub arrival: usize,
    pub transcript: Option<usize>,
    pub turn: Option<usize>,
    pub stall: Option<usize>,
    pub resumptions: usize,
    pub outcome: Option<Outcome>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Sending {
    /// The turn in which it was written.
    pub turn: Option<usize>,
    pub payload: Option<usize>,
    pub attempts: usize,
}

impl Folded {
    pub fn add(&mut self, at: usize, event: &Event) {
        self.has_read_outside |= holds_outside(event);
        if matches!(event, Event::Message(_) | Event::Ended { .. } | Event::Announcement { .. }) {
            self.last_spoken = Some(at);
        }
        match event {
            Event::Message(message) => {
                self.messages.push(at);
                if !self.by_id.contains_key(&message.id) {
                    self.by_id.insert(message.id.clone(), Course { arrival: at, ..Course::default() });
                    self.unanswered.insert(at);
                }
            }
            Event::Transcribed { message, .. } => self.follow(message, |it| it.transcript = it.transcript.or(Some(at))),
            Event::Turn { message, .. } => {
                self.last_turn = Some(at);
                self.follow(message, |course| course.turn = Some(at));
            }
            Event::Resumed { message } => self.follow(message, |course| course.resumptions += 1),
            Event::Stalled { message, .. } => self.follow(message, |course| course.stall = Some(at)),
            Event::Ended { message, outcome } => {
                self.follow(message, |course| course.outcome = Some(*outcome));
                self.by_id.get(message).map(|course| self.unanswered.remove(&course.arrival));
            }
            Event::Assistant(said) if !said.text.trim().is_empty() => self.owe(at, &said.id),
            Event::Notice { id, .. } | Event::Announcement { id, .. } => self.owe(at, id),
            Event::Payload { reply, .. } => self.send(reply, |sending| sending.payload = Some(at)),
            Event::Attempt { reply } => self.send(reply, |sending| sending.attempts += 1),
            Event::Delivered { reply } | Event::Undeliverable { reply, .. } => {
                self.replies.get(reply).map(|reply| self.undelivered.remove(reply));
            }
            Event::Parcel { id, .. } => drop(self.parcels.insert(at, id.clone())),
            Event::Passed { id } => self.parcels.retain(|_, waiting| waiting != id),
            Event::Prefix { model, .. } => drop(self.prefixes.insert(model.clone(), at)),
            Event::Compacted { .. } => (self.compacted, self.prefixes) = (Some(at), HashMap::new()),
            Event::Model { name } => self.model.clone_from(name),
            Event::Adopted { home } => self.adopter = Some(home.clone()),
            Event::Closed { reason } => self.closed = self.closed.or(Some(*reason)),
            Event::LearnFailed { .. } => self.learning_failures.push(at),
            Event::Applied { step } => self.applied.push(*step),
            Event::Relearn => {
                self.learning_start = at;
                self.learning_failures.clear();
                // The journal is written only once.
                self.applied.retain(|step| *step == Step::Journal);
            }
            _ => {}
        }
    }

    fn follow(&mut self, message: &str, note: impl FnOnce(&mut Course)) {
        self.by_id.get_mut(message).map(note);
    }

    fn owe(&mut self, at: usize, id: &str) {
        if !self.replies.contains_key(id) {
            self.replies.insert(id.into(), at);
            self.undelivered.insert(at, Sending { turn: self.last_turn, ..Sending::default() });
        }
    }

    fn send(&mut self, reply: &str, note: impl FnOnce(&mut Sending)) {
        self.replies.get(reply).and_then(|reply| self.undelivered.get_mut(reply)).map(note);
    }
}

fn holds_outside(event: &Event) -> bool {
    match event {
        // A picture may hold anyone's text, and so may a recording that the owner did not make.
        Event::Message(message) => {
            message.outside.is_some()
                || message.attachments.iter().any(|file| !file.is_own_voice)
                || message.errand.as_ref().is_some_and(|errand| errand.outside)
        }
        Event::Announcement { outside, .. } | Event::Turn { outside, .. } => *outside,
        Event::ToolResult(result) => result.outside,
        // An imported session keeps no tool's output, only the replies that follow it.
        Event::Assistant(said) => said.outside,
        _ => false,
    }
}
