//! Notes that wait for the owner, and what follows once one is accepted, here or in Obsidian.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::save::retire;
use super::{Edit, Notebook, Op, new_change_id};
use crab_store::memory::erasure::Sweep;
use crab_store::memory::{Note, Property, Status, title, tombstone};
use crab_store::text;
use crab_store::workspace::{StateLog, Workspace, files};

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

impl Notebook<'_> {
    fn pending(&self) -> StateLog<Pending> {
        StateLog::new(&self.store.workspace, "review")
    }

    pub(super) fn await_review(&self, id: &str) -> Result<()> {
        self.pending().append(self.store.clock.now(), Pending { id: id.into(), waiting: true })
    }

    /// Accepts or rejects the proposed note with this title or id. Either can be undone.
    pub fn review(&self, name: &str, accept: bool) -> Result<String> {
        let mut notes = self.memory.index.notes_named(name)?;
        notes.retain(|note| note.status() == Status::Proposed && !note.is_forgotten);
        ensure!(notes.len() == 1, "“{name}” is not one note that waits for review");
        let note = &notes[0];
        let (verb, ops) = match accept {
            true => ("Accepted", self.acceptance(note)?),
            false => (
                "Rejected",
                vec![Op::on(note, Edit::Remove { text: text::read(&self.store.workspace.path(&note.path))? })],
            ),
        };
        let receipt = format!("{verb}: {}", note.name());
        self.commit(&new_change_id(), receipt.clone(), ops)?;
        Ok(receipt)
    }

    fn acceptance(&self, note: &Note) -> Result<Vec<Op>> {
        let identity = note.links("changes").into_iter().find(|file| ["SOUL", "USER"].contains(file));
        let mut ops = Vec::new();
        if let Some(file) = identity.map(|file| format!("{file}.md")) {
            let now = self.store.workspace.read(&file)?.unwrap_or_default();
            let old = note.text("instead_of").and_then(|old| now.lines().find(|line| line.trim() == old));
            ops.push(Op::lines(file, old.map(String::from), Some(note.statement())));
        }
        // Once it stands in SOUL.md or USER.md, the note has done its work.
        ops.extend(Op::set(
            note,
            "status",
            Property::text(if identity.is_some() { Status::Done } else { Status::Active }),
        ));
        for name in note.links("supersedes") {
            let olds = self.memory.index.notes_named(title::link_target(name))?;
            let olds = olds
                .iter()
                .filter(|old| old.status() == Status::Active && old.path != note.path && old.problems().is_empty());
            let today = self.store.clock.today();
            ops.extend(olds.flat_map(|old| retire(old, &note.name(), note.dated().unwrap_or(today), today)));
        }
        Ok(ops)
    }

    /// Follows up on what happened meanwhile: notes accepted by hand, notes whose last day has passed, and whatever
    /// was forgotten and a sync brought back.
    pub fn settle(&self) -> Result<()> {
        self.keep_forgotten()?;
        let index = &self.memory.index;
        let mut waiting = BTreeSet::new();
        for Pending { id, waiting: is_waiting } in
            self.pending().since(Timestamp::MIN)?.into_iter().map(|record| record.value)
        {
            if is_waiting {
                waiting.insert(id)
            } else {
                waiting.remove(&id)
            };
        }
        for id in waiting {
            let note = index.notes_named(&id)?.pop();
            match &note {
                Some(note) if note.status() == Status::Proposed && !note.is_forgotten => continue,
                Some(note) if note.status() == Status::Active => {
                    self.commit(&new_change_id(), format!("Accepted: {}", note.name()), self.acceptance(note)?)?
                }
                _ => {}
            }
            self.pending().append(self.store.clock.now(), Pending { id, waiting: false })?;
        }
        self.retire_expired()
    }

    /// Carries out every erasure on the files that still, or again, hold what it took out.
    pub fn keep_forgotten(&self) -> Result<()> {
        let (super::Memory { index, on_reindex, .. }, crab_store::Store { workspace, home, .. }) =
            (self.memory, self.store);
        let sweep = Sweep::run(workspace, &home.cache())?;
        let mut has_purged = sweep.has_erased;
        for id in tombstone::ids(workspace) {
            for stale in index.notes_named(&id)?.iter().filter(|note| note.is_forgotten) {
                files::remove(&workspace.path(&stale.path))?;
                has_purged = true;
            }
        }
        if has_purged {
            crab_model::builtin::forget(home)?;
            super::forget_mirror(self.store)?;
            index.rebuild(&**on_reindex)?;
        }
        sweep.finish();
        Ok(())
    }
}
