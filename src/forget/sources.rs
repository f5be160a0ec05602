//! Where the words came from: the messages and the notes that hold them, and the notes that rest on those messages.

use std::collections::BTreeMap;
use std::path::Path;

use crab_recall::message_key;
use crab_store::memory::erasure::blank;
use crab_store::memory::{Kind, Note, title};
use crab_store::text;
use serde_json::Value;

use super::findings::excerpt_at;
use super::logs::{RawLog, field, is, list, said};
use super::phrases::is_distinctive;
use super::survey::Source;
use super::view::folded;
use super::words::{TELLING, follows_from};
use super::{Answer, Findings, Phrases, Survey, files};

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

pub fn find_notes(survey: &mut Survey<'_>) {
    let given = survey.findings.choice.text.clone();
    let (is_link, text) = (given.starts_with("[["), title::link_target(&given));
    let typed = Phrases::new([text]);
    let mut messages = BTreeMap::new();
    for log in survey.session_logs() {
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
    for note in survey.all_notes() {
        is_words &= !is_reference(&note);
        let message = source_key(&note).and_then(|key| messages.get(&key));
        if is_reference(&note) || is_named(&note) || says_only(&note, &typed) || rests_on(&note, &typed, message) {
            offer_note(survey, note);
        }
    }
    survey.words = survey.words.and(is_words.then_some(text));
    // Tidying may have said the same again.
    let repeats: Vec<Note> = survey.all_notes().filter(|note| says_only(note, &survey.words.phrases)).collect();
    repeats.into_iter().for_each(|note| offer_note(survey, note));
}

/// A note that goes takes its own words with it.
fn offer_note(survey: &mut Survey<'_>, note: Note) {
    let (name, is_atomic) = (note.name(), is_atomic(&note));
    let own = sentences(&note).into_iter().chain(note.text("quote")).filter(|_| is_atomic).chain([name.as_str()]);
    // A title such as "Car" is a word that much else holds too.
    let (long, short): (Vec<String>, Vec<String>) =
        own.map(String::from).partition(|words| is_distinctive(words) || note.kind == Kind::Person);
    let (key, session) = (source_key(&note), note.text("session").map(String::from));
    if survey.offer_deletion(note) {
        survey.words = survey.words.and(long);
        session.into_iter().for_each(|it| short.iter().for_each(|words| survey.local.add(&it, words)));
        key.into_iter().for_each(|key| survey.quoted.entry(key).or_default().extend(short.clone()));
    }
}

pub fn find_messages(survey: &mut Survey<'_>) {
    for log in survey.session_logs() {
        for (id, turn) in log.turns() {
            look_at_message(survey, &log, id, &turn);
        }
    }
}

fn look_at_message(survey: &mut Survey<'_>, log: &RawLog, id: &str, turn: &[&Value]) {
    let (key, is_request) = (log.key(id), survey.asks_to_forget(turn));
    let mut more = survey.quoted.get(&key).cloned().unwrap_or_default();
    // The request may name it in other words.
    let typed = Phrases::new([&survey.findings.choice.text]);
    let is_about_it = |text: &str| Findings::is_preview(text) && (survey.words.are_in(text) || typed.is_in(text));
    let is_answered = is_request && turn.iter().any(|entry| is_about_it(field(entry, "text")));
    if is_answered && Answer::read(said(turn)).is_none() {
        let words = said(turn);
        more.push(words.strip_prefix("/forget").unwrap_or(words).into());
    }
    let widened = (!more.is_empty()).then(|| survey.words.and(&more));
    let words = widened.as_ref().unwrap_or(&survey.words);
    let own = turn.iter().filter(|entry| is(entry, "message transcribed")).flat_map(|entry| log.shape().strings(entry));
    let found = own.map(|it| (it.pointer, it.text, words.in_text(it.text))).find(|(_, _, spans)| !spans.is_empty());
    if (found.is_none() && !is_answered) || survey.sources.contains_key(&key) {
        return;
    }
    let before = said(turn);
    let after = blank(before, &words.in_text(before));
    if let Some((pointer, text, spans)) = found.filter(|_| !is_request) {
        let label = log.label(survey.store, "The message", id, turn[0]);
        let what = format!("blanked, and its answer erased, {}", excerpt_at(text, spans.first()));
        if !survey.findings.offer(&label, &what) {
            spare(survey, turn.iter().flat_map(|entry| log.shape().strings(entry)).map(|it| it.text));
            survey.kept_turns.insert(key);
            return;
        }
        survey.findings.is_outside |= pointer != "/text" || turn[0].get("errand").is_some();
        // What was heard in someone else's recording, or seen in a picture, stands under its path.
        let heard = turn.iter().find(|entry| is(entry, "transcribed")).map_or("", |entry| field(entry, "outside"));
        let holds_words = |path: &str| {
            let own = heard.split_once(&format!("{path}:\n")).and_then(|(_, rest)| rest.split("\n\nfiles/").next());
            own.is_some_and(|own| words.are_in(own))
        };
        let files = list(turn[0], "attachments").iter();
        let recordings = files.filter(|file| file["is_own_voice"] == true || holds_words(field(file, "path")));
        survey.recordings.extend(recordings.map(|file| field(file, "path").into()));
    }
    if is_request && survey.words.are_in(before) {
        let spoken = list(turn[0], "attachments").iter().filter(|file| file["is_own_voice"] == true);
        survey.recordings.extend(spoken.map(|file| field(file, "path").into()));
    }
    survey.sources.insert(key, Source { before: before.into(), after, is_request, more });
}

/// Copies of what the owner keeps stay too.
fn spare<'t>(survey: &mut Survey<'_>, texts: impl Iterator<Item = &'t str>) {
    let parts = texts.flat_map(str::lines).flat_map(text::sentences);
    let holding: Vec<String> = parts.filter(|part| survey.words.are_in(part)).map(String::from).collect();
    survey.spared.extend(holding);
}

pub fn spare_kept_pages(survey: &mut Survey<'_>) {
    let kept = survey.paths.iter().filter(|path| survey.findings.is_kept(&path.to_string_lossy()));
    for path in &kept.cloned().collect::<Vec<_>>() {
        let Some((page, _)) = files::page(&survey.store.workspace, path) else { continue };
        let note = Note::parse(path, Kind::Fact, &page);
        spare(survey, [&note.name(), &note.body, note.text("quote").unwrap_or_default()].into_iter());
    }
}
