//! One note: what it says, why crab believes it, and what came before and after it.

use std::path::PathBuf;

use anyhow::{Context, Result};
use crab_recall::Query;
use crab_store::memory::{Kind, Note, Origin, Status};
use crab_store::{Store, text};
use maud::{Markup, html};
use serde::Deserialize;

use super::layout::{self, Tab};
use super::parts::{MOST_BYTES, action, fitting, linked, long_day, moment, outside_tag, prose, tag};
use super::reply::{Done, Visit};
use super::thread::{Voice, lines};
use super::{changes, hits, links};
use crate::api::{Amend, NoteEdit};
use crate::notebook::{self, Memory};
use crate::web::fault::Fault;

/// The page says these in its own way.
const TOLD_ELSEWHERE: &str =
    "id type status origin created quote session message supersedes superseded_by pinned when outside";
const MOST_RELATED: usize = 15;

#[derive(Deserialize)]
pub struct Wanted {
    path: Option<PathBuf>,
    name: Option<String>,
    /// Where in a long note to start, in bytes.
    #[serde(default)]
    from: usize,
}

pub(super) fn at(store: &Store, path: &std::path::Path) -> Result<Note> {
    Ok(notebook::note_at(&store.workspace, path).map_err(Fault::missing)?)
}

pub async fn page(visit: &Visit, Wanted { path, name, from }: Wanted) -> Result<Markup> {
    let (store, memory) = (visit.store(), visit.memory().await?);
    let named = name.map(|name| memory.index.paths_named(&name)).transpose()?.and_then(|mut paths| paths.pop());
    let note = at(store, &path.or(named).context(Fault::missing("No note has that name yet."))?)?;
    let (is_crabs, path, whole) = (Kind::of(&note.path).is_some(), note.path.to_string_lossy(), note.prose());
    let is_statement = Kind::ATOMIC.contains(&note.kind) && !whole.contains('\n') && whole.len() < 300;
    let (body, rest) = fitting(whole.get(from..).unwrap_or_default(), MOST_BYTES / 2, prose);
    let content = html! {
        p.crumb { a href="/memory" { "Memory" } }
        header {
            h1.statement dir="auto" { @if is_statement { (linked(&note.statement())) } @else { (note.name()) } }
            p.meta {
                (tag(if note.path.is_absolute() { "your vault".into() } else { note.kind.to_string() }))
                @if is_crabs { (standing(&note)) }
            }
        }
        div.actions {
            @if is_crabs && note.status() == Status::Proposed { (changes::verdicts(&note)) }
            a.button href=(links::to("/note/edit", &[("path", &path)])) { "Edit" }
            @if is_crabs && note.status() == Status::Active && note.kind != Kind::Journal {
                (action("/note/pin", &[("path", &path), ("pinned", &(!note.is_pinned()).to_string())], html! {
                    button #pin title="A pinned note is kept in mind in every session" {
                        @if note.is_pinned() { "Unpin" } @else { "Pin" }
                    }
                }))
            }
            a.button href=(links::in_obsidian(&store.workspace, &note.path)) { "Open in Obsidian" }
            @if is_crabs { a.button.danger href=(links::to("/forget", &[("note", &path)])) { "Forget" } }
        }
        @if !is_statement && !whole.is_empty() {
            div.card.padded { (body) }
            @if !rest.is_empty() {
                @let from = (whole.len() - rest.len()).to_string();
                p.more { a.button href=(links::to("/note", &[("path", &path), ("from", &from)])) { "Read on" } }
            }
        }
        @if is_crabs && (Kind::ATOMIC.contains(&note.kind) || note.text("quote").is_some()) {
            section { h2 { "Why crab believes this" } (grounds(store, &note)) }
        }
        @if is_crabs { (history(memory, &note)?) }
        @if note.kind == Kind::Person { (about(memory, &note)?) }
        (properties(&note))
    };
    Ok(layout::page(visit, Tab::Memory, "A note", content))
}

fn standing(note: &Note) -> Markup {
    html! {
        @match note.status() {
            Status::Active => {}
            Status::Proposed => span.tag.warn { "waits for review" },
            Status::Superseded => span.tag.warn { "no longer believed" },
            Status::Done => (tag("done")),
        }
        @if note.is_pinned() { (tag("pinned")) }
        @if note.is_marked() || note.origin() == Origin::Outside { (outside_tag()) }
        @if let Some(day) = note.dated() { span { "Since " (long_day(day)) } }
    }
}

