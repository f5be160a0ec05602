//! Questions for approval, and which message answers one.

use std::time::Duration;

use jiff::Timestamp;

use super::{Entry, Event, Incoming, Log, MessageKind, ToolCall};
use crate::workspace::Workspace;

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

const FOR_SESSION: [&str; 5] = ["session", "this session", "for this session", "for the session", "for this run"];
const FOR_GOOD: [&str; 2] = ["always", "for good"];
const NOTICE_START: &str = "question-";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Consent {
    Refused,
    Once,
    /// For calls like it too, until the session ends.
    Session,
    Always,
}

impl Consent {
    /// The command that gives it.
    pub fn command(self, question: &str) -> String {
        match self {
            Self::Refused => format!("/deny {question}"),
            Self::Once => format!("/approve {question}"),
            Self::Session => format!("/approve {question} session"),
            Self::Always => format!("/approve {question} always"),
        }
    }

    fn lasting(words: &str) -> Option<Self> {
        FOR_SESSION.contains(&words).then_some(Self::Session).or(FOR_GOOD.contains(&words).then_some(Self::Always))
    }
}

/// A message that has the form of an answer to a question.
#[derive(Debug)]
pub struct Response {
    pub consent: Consent,
    /// The question's id, if it gives one.
    pub named: Option<String>,
}

impl Response {
    pub fn read(kind: MessageKind, words: &str) -> Option<Self> {
        let words = crate::text::normalize(&words.replace(',', " "));
        // A thumb may have a skin tone.
        let words = words.trim_end_matches(|it| matches!(it, '.' | '!' | '\u{fe0f}' | '\u{1f3fb}'..='\u{1f3ff}'));
        let (first, rest) = words.split_once(' ').unwrap_or((words, ""));
        let (consent, named) = match kind {
            MessageKind::Verdict if first != "/approve" => (Consent::Refused, rest),
            MessageKind::Verdict => {
                let after_name = rest.split_once(' ').and_then(|(name, more)| Some((Consent::lasting(more)?, name)));
                Consent::lasting(rest).map(|consent| (consent, "")).or(after_name).unwrap_or((Consent::Once, rest))
            }
            MessageKind::Speech if YES.contains(&words) => (Consent::Once, ""),
            MessageKind::Speech if NO.contains(&words) => (Consent::Refused, ""),
            MessageKind::Speech => (Consent::lasting(if YES.contains(&first) { rest } else { words })?, ""),
            MessageKind::Command | MessageKind::Errand => return None,
        };
        Some(Self { consent, named: (!named.is_empty()).then(|| named.into()) })
    }
}

#[derive(Debug)]
pub enum Ruling {
    /// `call` bears the question's id.
    Given {
        call: ToolCall,
        consent: Consent,
    },
    Expired,
    /// `/approve` or `/deny` with no open question of that name.
    Unasked,
}

/// Whether a message is one of the words that answer a question with yes.
pub fn is_yes(text: &str) -> bool {
    Response::read(MessageKind::Speech, text).is_some_and(|it| it.consent == Consent::Once)
}

/// The id of the notice that puts a question to the owner.
pub fn question_notice(question: &str) -> String {
    format!("{NOTICE_START}{question}")
}

/// Whether the notice or announcement with this id is one.
pub fn is_question(id: &str) -> bool {
    id.starts_with(NOTICE_START)
}

/// Whether the notice was on its way, among `entries`, when the owner wrote.
fn was_seen(notice: &str, asked: Timestamp, entries: &[Entry], message: &Incoming) -> bool {
    let is_sending =
        |it: &Entry| matches!(&it.event, Event::Attempt { reply } | Event::Delivered { reply } if reply == notice);
    !message.is_astray
        && entries.iter().any(is_sending)
        && message.written.is_none_or(|written| written + SKEW >= asked)
}

