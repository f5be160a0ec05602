//! A session's log as a conversation.

use std::ops::Range;
use std::path::Path;

use crab_store::Store;
use crab_store::session::{Attachment, Choice, Entry, Event, Incoming, Log, MessageKind, Outcome, Response};
use crab_store::session::{Consent, is_question, question_notice};
use jiff::Timestamp;
use maud::{Markup, html};

use super::icons::{self, icon};
use super::links;
use super::parts::{MOST_BYTES, fitting, moment, outside_tag, prose, those_fitting};
use crate::runtime::slash;

const MOST_LINES: usize = 60;

#[derive(Clone, Copy, PartialEq)]
pub enum Voice {
    Owner,
    /// A named speaker in an imported chat, or the task of an errand.
    Other,
    Model,
    /// Receipts, questions and reminders.
    Code,
}

pub struct Line<'a> {
    pub id: &'a str,
    pub time: Timestamp,
    pub voice: Voice,
    pub text: &'a str,
    message: Option<&'a Incoming>,
    /// The message whose turn it ends.
    ends: Option<&'a str>,
    choices: &'a [Choice],
    /// The path of a file that crab sent with it.
    file: Option<&'a str>,
    is_outside: bool,
}

impl Line<'_> {
    pub fn speaker(&self) -> &str {
        match (self.voice, self.message) {
            (Voice::Owner, _) => "You",
            (_, Some(message)) => message.name.as_deref().unwrap_or("The task"),
            _ => "crab",
        }
    }
}

pub fn lines(log: &Log) -> Vec<Line<'_>> {
    let (mut lines, mut turn) = (Vec::<Line<'_>>::new(), None);
    for Entry { time, event } in log.entries() {
        let line = |id, voice, text| Line {
            id,
            time: *time,
            voice,
            text,
            message: None,
            ends: None,
            choices: &[],
            file: None,
            is_outside: false,
        };
        match event {
            Event::Message(message) => {
                let is_claimed = message.name.is_none() || log.claimed().is_some_and(|ids| ids.contains(&message.id));
                let voice = if is_claimed && message.kind != MessageKind::Errand { Voice::Owner } else { Voice::Other };
                let time = message.written.unwrap_or(*time);
                lines.push(Line { time, message: Some(message), ..line(&message.id, voice, log.words(message)) });
            }
            Event::Turn { message, .. } => turn = Some((message.as_str(), lines.len())),
            Event::Assistant(said) if !said.text.trim().is_empty() => {
                // The words so far of an answer that was stopped are logged after the command and its receipt.
                let stop =
                    lines.len().checked_sub(2).filter(|at| lines[*at].message.is_some_and(|it| slash::is("/stop", it)));
                let at = stop.filter(|at| turn.is_some_and(|(_, start)| start <= *at)).unwrap_or(lines.len());
                lines.insert(at, Line { is_outside: said.outside, ..line(&said.id, Voice::Model, &said.text) })
            }
            Event::Notice { id, text, choices, file, .. } => {
                lines.push(Line { choices, file: file.as_deref(), ..line(id, Voice::Code, text) })
            }
            Event::Announcement { id, text, choices, outside, file, .. } => {
                let choices = if is_question(id) { &choices[..] } else { &[] };
                lines.push(Line { choices, file: file.as_deref(), is_outside: *outside, ..line(id, Voice::Code, text) })
            }
            Event::Ended { message, outcome: Outcome::Answered | Outcome::Limited | Outcome::Stopped } => {
                let Some((id, start)) = turn.filter(|(id, _)| id == message) else { continue };
                let own = &mut lines[start..];
                let last = own.iter().rposition(|it| it.voice == Voice::Model);
                if let Some(last) = last.or(own.iter().rposition(|it| it.voice == Voice::Code)) {
                    own[last].ends = Some(id);
                }
            }
            _ => {}
        }
    }
    lines
}

/// Which lines are shown, if not all fit.
#[derive(Clone, Copy)]
pub enum Window {
    Until(usize),
    From(usize),
    /// From just before this one, which is marked.
    Around(usize),
}

pub struct Thread<'a> {
    pub store: &'a Store,
    pub log: &'a Log,
    /// Its questions can be answered here.
    pub is_live: bool,
}

