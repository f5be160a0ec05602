//! A command may write anywhere in `files/`, so the cache holds a mirror of that folder from before it ran.
//! What differs afterwards moves from the mirror to `state/kept`.

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use crab_store::config::Home;
use crab_store::workspace::files::{self, Stamp};
use crab_store::{Store, text};
use serde::{Deserialize, Serialize};

use super::kept::{is_same, kept, prune};
use super::{Change, Edit, Memory, Op, changes};

#[derive(Default, Serialize, Deserialize)]
struct Mirror {
    files: Vec<Mirrored>,
}

#[derive(Serialize, Deserialize)]
struct Mirrored {
    path: PathBuf,
    stamp: Stamp,
    copy: String,
}

fn mirror_folder(home: &Home) -> PathBuf {
    home.cache().join("files")
}

/// Holds the id of the session whose command has run, or is running, since the mirror was last compared.
fn running_mark(home: &Home) -> PathBuf {
    mirror_folder(home).join("running")
}

/// Whether a command has ended, or was cut short, and what it did is yet to be recorded.
pub(super) fn has_unrecorded(memory: &Memory) -> bool {
    Arc::strong_count(&memory.commands) == 1 && running_mark(&memory.store.home).exists()
}

/// Drops the mirror, which holds the files as they were, unless a command that is running needs it.
pub fn forget_mirror(home: &Home) -> Result<()> {
    let folder = mirror_folder(home);
    if folder.exists() && !running_mark(home).exists() {
        std::fs::remove_dir_all(&folder).with_context(|| files::cannot_write(&folder))?;
    }
    Ok(())
}

/// What forgetting changed is not a running command's work, so no copy of it is kept.
pub(super) fn renew(store: &Store) -> Result<()> {
    if running_mark(&store.home).exists() { compare(store, false).map(drop) } else { forget_mirror(&store.home) }
}

/// Holding the returned guard says that a command is running.
pub(super) fn watch(memory: &Memory, session: &str) -> Result<Arc<()>> {
    let mark = running_mark(&memory.store.home);
    compare(&memory.store, mark.exists())
        .context("the command was not run, since `files/` could not be copied first")?;
    files::create(&mark, session)?;
    Ok(memory.commands.clone())
}

pub(super) fn record(memory: &Memory) -> Result<Option<String>> {
    let receipt = compare(&memory.store, true)?;
    if has_unrecorded(memory) {
        files::remove(&running_mark(&memory.store.home))?;
    }
    Ok(receipt)
}

/// Brings the mirror up to date. With `is_commands_work`, what it held of files that differ is kept, as a change.
fn compare(store: &Store, is_commands_work: bool) -> Result<Option<String>> {
    let (workspace, folder) = (&store.workspace, mirror_folder(&store.home));
    workspace.ensure_present()?;
    let list = folder.join("list.json");
    let stored = files::read(&list)?;
    let old: Mirror = stored.as_ref().and_then(|bytes| serde_json::from_slice(bytes).ok()).unwrap_or_default();
    let there = old.files.into_iter().filter(|file| folder.join(&file.copy).exists());
    let mut old: BTreeMap<PathBuf, Mirrored> = there.map(|file| (file.path.clone(), file)).collect();
    let (mut new, mut differing) = (Mirror::default(), Vec::new());
    for entry in walkdir::WalkDir::new(workspace.path("files")).into_iter().flatten() {
        let path = entry.path().strip_prefix(workspace.root())?.to_owned();
        // A name that is not text cannot be logged.
        let Some(file) = entry.path().symlink_metadata().ok().filter(|it| it.is_file() && path.to_str().is_some())
        else {
            continue;
        };
        let stamp = Stamp::from(file);
        match old.remove(&path) {
            Some(was) if was.stamp == stamp || is_same(&folder.join(&was.copy), entry.path()) => {
                new.files.push(Mirrored { stamp, ..was })
            }
            was => {
                let copy = text::random_id(12);
                files::copy(entry.path(), &folder.join(&copy))?;
                differing.extend(was.map(|was| (was, Some(copy.clone()))));
                new.files.push(Mirrored { path, stamp, copy });
            }
        }
    }
    differing.extend(old.into_values().map(|was| (was, None)));
    let receipt = (is_commands_work && !differing.is_empty()).then(|| keep_all(store, differing)).transpose()?;
    let bytes = serde_json::to_vec(&new)?;
    if stored.as_ref() != Some(&bytes) {
        files::replace(&list, stored.as_deref(), &bytes)?;
        let copies = new.files.iter().map(|file| folder.join(&file.copy));
        let wanted: HashSet<PathBuf> = copies.chain([list, running_mark(&store.home)]).collect();
        let found = std::fs::read_dir(&folder)?.flatten().map(|entry| entry.path());
        found.filter(|path| !wanted.contains(path)).for_each(|path| drop(std::fs::remove_file(path)));
    }
    Ok(receipt)
}

fn keep_all(store: &Store, differing: Vec<(Mirrored, Option<String>)>) -> Result<String> {
    let (workspace, folder) = (&store.workspace, mirror_folder(&store.home));
    let deleted = differing.iter().filter(|(_, now)| now.is_none()).count();
    let parts =
        [("changed", differing.len() - deleted), ("deleted", deleted)].into_iter().filter(|(_, count)| *count > 0);
    let parts: Vec<String> = parts.map(|(verb, count)| format!("{verb} {}", text::count(count, "file"))).collect();
    let summary = format!("A command {} in files/", parts.join(" and "));
    // Named after a copy, so that a crash before the mirror is brought up to date does not log it twice.
    let (id, mut ops) = (format!("c{}", differing[0].0.copy), Vec::new());
    for (was, after) in differing {
        for name in [&was.copy].into_iter().chain(&after).filter(|name| !kept(workspace, name).exists()) {
            files::copy(&folder.join(name), &kept(workspace, name))?;
        }
        ops.push(Op::at(was.path, Edit::File { before: Some(was.copy), after }));
    }
    let (log, now) = (changes(workspace), store.clock.now());
    if log.lately(now)?.iter().all(|logged| logged.value.id != id) {
        let session = workspace.read(running_mark(&store.home))?;
        log.append(now, Change { run: id.clone(), id, session, summary: summary.clone(), undoes: None, ops })?;
    }
    prune(workspace);
    Ok(format!("{summary}. /undo takes that back."))
}