/// What a message decides, if it is an answer to one of this session's questions at all.
pub fn ruling(log: &Log, message: &Incoming, now: Timestamp, lifetime: Duration) -> Option<Ruling> {
    let Response { consent, named } = Response::read(message.kind, log.words(message))?;
    match open_question(log, message, named.as_deref()) {
        // The gateway keeps the time for an errand's question.
        Some((asked, _)) if log.errand().is_none() && asked + lifetime < now => Some(Ruling::Expired),
        Some((_, call)) => Some(Ruling::Given { call: call.clone(), consent }),
        None => (message.kind == MessageKind::Verdict).then_some(Ruling::Unasked),
    }
}

/// Without a name, only the question that the owner was last sent, and before they wrote. A "yes" that was
/// meant for something else must not start a call.
fn open_question<'a>(log: &'a Log, message: &Incoming, named: Option<&str>) -> Option<(Timestamp, &'a ToolCall)> {
    let arrival = log.arrival(&message.id)?;
    let mut before = log.entries()[..arrival].iter().enumerate().rev();
    let (at, time, call) = before.find_map(|(at, entry)| match &entry.event {
        Event::Asked { call } if named.is_none_or(|name| name == call.id) => Some((at, entry.time, call)),
        _ => None,
    })?;
    let is_latest =
        !log.entries()[at..].iter().any(|it| matches!(it.event, Event::Turn { .. } | Event::Announcement { .. }));
    let follows = is_latest && was_seen(&question_notice(&call.id), time, &log.entries()[at..arrival], message);
    (log.is_open(&call.id) && (follows || named.is_some())).then_some((time, call))
}

/// The entries between the start of the last turn and `message`. The owner may answer after silence has ended the session
/// that they came in.
fn since_last_turn(log: &Log, message: &Incoming, workspace: &Workspace) -> Vec<Entry> {
    let own = &log.entries()[..log.arrival(&message.id).unwrap_or_default()];
    let is_turn = |entry: &Entry| matches!(entry.event, Event::Turn { .. });
    let previous = (!own.iter().any(is_turn)).then(|| log.previous(workspace)).flatten();
    let all = previous.iter().flat_map(|log| log.entries()).chain(own);
    let mut since: Vec<Entry> = all.rev().take_while(|entry| !is_turn(entry)).cloned().collect();
    since.reverse();
    since
}

/// The id of the announcement that was crab's last word among `since`, if it was on its way when the owner wrote.
fn last_word<'a>(since: &'a [Entry], message: &Incoming) -> Option<&'a str> {
    let is_word =
        |it: &&Entry| matches!(it.event, Event::Announcement { .. } | Event::Asked { .. } | Event::Assistant(_));
    match since.iter().rfind(is_word)? {
        Entry { time, event: Event::Announcement { id, .. } } if was_seen(id, *time, since, message) => Some(id),
        _ => None,
    }
}

/// If crab's last word before `message` was unprompted: the ids of all such since the last turn began, latest first.
pub fn last_announced(log: &Log, message: &Incoming, workspace: &Workspace) -> Vec<String> {
    let since = since_last_turn(log, message, workspace);
    let ids = since.iter().rev().filter_map(|entry| match &entry.event {
        Event::Announcement { id, .. } => Some(id.trim_end_matches('+').to_owned()),
        _ => None,
    });
    last_word(&since, message).map(|_| ids.collect()).unwrap_or_default()
}

/// If crab's last word before `message` was a question from the background: the ids of all questions since the
/// last turn began, latest first.
pub fn questions_before(log: &Log, message: &Incoming, workspace: &Workspace) -> Vec<String> {
    let since = since_last_turn(log, message, workspace);
    let questions = since.iter().rev().filter_map(|entry| match &entry.event {
        Event::Announcement { id, .. } => Some(id.strip_prefix(NOTICE_START)?.trim_end_matches('+').to_owned()),
        Event::Asked { call } => Some(call.id.clone()),
        _ => None,
    });
    last_word(&since, message)
        .filter(|id| id.starts_with(NOTICE_START))
        .map(|_| questions.collect())
        .unwrap_or_default()
}

/// When an errand's question went to the owner.
pub fn waiting_since(log: &Log) -> Option<Timestamp> {
    let notice = question_notice(&log.errands_question()?.id);
    let passed = log.entries().iter().rfind(|it| matches!(&it.event, Event::Passed { id } if *id == notice));
    passed.map(|entry| entry.time)
}
