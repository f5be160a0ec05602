//! What crab has changed in memory, and what waits for the owner's word.

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::Result;
use crab_store::memory::Note;
use crab_store::text;
use maud::{Markup, html};
use serde::Deserialize;

use super::layout::{self, Tab};
use super::parts::{action, empty, moment, paging, tag};
use super::reply::{Done, Visit};
use super::{hits, links};
use crate::api::{Amend, NoteEdit, Undo};
use crate::notebook::{self, Change};

const SHOWN: usize = 30;

#[derive(Deserialize)]
pub struct Stretch {
    #[serde(default)]
    skip: usize,
}

pub(super) fn verdicts(note: &Note) -> Markup {
    action(
        "/review",
        &[("path", &note.path.to_string_lossy())],
        html! {
            button.primary name="accept" value="true" { "Accept" } " " button name="accept" value="false" { "Reject" }
        },
    )
}

pub async fn waiting(visit: &Visit, Stretch { skip }: Stretch) -> Result<Markup> {
    let paths = visit.memory().await?.index.proposed()?;
    let stretch = paths.iter().rev().skip(skip).take(SHOWN);
    let notes = stretch.clone().filter_map(|path| notebook::note_at(&visit.store().workspace, path).ok());
    let content = html! {
        p.crumb { a href="/memory" { "Memory" } }
        h1 { "Review" }
        @if paths.is_empty() {
            (empty(
                "Nothing waits for you",
                "A note waits here when it comes from someone else’s text, or when crab is unsure of it.",
            ))
        } @else {
            p.faint { "crab does not recall these until you accept them." }
            ul.rows.card { @for note in notes {
                li.split {
                    div.row {
                        a.lead href=(links::note(&note.path)) dir="auto" {
                            (text::clip(&notebook::proposal_line(&note), 300))
                        }
                        span.meta { (hits::quote(&note)) }
                    }
                    (verdicts(&note))
                }
            } }
        }
        (paging(skip, stretch.len(), paths.len(), SHOWN, |skip| links::to("/review", &[("skip", skip)])))
    };
    Ok(layout::page(visit, Tab::Memory, "Review", content))
}

#[derive(Deserialize)]
pub struct Verdict {
    path: PathBuf,
    accept: bool,
}

pub async fn review(visit: &Visit, Verdict { path, accept }: Verdict) -> Result<Done> {
    let done = visit.amend(Amend::Note(path, NoteEdit::Review { accept })).await?;
    Ok(Done { go: (!accept).then(|| "/review".into()), ..done })
}

pub async fn latest(visit: &Visit, Stretch { skip }: Stretch) -> Result<Markup> {
    let store = visit.store();
    let latest = notebook::changes(&store.workspace).latest(skip.saturating_add(SHOWN + 1))?;
    let undone: HashSet<&String> = latest.iter().filter_map(|record| record.value.takes_back()).collect();
    let note_of = |change: &Change| change.ops.iter().find_map(|op| notebook::note_at(&store.workspace, &op.path).ok());
    let content = html! {
        p.crumb { a href="/memory" { "Memory" } }
        h1 { "Changes" }
        @if latest.is_empty() {
            (empty(
                "Nothing has changed yet",
                "Whatever crab adds to memory or changes there is listed here, and you can take it back.",
            ))
        } @else {
            ul.rows.card { @for record in latest.iter().skip(skip).take(SHOWN) {
                @let (change, summary) = (&record.value, text::label(&record.value.summary, 70));
                li.split {
                    div.row {
                        @if let Some(note) = note_of(change) {
                            a.lead href=(links::note(&note.path)) dir="auto" { (summary) }
                        }
                        @else { span.lead dir="auto" { (summary) } }
                        span.meta {
                            span { (moment(&store.clock, record.time)) }
                            @if undone.contains(&change.id) { (tag("undone")) }
                            @if let Some(session) = &change.session {
                                a href=(links::session(session)) { "Its session" }
                            }
                        }
                    }
                    @if change.undoes.is_none() && !undone.contains(&change.id) {
                        (action("/undo", &[("id", &change.id)], html! {
                            button aria-label={ "Undo: " (summary) } { "Undo" }
                        }))
                    }
                }
            } }
        }
        @if latest.len() > skip.saturating_add(SHOWN) {
            p.more {
                a.button href=(links::to("/changes", &[("skip", &(skip + SHOWN).to_string())])) { "Earlier changes" }
            }
        }
    };
    Ok(layout::page(visit, Tab::Memory, "Changes", content))
}

#[derive(Deserialize)]
pub struct Undoing {
    id: String,
}

pub async fn undo(visit: &Visit, Undoing { id }: Undoing) -> Result<Done> {
    visit.ask(Undo(Some(id))).await.map(Done::from)
}
