//! A session's entries in memory, and what follows from them.

use std::collections::HashSet;

use jiff::Timestamp;

use super::folded::Folded;
use super::{
    CloseReason, Entry, Errand, Event, ForPlan, Header, Incoming, MessageKind, Outcome, Outgoing, Parcel, Speaker,
    Step, ToolCall, Utterance,
};

#[derive(Clone, Debug)]
pub struct History {
    pub header: Header,
    entries: Vec<Entry>,
    folded: Folded,
}

impl History {
    pub(super) fn new(header: Header, entries: Vec<Entry>) -> Self {
        let mut folded = Folded::default();
        entries.iter().enumerate().for_each(|(at, entry)| folded.add(at, entry));
        Self { header, entries, folded }
    }

    pub(super) fn push(&mut self, entry: Entry) {
        self.folded.add(self.entries.len(), &entry);
        self.entries.push(entry);
    }

    pub fn id(&self) -> &str {
        &self.header.session
    }

    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    pub fn events(&self) -> impl DoubleEndedIterator<Item = &Event> + Clone {
        self.entries.iter().map(|entry| &entry.event)
    }

    pub fn messages(&self) -> impl DoubleEndedIterator<Item = (Timestamp, &Incoming)> {
        self.folded.messages.iter().filter_map(|&at| self.message_at(at))
    }

    /// When each message was logged.
    pub fn arrivals(&self) -> impl DoubleEndedIterator<Item = Timestamp> {
        self.folded.messages.iter().map(|&at| self.entries[at].time)
    }

    /// Where among the entries the message or reply with this id stands.
    pub fn arrival(&self, id: &str) -> Option<usize> {
        self.folded.by_id.get(id).map(|course| course.arrival).or_else(|| self.folded.replies.get(id).copied())
    }

    pub fn message(&self, id: &str) -> Option<&Incoming> {
        Some(self.message_at(self.folded.by_id.get(id)?.arrival)?.1)
    }

    /// Whether it has the message with this id, by itself or as part of another.
    pub fn holds(&self, id: &str) -> bool {
        self.folded.by_id.contains_key(id) || self.folded.joined.contains(id)
    }

    fn message_at(&self, at: usize) -> Option<(Timestamp, &Incoming)> {
        match &self.entries[at] {
            Entry { time, event: Event::Message(message) } => Some((message.written.unwrap_or(*time), message)),
            _ => None,
        }
    }

    /// The sender's words and other people's, once a message's recordings have been heard.
    pub fn transcript(&self, of: &Incoming) -> Option<(&str, Option<&str>)> {
        let (own, outside) = self.folded.by_id.get(&of.id)?.transcript.as_ref()?;
        Some((own, outside.as_deref()))
    }

    /// What the sender typed and spoke.
    pub fn words<'a>(&'a self, message: &'a Incoming) -> &'a str {
        self.transcript(message).map_or(&message.text, |(text, _)| text)
    }

    /// The ids of the owner's messages among those with a name. Nothing until the owner has said who they are.
    pub fn claimed(&self) -> Option<&HashSet<String>> {
        self.folded.claimed.as_ref()
    }

