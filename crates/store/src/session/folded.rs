//! What a log's entries come to, kept up as each is added, so that no question costs more in a long session.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use jiff::Timestamp;
use serde_json::Value;

use super::{Choice, CloseReason, Entry, Event, Outcome, Parcel, Step, ToolCall};

/// Every `usize` is a place among the log's entries.
#[derive(Clone, Debug, Default)]
pub(super) struct Folded {
    pub messages: Vec<usize>,
    pub by_id: HashMap<String, Course>,
    /// The ids of messages that are part of another.
    pub joined: HashSet<String>,
    pub unanswered: BTreeSet<usize>,
    /// Each reply, notice and announcement, by its id.
    pub replies: HashMap<String, usize>,
    pub undelivered: BTreeMap<usize, Outgoing>,
    pub parcels: Vec<(String, Parcel)>,
    pub questions: HashMap<String, ToolCall>,
    pub open_questions: HashSet<String>,
    /// The question that was asked since the last message, if one was.
    pub last_question: Option<String>,
    /// The last turn that approved nothing, and the one that was so before it.
    pub request: Option<usize>,
    earlier_request: Option<usize>,
    pub claimed: Option<HashSet<String>>,
    /// The message of the last turn.
    pub current: Option<String>,
    pub last_spoken: Option<usize>,
    /// The last summary, and the message from whose turn on the prompt is kept.
    pub compacted: Option<(String, String)>,
    /// Each model's system prompt since the last compaction.
    pub prefixes: HashMap<String, usize>,
    pub model: Option<String>,
    pub adopter: Option<String>,
    pub closed: Option<CloseReason>,
    pub learning_start: usize,
    pub applied: Vec<Step>,
    pub learning_failures: Vec<(Timestamp, String)>,
    pub has_read_outside: bool,
}

/// What has become of one message.
#[derive(Clone, Debug, Default)]
pub(super) struct Course {
    pub arrival: usize,
    route: Option<Value>,
    /// The sender's words, and other people's.
    pub transcript: Option<(String, Option<String>)>,
    pub turn: Option<usize>,
    pub notices: Vec<String>,
    pub stall: Option<String>,
    pub resumptions: usize,
    pub outcome: Option<Outcome>,
}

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
    /// A whole path.
    pub file: Option<String>,
    pub payload: Option<Value>,
    /// When the payload was made.
    pub prepared: Option<Timestamp>,
    pub attempts: usize,
}

impl Folded {
    /// Takes in the entry `at`, having taken in all before it.
    pub fn add(&mut self, at: usize, Entry { time, event }: &Entry) {
        self.has_read_outside |= holds_outside(event);
        if matches!(event, Event::Message(_) | Event::Ended { .. } | Event::Announcement { .. }) {
            self.last_spoken = Some(at);
        }
        match event {
            Event::Message(message) => {
                self.messages.push(at);
                self.joined.extend(message.joined.iter().map(|part| part.id.clone()));
                self.last_question = None;
                if !self.by_id.contains_key(&message.id) {
                    let course = Course { arrival: at, route: message.route.clone(), ..Course::default() };
                    self.by_id.insert(message.id.clone(), course);
                    self.unanswered.insert(at);
                }
            }
            Event::Transcribed { message, text, outside } => self.follow(message, |course| {
                course.transcript.get_or_insert_with(|| (text.clone(), outside.clone()));
            }),
            Event::Turn { message, .. } => {
                self.current = Some(message.clone());
                self.earlier_request = self.request.replace(at);
                self.follow(message, |course| course.turn = Some(at));
            }
            Event::Resumed { message } => self.follow(message, |course| course.resumptions += 1),
            Event::Stalled { message, cause } => self.follow(message, |course| course.stall = Some(cause.clone())),
            Event::Ended { message, outcome } => {
                self.follow(message, |course| course.outcome = Some(*outcome));
                self.by_id.get(message).map(|course| self.unanswered.remove(&course.arrival));
            }
            Event::Assistant(said) if !said.text.trim().is_empty() => {
                self.owe(at, self.reply(&said.id, &said.text, self.current.as_ref()));
            }
            Event::Notice { id, text, message, choices, file } => {
                message.iter().for_each(|message| self.follow(message, |course| course.notices.push(text.clone())));
                let reply = self.reply(id, text, message.as_ref());
                self.owe(at, Outgoing { is_notice: true, choices: choices.clone(), file: file.clone(), ..reply });
            }
            Event::Announcement { id, text, route, choices, file, .. } => {
                self.owe(
                    at,
                    Outgoing {
                        route: route.clone(),
                        choices: choices.clone(),
                        file: file.clone(),
                        ..self.reply(id, text, None)
                    },
                );
            }
            Event::Payload { reply, payload } => {
                self.send(reply, |it| (it.payload, it.prepared) = (Some(payload.clone()), Some(*time)))
            }
            Event::Attempt { reply } => self.send(reply, |it| it.attempts += 1),
            Event::Delivered { reply } | Event::Undeliverable { reply, .. } => {
                self.replies.get(reply).map(|reply| self.undelivered.remove(reply));
            }
            Event::Asked { call } => {
                self.questions.insert(call.id.clone(), call.clone());
                self.open_questions.insert(call.id.clone());
                self.last_question = Some(call.id.clone());
            }
            Event::Decided { question, .. } => {
                self.open_questions.remove(question);
                self.request = self.earlier_request;
            }
            Event::Parcel { id, parcel } => self.parcels.push((id.clone(), parcel.clone())),
            Event::Passed { id } => self.parcels.retain(|(waiting, _)| waiting != id),
            Event::Claimed { messages } => self.claimed = Some(messages.iter().cloned().collect()),
            Event::Prefix { model, .. } => drop(self.prefixes.insert(model.clone(), at)),
            Event::Compacted { summary, keep_from } => {
                self.compacted = Some((summary.clone(), keep_from.clone()));
                self.prefixes.clear();
            }
            Event::Model { name } => self.model.clone_from(name),
            Event::Adopted { home } => self.adopter = Some(home.clone()),
            Event::Closed { reason } => self.closed = self.closed.or(Some(*reason)),
            Event::LearnFailed { cause, .. } => self.learning_failures.push((*time, cause.clone())),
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

    fn reply(&self, id: &str, text: &str, answers: Option<&String>) -> Outgoing {
        let route = answers.and_then(|id| self.by_id.get(id)?.route.clone());
        Outgoing { id: id.into(), text: text.into(), answers: answers.cloned(), route, ..Outgoing::default() }
    }

    fn owe(&mut self, at: usize, reply: Outgoing) {
        if !self.replies.contains_key(&reply.id) {
            self.replies.insert(reply.id.clone(), at);
            self.undelivered.insert(at, reply);
        }
    }

    fn send(&mut self, reply: &str, note: impl FnOnce(&mut Outgoing)) {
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