impl Thread<'_> {
    /// Each element has an id, by which a script knows what is new.
    pub fn render(&self, window: Window) -> Markup {
        let lines = lines(self.log);
        let found = if let Window::Around(at) = window { Some(at) } else { None };
        let render = |at: usize| self.line(&lines, at, Some(at) == found);
        let (items, shown): (Vec<Markup>, Range<usize>) = match window {
            Window::Until(end) => {
                let end = end.min(lines.len());
                let (items, count) = those_fitting((0..end).rev().take(MOST_LINES).map(render), MOST_BYTES);
                (items.into_iter().rev().collect(), end - count..end)
            }
            Window::From(start) | Window::Around(start) => {
                let start = start.saturating_sub(usize::from(found.is_some())).min(lines.len());
                let (items, count) = those_fitting((start..lines.len()).take(MOST_LINES).map(render), MOST_BYTES);
                (items, start..start + count)
            }
        };
        let more = |side: &str, at: usize| links::to("/session", &[("id", self.log.id()), (side, &at.to_string())]);
        html! {
            @if shown.start > 0 { p #earlier .more { a href=(more("until", shown.start)) { "Earlier messages" } } }
            @for item in items { (item) }
            @if shown.end < lines.len() { p #later .more { a href=(more("from", shown.end)) { "Later messages" } } }
        }
    }

    fn line(&self, lines: &[Line<'_>], at: usize, is_found: bool) -> Markup {
        let (line, session) = (&lines[at], self.log.id());
        let whole = links::to("/session/text", &[("id", session), ("line", &at.to_string())]);
        let plain = |text: &str| html! { p.plain dir="auto" { (text) } };
        let (words, rest) = match (line.voice, answer_given(line)) {
            (_, Some(answer)) => (plain(answer), ""),
            (Voice::Owner | Voice::Other, _) => fitting(line.text, MOST_BYTES / 3, plain),
            _ if line.choices.is_empty() => fitting(line.text, MOST_BYTES / 3, prose),
            // The owner must see all that they approve. The buttons stand for its last line.
            _ => (prose(line.text.rsplit_once('\n').map_or(line.text, |(question, _)| question)), ""),
        };
        let class = match line.voice {
            Voice::Owner => "owner",
            Voice::Other => "other",
            Voice::Model => "model",
            Voice::Code if line.choices.is_empty() => "code",
            Voice::Code => "question",
        };
        let enclosed =
            line.message.and_then(|message| message.outside.as_deref().filter(|_| message.attachments.is_empty()));
        html! {
            article.line.(class) id=(if is_found { "found".into() } else { format!("{session}-{at}") }) {
                header {
                    span.unseen[line.voice != Voice::Other] { (line.speaker()) " " }
                    @if at == 0 || line.time.duration_since(lines[at - 1].time).as_mins() >= 10 {
                        time datetime=(line.time) { (moment(&self.store.clock, line.time)) }
                    }
                }
                @if !line.text.is_empty() { div.words { (words) } }
                @if !rest.is_empty() { p { a href=(whole) { "Download the whole message" } } }
                @if let Some(enclosed) = enclosed {
                    blockquote.enclosed { (outside_tag()) (fitting(enclosed, MOST_BYTES / 20, plain).0) }
                }
                @for Attachment { path, .. } in line.message.iter().flat_map(|message| &message.attachments) {
                    a.file href=(links::to("/file", &[("path", path)])) {
                        (icon(icons::ATTACH)) (Path::new(path).file_name().unwrap_or_default().display())
                    }
                }
                @if let Some(path) = line.file {
                    a.file href=(links::to("/file", &[("session", session), ("path", path)])) {
                        (icon(icons::ATTACH)) (Path::new(path).file_name().unwrap_or_default().display())
                    }
                }
                @if self.is_live && is_open(self.log, line) {
                    div.choices {
                        @for (Choice { label, says }, at) in line.choices.iter().zip(0..) {
                            button.primary[at == 0] type="button" data-says=(says) { (label) }
                        }
                    }
                }
                @if let Some(message) = line.ends {
                    details.given data-load=(links::to("/session/given", &[("id", session), ("message", message)])) {
                        summary { "What this drew on" @if line.is_outside { " " (outside_tag()) } }
                        div data-place {}
                    }
                }
            }
        }
    }
}

/// What a press of a question's button said, in place of its command.
fn answer_given(line: &Line<'_>) -> Option<&'static str> {
    let verdict = line.message.filter(|message| message.kind == MessageKind::Verdict)?;
    Some(match Response::read(verdict.kind, &verdict.text)?.consent {
        Consent::Refused => "No",
        Consent::Once => "Yes",
        Consent::Session => "Yes, for this session",
        Consent::Always => "Yes, always",
    })
}

/// A question from the background is open in another log, so it counts as open until this one has an answer to it.
fn is_open(log: &Log, line: &Line<'_>) -> bool {
    let Some(question) = line.id.strip_prefix(&question_notice("")).map(|id| id.trim_end_matches('+')) else {
        return false;
    };
    let is_answered = log.messages().any(|(_, it)| line.choices.iter().any(|choice| choice.says == it.text));
    !is_answered && (log.asked(question).is_none() || (log.is_open(question) && log.closed().is_none()))
}
