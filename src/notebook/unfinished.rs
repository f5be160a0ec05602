//! Changes that are logged and not yet made. Each has an empty file in `state/making` meanwhile.

use std::path::PathBuf;

use anyhow::Result;
use crab_store::workspace::{Workspace, files, is_litter};

use super::{Change, Edit, Memory, changes, mirror};

const FOLDER: &str = "state/making";

/// A file's home, the id of its change, and its path.
pub(super) fn marks(workspace: &Workspace) -> Vec<(String, String, PathBuf)> {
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
    !marks(&memory.store.workspace).is_empty() || mirror::has_unrecorded(memory)
}

pub fn unfinished(workspace: &Workspace) -> Result<Vec<Change>> {
    let logged = marks(workspace).into_iter().map(|(_, id, _)| changes(workspace).last(|change| change.id == id));
    Ok(logged.collect::<Result<Vec<_>>>()?.into_iter().flatten().map(|record| record.value).collect())
}

pub(super) fn mark_unfinished(workspace: &Workspace, change: &Change) -> Result<()> {
    if change.ops.iter().any(|op| !matches!(op.edit, Edit::Event { .. } | Edit::Import { .. } | Edit::Discard { .. })) {
        workspace.ensure_present()?;
        files::create(&mark_of(workspace, change), "")?;
    }
    Ok(())
}

/// A mark that outlives its change does no harm, so its removal is not waited for.
pub(super) fn mark_finished(workspace: &Workspace, change: &Change) {
    let _ = std::fs::remove_file(mark_of(workspace, change));
}
