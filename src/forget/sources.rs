//! Where the words came from: the messages and the notes that hold them, and the notes that rest on those messages.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::Value;

use super::Survey;
use super::files;
use super::findings::{Answer, Findings, excerpt_at};
use super::logs::{RawLog, contents, is, list, text as field};
use super::phrases::{Phrases, is_distinctive};
use super::view::folded;
use super::words::{TELLING, follows_from};
use crab_recall::message_key;
use crab_store::memory::erasure::blank;
use crab_store::memory::{Kind, Note, title};
use crab_store::session::ToolCall;
use crab_store::text;
use crab_store::workspace::is_litter;

/// A message that loses words.
pub struct Source {
    pub before: String,
    pub after: String,
    /// It only asks to forget, so it is no item, and no later answer draws on it.
    pub is_request: bool,
    /// What else is blanked in it.
    pub more: Vec<String>,
}

pub fn calls<'a>(entries: impl IntoIterator<Item = &'a Value>) -> impl Iterator<Item = ToolCall> {
    let calls = entries.into_iter().flat_map(|entry| list(entry, "calls"));
    calls.filter_map(|call| serde_json::from_value(call.clone()).ok())
}

/// What the sender typed or spoke.
pub fn said<'a>(turn: &[&'a Value]) -> &'a str {
    turn.iter().rfind(|entry| is(entry, "message transcribed")).map_or("", |entry| field(entry, "text"))
}

pub fn asks_to_forget(turn: &[&Value]) -> bool {
    let is_command = turn.first().is_some_and(|message| message["kind"] == "command");
    let words = said(turn).to_lowercase();
    (is_command && (words.starts_with("/forget") || !words.starts_with('/')))
        || calls(turn.iter().copied()).any(|call| call.tool() == "forget")
}

fn is_atomic(note: &Note) -> bool {
    Kind::ATOMIC.contains(&note.kind)
}

fn sentences(note: &Note) -> Vec<&str> {
    text::sentences(&note.body).into_iter().filter(|it| it.contains(char::is_alphanumeric)).collect()
}

/// A note of which no sentence would be left whole is of no use.
fn says_only(note: &Note, words: &Phrases) -> bool {
    let sentences = sentences(note);
    let is_in_all = !sentences.is_empty() && sentences.iter().all(|sentence| words.is_in(sentence));
    is_atomic(note) && (is_in_all || (sentences.len() <= 1 && words.is_in(&note.name())))
}

/// Whether a note says in other words what stood in its quote or its message. One that the rest accounts for does not.
fn rests_on(note: &Note, typed: &Phrases, message: Option<&String>) -> bool {
    let (quote, statement) = (note.text("quote"), note.statement());
    let source = message.map(String::as_str).or(quote).unwrap_or_default();
    let is_beside = |quote: &str| {
        let holds_both = |sentence: &&str| typed.is_in(sentence) && folded(sentence).contains(&folded(quote));
        text::sentences(source).iter().any(holds_both)
    };
    let rest = typed.blank(source);
    let is_broken = |quote: &str| {
        typed.is_in(quote) || (folded(source).contains(&folded(quote)) && !folded(&rest).contains(&folded(quote)))
    };
    match quote {
        _ if !is_atomic(note) || typed.is_in(&statement) => false,
        Some(quote) if is_broken(quote) => !follows_from(&statement, &rest, 4),
        Some(quote) => is_beside(quote) && !follows_from(&statement, &rest, TELLING),
        None => message.is_some() && !follows_from(&statement, &rest, TELLING),
    }
}

fn source_key(note: &Note) -> Option<String> {
    note.text("session").zip(note.text("message")).map(|(session, message)| message_key(session, message))
}