    /// An errand has none, so nothing of it is learned or recalled.
    pub fn speech(&self) -> impl DoubleEndedIterator<Item = Utterance<'_>> {
        let entries = if self.errand().is_some() { &[] } else { self.entries() };
        let is_owners =
            |message: &Incoming| message.name.is_none() || self.claimed().is_some_and(|ids| ids.contains(&message.id));
        let spoken = entries.iter().filter_map(move |Entry { time, event }| match event {
            Event::Message(message) if message.kind == MessageKind::Speech => Some(Utterance {
                id: &message.id,
                time: message.written.unwrap_or(*time),
                speaker: if is_owners(message) { Speaker::Owner } else { Speaker::Other },
                name: message.name.as_deref(),
                text: self.words(message),
                outside: false,
            }),
            Event::Assistant(said) => Some(Utterance {
                id: &said.id,
                time: *time,
                speaker: Speaker::Assistant,
                name: None,
                text: &said.text,
                outside: said.outside,
            }),
            _ => None,
        });
        spoken.filter(|utterance| !utterance.text.trim().is_empty())
    }

    /// Whether a model in this session has been shown text that is neither the owner's nor its own.
    pub fn has_read_outside(&self) -> bool {
        self.folded.has_read_outside
    }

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
        let (summary, keep_from) = self.folded.compacted.as_ref()?;
        Some((summary, self.turn_position(keep_from).unwrap_or_default()))
    }

    /// The events from the start of a message's turn to the start of the next turn.
    pub fn turn_of(&self, id: &str) -> impl DoubleEndedIterator<Item = &Event> + Clone {
        let entries = self.entries();
        let rest = self.turn_position(id).map_or(&[][..], |start| &entries[start + 1..]);
        let length = rest.iter().position(|entry| matches!(entry.event, Event::Turn { .. })).unwrap_or(rest.len());
        rest[..length].iter().map(|entry| &entry.event)
    }

    /// The message whose turn is under way, or was the last.
    pub fn current_message(&self) -> Option<&Incoming> {
        self.message(self.folded.current.as_ref()?)
    }

    /// The messages that came before one, with their times, latest first.
    pub fn messages_before<'a>(&'a self, id: &'a str) -> impl Iterator<Item = (Timestamp, &'a Incoming)> {
        self.messages().rev().skip_while(move |(_, message)| message.id != id).skip(1)
    }

    /// The entries of the owner's request that is under way: a message's turn, and those of the approvals that it led to.
    pub fn request(&self) -> &[Entry] {
        self.folded.request.map_or(&[], |start| &self.entries[start..])
    }

    /// What the owner wrote to start it.
    pub fn current_words(&self) -> &str {
        let Some(Entry { event: Event::Turn { message: id, .. }, .. }) = self.request().first() else { return "" };
        let message = self.message(id);
        message.filter(|message| message.kind == MessageKind::Speech).map_or("", |message| self.words(message))
    }

    /// The call that the question with this id is about.
    pub fn asked(&self, id: &str) -> Option<&ToolCall> {
        self.folded.questions.get(id)
    }

    /// Whether this session has asked the question, and had no answer.
    pub fn is_open(&self, id: &str) -> bool {
        self.folded.open_questions.contains(id)
    }

    pub fn has_open_question(&self) -> bool {
        !self.folded.open_questions.is_empty()
    }

    /// The call that an errand waits to have approved.
    pub fn errands_question(&self) -> Option<&ToolCall> {
        self.errand().and(self.asked(self.folded.last_question.as_ref()?))
    }

    /// The message that an unattended session exists for.
    pub fn errand(&self) -> Option<(&Incoming, &Errand)> {
        let (_, first) = self.messages().next()?;
        Some((first, first.errand.as_ref()?))
    }

    /// The plan whose step this session is a try at.
    pub fn plan(&self) -> Option<&ForPlan> {
        self.errand()?.1.plan.as_ref()
    }

    /// Whether this is an errand that is at work, or waits for the owner or for a command.
    pub fn is_errand_under_way(&self) -> bool {
        let is_waiting = self.errands_question().is_some() || self.processes().next().is_some();
        self.errand().is_some() && (is_waiting || !self.unanswered().is_empty())
    }

    /// The name and the command of each process that it started, and has not heard the end of.
    pub fn processes(&self) -> impl Iterator<Item = (&str, &str)> {
        self.folded.parcels.iter().filter_map(|(id, parcel)| match parcel {
            Parcel::Process { command } => Some((id.as_str(), command.as_str())),
            _ => None,
        })
    }

    /// The parcels that are yet to be passed on, with their ids.
    pub fn parcels(&self) -> Vec<(String, Parcel)> {
        self.folded.parcels.clone()
    }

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
        if self.closed().is_some() || !self.unanswered().is_empty() {
            return None;
        }
        // Reminders put it off only once, or a frequent one would keep the session from ever being learned.
        let last_turn = self.entries().iter().rfind(|entry| matches!(entry.event, Event::Ended { .. }));
        let quiet_from = self.last_activity().min(last_turn.map_or(self.header.time, |entry| entry.time) + idle);
        Some(quiet_from + idle)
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
        self.folded.by_id.get(id)?.stall.as_deref()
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

    /// What waits to be delivered, oldest first.
    pub fn outgoing(&self) -> impl Iterator<Item = &Outgoing> {
        self.owes_delivery().then(|| self.folded.undelivered.values()).into_iter().flatten()
    }

    pub fn undelivered(&self) -> Vec<Outgoing> {
        self.outgoing().cloned().collect()
    }

    /// The texts of the notices that answer a message.
    pub fn notices(&self, id: &str) -> impl DoubleEndedIterator<Item = &str> {
        self.folded.by_id.get(id).into_iter().flat_map(|course| &course.notices).map(String::as_str)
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

    /// Whether nothing at all is owed.
    pub fn is_finished(&self) -> bool {
        self.is_learned()
            && self.unanswered().is_empty()
            && !self.owes_delivery()
            && self.folded.parcels.is_empty()
            && !self.is_errand_under_way()
    }

    /// When, and why, each try at learning failed.
    pub fn learning_failures(&self) -> &[(Timestamp, String)] {
        &self.folded.learning_failures
    }

    /// The model that the owner chose with `/model`.
    pub fn chosen_model(&self) -> Option<&str> {
        self.folded.model.as_deref()
    }
}
