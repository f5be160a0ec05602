//! Changes that are logged and not yet made. Each has an empty file in `state/making` meanwhile.

use std::path::PathBuf;

use anyhow::Result;

use super::{Change, Edit, Notebook, Op, changes};
use crate::notebook::Memory;
use crab_recall::note_key;
use crab_store::memory::{Kind, Note, title};
use crab_store::workspace::Workspace;
use crab_store::workspace::{Record, files, is_litter, stem};

const FOLDER: &str = "state/making";

/// A file's home, the id of its change, and its path.
fn marks(workspace: &Workspace) -> Vec<(String, String, PathBuf)> {
    let entries = std::fs::read_dir(workspace.path(FOLDER)).into_iter().flatten().flatten();
    let marks = entries.filter_map(|entry| {
        let name = entry.file_name().into_string().ok().filter(|name| !is_litter(name))?;
        let (home, id) = name.split_once('.')?;
        Some((home.into(), String::from_utf8(hex::decode(id).ok()?).ok()?, entry.path()))
    });
    marks.collect()
}

fn mark_of(workspace: &Workspace, change: &Change) -> PathBuf {
    workspace.path(format!("{FOLDER}/{}.{}", workspace.home_id(), hex::encode(&change.id)))
}

pub fn has_unfinished(memory: &Memory) -> bool {
    !marks(&memory.store.workspace).is_empty() || super::kept::has_unrecorded(memory)
}

pub fn unfinished(workspace: &Workspace) -> Result<Vec<Change>> {
    let logged = marks(workspace).into_iter().map(|(_, id, _)| changes(workspace).last(|change| change.id == id));
    Ok(logged.collect::<Result<Vec<_>>>()?.into_iter().flatten().map(|record| record.value).collect())
}

impl Notebook<'_> {
    pub(super) fn mark_unfinished(&self, change: &Change) -> Result<()> {
        if change.ops.iter().any(|op| !matches!(op.edit, Edit::Import { .. } | Edit::Discard { .. })) {
            self.store.workspace.ensure_present()?;
            files::create(&mark_of(&self.store.workspace, change), "")?;
        }
        Ok(())
    }

    /// A mark that outlives its change does no harm, so its removal is not waited for.
    pub(super) fn mark_finished(&self, change: &Change) {
        let _ = std::fs::remove_file(mark_of(&self.store.workspace, change));
    }

    /// One that still cannot be made holds up nothing else. `crab status` names it, and it is tried again.
    pub(super) fn finish_changes(&self) {
        for (home, id, mark) in marks(&self.store.workspace) {
            match changes(&self.store.workspace)
                .last(|change| change.id == id)
                .and_then(|it| it.map(|it| self.finish(it)).transpose())
            {
                // Another home may be about to log it.
                Ok(None) if home != self.store.workspace.home_id() => {}
                Ok(_) => drop(std::fs::remove_file(mark)),
                Err(error) => tracing::warn!("a change to memory is recorded and not yet made: {}", error.root_cause()),
            }
        }
    }

    fn finish(&self, Record { time, value: mut change }: Record<Change>) -> Result<()> {
        let all = changes(&self.store.workspace).lately(time)?.into_iter().map(|record| record.value);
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
        let (workspace, Op { path, key: Some(key), edit: Edit::Create { .. } }) = (&self.store.workspace, op) else {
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