impl Survey<'_> {
    pub(super) fn session_logs(&self) -> impl Iterator<Item = RawLog> + use<> {
        let workspace = self.store.workspace.clone();
        let paths: Vec<_> =
            self.paths.iter().filter(|it| it.starts_with("sessions") && files::is_log(it)).cloned().collect();
        paths.into_iter().filter_map(move |path| RawLog::read(&workspace, &path))
    }

    /// Those that crab reads, and that are small enough to hold.
    pub(super) fn all_notes(&self) -> impl Iterator<Item = Note> + use<> {
        let workspace = self.store.workspace.clone();
        let is_read = |path: &Path| !path.iter().any(|part| is_litter(&part.to_string_lossy()));
        self.paths
            .clone()
            .into_iter()
            .filter(move |path| is_read(path))
            .filter_map(move |path| Some(Note::parse(&path, Kind::of(&path)?, &files::page(&workspace, &path)?.0)))
    }

    pub(super) fn find_notes(&mut self) {
        let given = self.findings.choice.text.clone();
        let (is_link, text) = (given.starts_with("[["), title::link_target(&given));
        let typed = Phrases::new([text]);
        let mut messages = BTreeMap::new();
        for log in self.session_logs() {
            let holding = log.turns().into_iter().filter(|(_, turn)| typed.is_in(said(turn)));
            messages.extend(holding.map(|(id, turn)| (log.key(id), said(&turn).to_owned())));
        }
        let is_reference = |note: &Note| note.id() == Some(text) || note.path == Path::new(text);
        // A word such as "shopping" is not leave to delete a whole page of that name.
        let is_named = |note: &Note| {
            let is_page = matches!(note.kind, Kind::List | Kind::Knowledge | Kind::Journal);
            (is_link || is_distinctive(text) || !is_page) && folded(&note.name()) == folded(text)
        };
        let mut is_words = true;
        for note in self.all_notes() {
            is_words &= !is_reference(&note);
            let message = source_key(&note).and_then(|key| messages.get(&key));
            if is_reference(&note) || is_named(&note) || says_only(&note, &typed) || rests_on(&note, &typed, message) {
                self.offer_note(note);
            }
        }
        self.words = self.words.and(is_words.then_some(text));
        // Tidying may have said the same again.
        let repeats: Vec<Note> = self.all_notes().filter(|note| says_only(note, &self.words.phrases)).collect();
        repeats.into_iter().for_each(|note| self.offer_note(note));
    }

    /// A note that goes takes its own words with it.
    fn offer_note(&mut self, note: Note) {
        let (name, is_atomic) = (note.name(), is_atomic(&note));
        let own = sentences(&note).into_iter().chain(note.text("quote")).filter(|_| is_atomic).chain([name.as_str()]);
        // A title such as "Car" is a word that much else holds too.
        let (long, short): (Vec<String>, Vec<String>) =
            own.map(String::from).partition(|words| is_distinctive(words) || note.kind == Kind::Person);
        let (key, session) = (source_key(&note), note.text("session").map(String::from));
        if self.offer_deletion(note) {
            self.words = self.words.and(long);
            session.into_iter().for_each(|it| short.iter().for_each(|words| self.local.add(&it, words)));
            key.into_iter().for_each(|key| self.quoted.entry(key).or_default().extend(short.clone()));
        }
    }

    pub(super) fn offer_deletion(&mut self, note: Note) -> bool {
        let is_new = self.notes.iter().all(|gone| gone.path != note.path);
        let says = Some(&note.body).filter(|body| folded(body) != folded(&note.name()) && !body.is_empty());
        let what = says.map_or("deleted".into(), |body| format!("deleted, {}", excerpt_at(body, None)));
        let goes = is_new && self.findings.offer(&note.path.display().to_string(), &what);
        if goes {
            self.findings.is_outside |=
                note.kind == Kind::Knowledge || note.origin() == crab_store::memory::Origin::Outside;
            self.words.names.push(note.name());
            self.notes.push(note);
        }
        goes
    }

    pub(super) fn find_messages(&mut self) {
        for log in self.session_logs() {
            for (id, turn) in log.turns() {
                self.look_at_message(&log, id, &turn);
            }
        }
    }

    fn look_at_message(&mut self, log: &RawLog, id: &str, turn: &[&Value]) {
        let (key, is_request) = (log.key(id), asks_to_forget(turn));
        let mut more = self.quoted.get(&key).cloned().unwrap_or_default();
        // The request may name it in other words.
        let typed = Phrases::new([&self.findings.choice.text]);
        let is_about_it = |text: &str| Findings::is_preview(text) && (self.words.are_in(text) || typed.is_in(text));
        let is_answered = is_request && turn.iter().any(|entry| is_about_it(field(entry, "text")));
        if is_answered && Answer::read(said(turn)).is_none() {
            let words = said(turn);
            more.push(words.strip_prefix("/forget").unwrap_or(words).into());
        }
        let widened = (!more.is_empty()).then(|| self.words.and(&more));
        let words = widened.as_ref().unwrap_or(&self.words);
        let own = turn.iter().filter(|entry| is(entry, "message transcribed")).flat_map(|entry| contents(entry));
        let found = own.map(|it| (it.name, it.text, words.in_text(it.text))).find(|(_, _, spans)| !spans.is_empty());
        if (found.is_none() && !is_answered) || self.sources.contains_key(&key) {
            return;
        }
        let before = said(turn);
        let after = blank(before, &words.in_text(before));
        if let Some((name, text, spans)) = found.filter(|_| !is_request) {
            let label = log.label(self.store, "The message", id, turn[0]);
            let what = format!("blanked, and its answer erased, {}", excerpt_at(text, spans.first()));
            if !self.findings.offer(&label, &what) {
                self.spare(turn.iter().flat_map(|entry| contents(entry)).map(|it| it.text));
                self.kept_turns.insert(key);
                return;
            }
            self.findings.is_outside |= name != "text" || turn[0].get("errand").is_some();
            let recordings = list(turn[0], "attachments").iter().filter(|file| file["is_own_voice"] == true);
            self.recordings.extend(recordings.map(|file| field(file, "path").into()));
        }
        self.sources.insert(key, Source { before: before.into(), after, is_request, more });
    }

    /// Copies of what the owner keeps stay too.
    pub(super) fn spare<'t>(&mut self, texts: impl Iterator<Item = &'t str>) {
        let parts = texts.flat_map(str::lines).flat_map(text::sentences);
        let holding: Vec<String> = parts.filter(|part| self.words.are_in(part)).map(String::from).collect();
        self.spared.extend(holding);
    }

    pub(super) fn spare_kept_pages(&mut self) {
        for path in
            self.paths.clone().iter().filter(|path| self.findings.is_kept(&path.to_string_lossy())).collect::<Vec<_>>()
        {
            let Some((page, _)) = files::page(&self.store.workspace, path) else { continue };
            let note = Note::parse(path, Kind::Fact, &page);
            self.spare([&note.name(), &note.body, note.text("quote").unwrap_or_default()].into_iter());
        }
    }
}