/// The quote where it was said, between what came before and after.
fn grounds(store: &Store, note: &Note) -> Markup {
    let log = note.text("session").and_then(|id| notebook::source_of(&store.workspace, id));
    let lines = log.as_ref().map(lines).unwrap_or_default();
    let (quote, at) = (note.text("quote"), lines.iter().position(|line| Some(line.id) == note.text("message")));
    let marked = |words: &str| {
        let pattern = quote.map(|quote| Vec::from_iter(quote.split_whitespace().map(regex::escape)).join(r"\s+"));
        let found =
            pattern.and_then(|it| regex::Regex::new(&format!("(?i){it}")).ok()?.find(words).map(|it| it.range()));
        let (before, rest) = words.split_at(found.as_ref().map_or(0, |found| found.start));
        let (quoted, after) = rest.split_at(found.map_or(0, |found| found.len()));
        let near = before.split_at(before.floor_char_boundary(before.len().saturating_sub(400))).1;
        html! {
            @if near.len() < before.len() { "…" } (near) @if !quoted.is_empty() { mark { (text::clip(quoted, 500)) } }
            (text::clip(after, 120))
        }
    };
    html! {
        div.card.padded {
            @if let Some((log, at)) = log.as_ref().zip(at) {
                div.thread { @for (line, place) in lines.iter().zip(0..).take(at + 2).skip(at.saturating_sub(1)) {
                    div.line.owner[line.voice == Voice::Owner].faint[place != at] {
                        span.unseen[line.voice != Voice::Other] { (line.speaker()) " " }
                        div.words {
                            p.plain dir="auto" {
                                @if place == at { (marked(line.text)) } @else { (text::clip(line.text, 60)) }
                            }
                        }
                    }
                } }
                p.meta {
                    (tag(&log.header.conversation.channel))
                    span { (moment(&store.clock, lines[at].time)) }
                    a href=(links::message(log.id(), lines[at].id)) { "Open the conversation" }
                }
            } @else if let Some(quote) = quote {
                blockquote dir="auto" { "“" (text::clip(quote, 500)) "”" }
                @if note.text("session").is_some() { p.faint { "That message is no longer in the logs." } }
            } @else {
                p { @match note.origin() {
                    Origin::Owner => "You wrote this note yourself.",
                    Origin::Assistant => "crab wrote this note, and it quotes no words of yours.",
                    Origin::Import => "It was imported from another assistant.",
                    Origin::Outside => "It comes from someone else’s text.",
                } }
            }
        }
    }
}

fn history(memory: &Memory, note: &Note) -> Result<Markup> {
    let [later, earlier] = ["superseded_by", "supersedes"].map(|property| notebook::line_of(memory, note, property));
    let (later, earlier) = (later?, earlier?);
    let span = |it: &Note| match (it.dated().map(long_day), it.date("valid_until").map(long_day)) {
        (Some(from), Some(until)) => format!("{from} to {until}"),
        (Some(from), None) => format!("Since {from}"),
        (None, until) => until.map(|until| format!("Until {until}")).unwrap_or_default(),
    };
    let step = |relation: &str, it: &Note| {
        html! {
            li {
                span.label { (relation) }
                a href=(links::note(&it.path)) dir="auto" { (text::label(&it.statement(), 60)) }
                span.faint { (span(it)) }
            }
        }
    };
    Ok(html! {
        @if !later.is_empty() || !earlier.is_empty() {
            section {
                h2 { "How it has changed" }
                ol.timeline {
                    @for it in later.iter().take(MOST_RELATED).rev() { (step("Replaced by", it)) }
                    li aria-current="true" {
                        span.label { "This note" } span dir="auto" { (text::label(&note.statement(), 60)) }
                        span.faint { (span(note)) }
                    }
                    @for it in earlier.iter().take(MOST_RELATED) { (step("It replaced", it)) }
                }
            }
        }
    })
}

fn about(memory: &Memory, person: &Note) -> Result<Markup> {
    let kinds = Kind::ATOMIC.map(|kind| kind.to_string()).into();
    let found = memory
        .index
        .browse(&Query { person: Some(person.name()), kinds, limit: MOST_RELATED, ..Query::default() }, 0)?;
    Ok(html! {
        @if found.total > 0 {
            section {
                h2 { "What crab knows about " bdi { (person.name()) } }
                (hits::list(&memory.store, &found.hits))
                @if found.total > found.hits.len() {
                    p.more {
                        a href=(links::to("/memory", &[("person", &person.name())])) { "All " (found.total) " notes" }
                    }
                }
            }
        }
    })
}

fn properties(note: &Note) -> Markup {
    let names = note.property_names().filter(|name| note.path.is_absolute() || !text::is_among(name, TOLD_ELSEWHERE));
    let values = names.filter_map(|name| Some((name, note.property(name)?.values().join(", "))));
    html! {
        section {
            h2 { "Details" }
            dl.facts {
                @for (name, value) in values.filter(|(_, value)| !value.is_empty()).take(MOST_RELATED * 2) {
                    dt { (text::capitalised(&text::label(name, 10).replace('_', " "))) }
                    dd dir="auto" { (linked(&text::clip(&value, 80))) }
                }
                dt { "File" } dd { (note.path.display()) }
            }
            @for problem in note.problems().iter().filter(|_| note.path.is_relative()).take(5) {
                p.banner { (text::clip(problem, 80)) }
            }
        }
    }
}

#[derive(Deserialize)]
pub struct Pinning {
    path: PathBuf,
    pinned: bool,
}

pub async fn pin(visit: &Visit, Pinning { path, pinned }: Pinning) -> Result<Done> {
    visit.amend(Amend::Note(path, NoteEdit::Pin(pinned))).await
}
