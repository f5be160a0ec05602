//! Notes that wait for the owner, and what follows once one is accepted, here or in Obsidian.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use crab_store::memory::{Note, Property, Status, title};
use crab_store::text;
use crab_store::workspace::{StateLog, Workspace};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::supersede::{ensure_editable, is_editable, retire};
use super::{Edit, Notebook, Op};

/// A line of `state/review`, which saves reading every note to find one that was accepted by hand.
#[derive(Serialize, Deserialize)]
struct Pending {
    id: String,
    waiting: bool,
}

/// Oldest first.
pub fn proposed(workspace: &Workspace) -> Vec<Note> {
    let notes = Note::all(workspace);
    let mut notes: Vec<Note> = notes.filter(|note| note.status() == Status::Proposed && !note.is_forgotten).collect();
    notes.sort_by_cached_key(|note| (note.dated(), note.name()));
    notes
}

/// What it says, where it is from, and what accepting it would do.
pub fn proposal_line(note: &Note) -> String {
    let mut line = format!("{} ({}, origin {})", text::one_line(&note.statement()), note.kind, note.origin());
    let linked = |name: &str| Some(note.links(name).join("” and “")).filter(|names| !names.is_empty());
    line.extend(linked("changes").map(|file| format!(" To be added to {file}.md.")));
    line.extend(note.text("instead_of").map(|old| format!(" In place of “{old}”.")));
    line.extend(linked("supersedes").map(|names| format!(" Replaces “{names}”.")));
    line.extend(note.text("reason").map(|reason| format!(" Reason: {reason}")));
    line
}

fn pending(workspace: &Workspace) -> StateLog<Pending> {
    StateLog::new(workspace, "review")
}

pub(super) fn await_review(notebook: &Notebook<'_>, id: &str) -> Result<()> {
    pending(notebook.workspace).append(notebook.clock.now(), Pending { id: id.into(), waiting: true })
}

/// Accepts or rejects the proposed note with this title or id. Either can be undone.
pub fn review(notebook: &Notebook<'_>, name: &str, accept: bool) -> Result<String> {
    let mut notes = notebook.memory.index.notes_named(name)?;
    notes.retain(|note| note.status() == Status::Proposed && !note.is_forgotten);
    ensure!(notes.len() == 1, "“{name}” is not one note that waits for review");
    review_note(notebook, &notes[0], accept)
}

pub fn review_note(notebook: &Notebook<'_>, note: &Note, accept: bool) -> Result<String> {
    ensure!(note.status() == Status::Proposed, "“{}” no longer waits for review", note.name());
    if accept {
        ensure_editable(note)?;
        return accept_note(notebook, note);
    }
    let text = text::read(&notebook.workspace.path(&note.path))?;
    notebook.commit_new(format!("Rejected: {}", note.name()), vec![Op::on(note, Edit::Remove { text })])
}

fn accept_note(notebook: &Notebook<'_>, note: &Note) -> Result<String> {
    let identity = note.links("changes").into_iter().find(|file| ["SOUL", "USER"].contains(file));
    let mut ops = Vec::new();
    if let Some(file) = identity.map(|file| format!("{file}.md")) {
        let now = notebook.workspace.read(&file)?.unwrap_or_default();
        let old = note.text("instead_of").and_then(|old| now.lines().find(|line| line.trim() == old));
        ops.push(Op::lines(file, old.map(String::from), Some(note.statement())));
    }
    // Once it stands in SOUL.md or USER.md, the note has done its work.
    ops.extend(Op::set(note, "status", Property::text(if identity.is_some() { Status::Done } else { Status::Active })));
    for name in note.links("supersedes") {
        let olds = notebook.memory.index.notes_named(title::link_target(name))?;
        let olds =
            olds.iter().filter(|old| old.status() == Status::Active && old.path != note.path && is_editable(old));
        let today = notebook.clock.today();
        ops.extend(olds.flat_map(|old| retire(old, &note.name(), note.dated().unwrap_or(today), today)));
    }
    notebook.commit_new(format!("Accepted: {}", note.name()), ops)
}

/// Follows up on the notes that the owner has accepted by hand.
pub(super) fn follow_acceptances(notebook: &Notebook<'_>) -> Result<()> {
    let records = pending(notebook.workspace).since(Timestamp::MIN)?.into_iter();
    let mut latest = BTreeMap::new();
    latest.extend(records.map(|record| (record.value.id, record.value.waiting)));
    for (id, _) in latest.into_iter().filter(|(_, is_waiting)| *is_waiting) {
        let note = notebook.memory.index.notes_named(&id)?.pop();
        match &note {
            Some(note) if note.status() == Status::Proposed && !note.is_forgotten => continue,
            Some(note) if note.status() == Status::Active => drop(accept_note(notebook, note)?),
            _ => {}
        }
        pending(notebook.workspace).append(notebook.clock.now(), Pending { id, waiting: false })?;
    }
    Ok(())
}
