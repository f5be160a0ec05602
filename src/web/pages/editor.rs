//! Editing the text of a note.

use std::path::PathBuf;

use anyhow::Result;
use crab_store::text;
use maud::{Markup, html};
use serde::Deserialize;

use super::layout::{self, Tab};
use super::parts::{MOST_BYTES, empty, hidden};
use super::reply::{Done, Visit};
use super::{links, note};
use crate::api::{Amend, NoteEdit};
use crate::notebook::version_of;

#[derive(Deserialize)]
pub struct Wanted {
    path: PathBuf,
}

pub async fn page(visit: &Visit, Wanted { path }: Wanted) -> Result<Markup> {
    let workspace = &visit.store().workspace;
    // The version is read before the text, so that a save in between makes the edit give way.
    let version = || text::read(&workspace.path(&path)).map(|saved| version_of(&saved));
    note::at(visit.store(), &path)?;
    let (version, note) = (version()?, note::at(visit.store(), &path)?);
    let field = html! {
        textarea #body name="text" rows="10" dir="auto" aria-label="The note’s text" autofocus { (note.body) }
    };
    let content = html! {
        p.crumb { a href=(links::note(&path)) { "Back to the note" } }
        h1.statement dir="auto" { (note.name()) }
        @if field.0.len() > MOST_BYTES {
            (empty(
                "This note is too long to edit here",
                "Open it in Obsidian or any editor. crab reads your change at once.",
            ))
        } @else {
            form.editor method="post" action="/note/edit" data-keeps=(version) {
                (hidden(&[("path", &path.to_string_lossy()), ("version", &version)]))
                (field)
                div.actions { button.primary { "Save" } a.button href=(links::note(&path)) data-discards { "Cancel" } }
            }
        }
    };
    Ok(layout::page(visit, Tab::Memory, "Editing a note", content))
}

#[derive(Deserialize)]
pub struct Edited {
    path: PathBuf,
    version: String,
    #[serde(default)]
    text: String,
}

pub async fn save(visit: &Visit, Edited { path, version, text }: Edited) -> Result<Done> {
    let amended = visit.ask(Amend::Note(path.clone(), NoteEdit::Body { version, text })).await?;
    let go = Some(links::note(amended.path.as_ref().unwrap_or(&path)));
    Ok(Done { go, ..amended.into() })
}
