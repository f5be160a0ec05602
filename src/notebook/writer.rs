//! The lock on memory, and the steps of every change: log it, make it, and finish it after a crash.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use crab_recall::note_key;
use crab_store::Store;
use crab_store::clock::Clock;
use crab_store::memory::{Kind, Note, title};
use crab_store::workspace::{Record, Workspace, stem};

use super::unfinished::{mark_finished, mark_unfinished, marks};
use super::{Change, Edit, Memory, NoteRef, Op, changes, mirror, neighbours, new_change_id};

/// Memory, held for one writer at a time.
pub struct Notebook<'a> {
    pub memory: &'a Memory,
    pub(super) workspace: &'a Workspace,
    pub(super) clock: &'a Clock,
    /// Changes that `undo` takes back together share this.
    pub(super) run: Option<String>,
    session: Option<String>,
    _among_homes: Option<std::fs::File>,
    _turn: tokio::sync::MutexGuard<'a, ()>,
}

impl<'a> Notebook<'a> {
    /// First finishes what a crash or a failed write left undone.
    pub async fn open(memory: &'a Memory) -> Result<Self> {
        let Store { workspace, clock, .. } = &*memory.store;
        let turn = memory.notebook.lock().await;
        let among_homes = neighbours::take_turn(workspace).await;
        neighbours::catch_up(memory);
        memory.current_index().await?;
        let notebook =
            Self { memory, workspace, clock, run: None, session: None, _among_homes: among_homes, _turn: turn };
        notebook.finish_changes();
        if let Some(Err(error)) = mirror::has_unrecorded(memory).then(|| notebook.record_files()) {
            tracing::warn!("what a command changed is not yet recorded: {}", error.root_cause());
        }
        Ok(notebook)
    }

    /// Its changes are made on behalf of this session.
    pub fn for_session(self, session: &str) -> Self {
        Self { session: Some(session.into()), ..self }
    }

    pub fn in_run(self, run: &str) -> Self {
        Self { run: Some(run.into()), ..self }
    }

    /// Logs a change and makes it. One with nothing to do is not logged.
    pub(super) fn commit(&self, id: &str, summary: String, ops: Vec<Op>) -> Result<()> {
        self.commit_change(Change::new(id, summary, ops))
    }

    pub(super) fn commit_change(&self, change: Change) -> Result<()> {
        if change.ops.is_empty() && change.undoes.is_none() {
            return Ok(());
        }
        self.make(&self.log(change)?).context("the change is recorded, and will be finished as soon as it can be")
    }

    pub(super) fn log(&self, mut change: Change) -> Result<Change> {
        change.run = self.run.clone().unwrap_or_else(|| change.id.clone());
        change.session = self.session.clone();
        mark_unfinished(self.workspace, &change)?;
        changes(self.workspace).append(self.clock.now(), change.clone())?;
        Ok(change)
    }

    pub(super) fn make(&self, change: &Change) -> Result<()> {
        self.edit_files(change)?;
        self.memory.index.refresh(&|_, _| ())
    }

    pub(super) fn edit_files(&self, change: &Change) -> Result<()> {
        for op in &change.ops {
            let path = self.locate(op)?;
            // A write that fails may have happened all the same.
            let made = op.edit.make(self.workspace, &path);
            self.memory.index.touch(&path);
            made?;
        }
        mark_finished(self.workspace, change);
        Ok(())
    }

    /// Where an op's file is now. The owner may have renamed it.
    pub(super) fn locate(&self, op: &Op) -> Result<PathBuf> {
        let note = op.key.as_ref().map(|key| self.memory.resolve(&NoteRef { key: key.clone(), path: op.path.clone() }));
        Ok(note.transpose()?.flatten().map_or_else(|| op.path.clone(), |note| note.path))
    }

    /// Commits a change under a new id. Returns `summary`, as its receipt.
    pub(super) fn commit_new(&self, summary: String, ops: Vec<Op>) -> Result<String> {
        self.commit(&new_change_id(), summary.clone(), ops).map(|()| summary)
    }

    /// Makes one edit that needs no planning. Returns `summary`.
    pub fn apply(&self, summary: String, op: Op) -> Result<String> {
        let fits = op.edit.fits(self.workspace.read(&op.path)?.as_deref());
        ensure!(fits, "nothing was changed: {} has that already, or lacks the line", op.path.display());
        self.commit_new(summary, vec![op])
    }

    /// Makes ready for a command. What it changes is recorded once the returned guard, and all others, are dropped.
    pub fn watch_files(&self) -> Result<Arc<()>> {
        mirror::watch(self.memory, self.session.as_deref().unwrap_or_default())
    }

    /// Records what commands have changed or deleted. Returns the receipt, if they did.
    pub fn record_files(&self) -> Result<Option<String>> {
        mirror::record(self.memory)
    }

    /// One that still cannot be made holds up nothing else. `crab status` names it, and it is tried again.
    fn finish_changes(&self) {
        for (home, id, mark) in marks(self.workspace) {
            let logged = changes(self.workspace).last(|change| change.id == id);
            match logged.and_then(|it| it.map(|it| self.finish(it)).transpose()) {
                // Another home may be about to log it.
                Ok(None) if home != self.workspace.home_id() => {}
                Ok(_) => drop(std::fs::remove_file(mark)),
                Err(error) => tracing::warn!("a change to memory is recorded and not yet made: {}", error.root_cause()),
            }
        }
    }

    fn finish(&self, Record { time, value: mut change }: Record<Change>) -> Result<()> {
        let all = changes(self.workspace).lately(time)?.into_iter().map(|record| record.value);
        let later: Vec<Change> = all.skip_while(|logged| logged.id != change.id).skip(1).collect();
        if later.iter().any(|later| later.undoes.as_ref() == Some(&change.id)) {
            return Ok(());
        }
        let is_removed = |op: &Op| {
            later.iter().flat_map(|it| &it.ops).any(|it| matches!(it.edit, Edit::Remove { .. }) && it.path == op.path)
        };
        change.ops.retain(|op| !is_removed(op));
        for op in &mut change.ops {
            self.step_aside(op)?;
        }
        self.make(&change)
    }

    /// Gives a new note another name if some other file has taken its own meanwhile.
    fn step_aside(&self, op: &mut Op) -> Result<()> {
        let (workspace, Op { path, key: Some(key), edit: Edit::Create { .. } }) = (self.workspace, op) else {
            return Ok(());
        };
        // The index may not know yet of a note that another home has just made.
        let is_taken = Note::read(workspace, path).is_ok_and(|note| note_key(&note) != *key);
        if is_taken && self.memory.index.notes_named(key)?.is_empty() && Kind::of(path).is_some() {
            let name = stem(path);
            let mut paths = title::numbered(&name).map(|name| path.with_file_name(format!("{name}.md")));
            *path = paths.find(|path| !workspace.path(path).exists()).unwrap_or_default();
        }
        Ok(())
    }
}
