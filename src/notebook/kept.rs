//! Copies of the files that tools change or delete, so that `undo` can bring them back.
//!
//! A command may write anywhere in `files/`, so the cache holds a mirror of that folder from before it ran.
//! What differs afterwards moves from the mirror to `state/kept`.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::{Change, Edit, Notebook, Op, new_change_id};
use crate::notebook::Memory;
use crab_store::Store;
use crab_store::memory::erasure::KEPT_FOLDER;
use crab_store::text;
use crab_store::workspace::Workspace;
use crab_store::workspace::files::{self, Stamp};

/// Copies are dropped, oldest first, only while they are both this old and this large in all.
const KEPT_FOR: Duration = Duration::from_hours(30 * 24);
const KEPT_BYTES: u64 = 1 << 30;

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

fn mirror_folder(store: &Store) -> PathBuf {
    store.home.cache().join("files")
}

/// Holds the id of the session whose command has run, or is running, since the mirror was last compared.
fn running_mark(store: &Store) -> PathBuf {
    mirror_folder(store).join("running")
}

/// Whether a command has ended, or was cut short, and what it did is yet to be recorded.
pub(super) fn has_unrecorded(memory: &Memory) -> bool {
    Arc::strong_count(&memory.commands) == 1 && running_mark(&memory.store).exists()
}

/// Drops the mirror, which holds the files as they were, unless a command that is running needs it.
pub fn forget_mirror(store: &Store) -> Result<()> {
    let folder = mirror_folder(store);
    if folder.exists() && !running_mark(store).exists() {
        std::fs::remove_dir_all(&folder).with_context(|| files::cannot_write(&folder))
    } else {
        Ok(())
    }
}

fn kept(workspace: &Workspace, name: &str) -> PathBuf {
    workspace.path(KEPT_FOLDER).join(name)
}

fn is_same(one: &Path, other: &Path) -> bool {
    let compare = || {
        let [one, other] = [one, other].map(|path| std::fs::File::open(path).map(BufReader::new));
        let (mut one, mut other) = (one?, other?);
        loop {
            let (ours, theirs) = (one.fill_buf()?, other.fill_buf()?);
            let length = ours.len().min(theirs.len());
            if length == 0 || ours[..length] != theirs[..length] {
                return std::io::Result::Ok(ours.is_empty() && theirs.is_empty());
            }
            one.consume(length);
            other.consume(length);
        }
    };
    compare().unwrap_or(false)
}

/// Whether the file at `path` is the kept copy `before`, or missing where there is none, and `after` is still kept.
pub(super) fn fits(workspace: &Workspace, path: &Path, before: Option<&str>, after: Option<&str>) -> bool {
    let is_free = || !path.is_symlink() && !path.exists() && !path.ancestors().any(Path::is_file);
    before.map_or_else(is_free, |name| is_same(&kept(workspace, name), path))
        && after.is_none_or(|name| kept(workspace, name).exists())
}

pub(super) fn make(workspace: &Workspace, path: &Path, before: Option<&str>, after: Option<&str>) -> Result<()> {
    match after {
        _ if !fits(workspace, path, before, after) => Ok(()),
        Some(name) => files::copy(&kept(workspace, name), path),
        None => files::remove(path),
    }
}

impl Notebook<'_> {
    /// Writes a file for a tool. `edit` gets a copy of it, if it exists. Returns the receipt if that replaced any.
    pub fn rewrite(&self, path: &Path, edit: impl FnOnce(Option<&Path>) -> Result<String>) -> Result<Option<String>> {
        let workspace = &self.store.workspace;
        if !path.exists() {
            ensure!(files::create(path, edit(None)?)?, "{} was made by someone else just now", path.display());
            return Ok(None);
        }
        let [before, after] = [(); 2].map(|()| text::random_id(12));
        let copy = kept(workspace, &before);
        let written = files::copy(path, &copy).and_then(|()| edit(Some(&copy))).and_then(|text| {
            files::create(&kept(workspace, &after), text)?;
            Ok(std::fs::set_permissions(kept(workspace, &after), path.metadata()?.permissions())?)
        });
        written.inspect_err(|_| drop(std::fs::remove_file(&copy)))?;
        ensure!(is_same(&copy, path), "{} was saved meanwhile, so it was left as it is", path.display());
        let (path, edit) = (
            path.strip_prefix(workspace.root()).unwrap_or(path),
            Edit::File { before: Some(before), after: Some(after) },
        );
        // A file's name may be anybody's words, and a summary is shown to models.
        self.commit(&new_change_id(), "A tool changed 1 file".into(), vec![Op { path: path.into(), key: None, edit }])?;
        self.prune();
        Ok(Some("I changed a file. /undo takes that back.".into()))
    }

    /// Makes ready for a command. What it changes is recorded once the returned guard, and all others, are dropped.
    pub fn watch_files(&self) -> Result<Arc<()>> {
        let mark = running_mark(self.store);
        self.compare(mark.exists()).context("the command was not run, since `files/` could not be copied first")?;
        files::create(&mark, self.session.as_deref().unwrap_or_default())?;
        Ok(self.memory.commands.clone())
    }

    /// Records what commands have changed or deleted. Returns the receipt, if they did.
    pub fn record_files(&self) -> Result<Option<String>> {
        let receipt = self.compare(true)?;
        if has_unrecorded(self.memory) {
            files::remove(&running_mark(self.store))?;
        }
        Ok(receipt)
    }

    /// Brings the mirror up to date. With `is_commands_work`, what it held of files that differ is kept, as a change.
    fn compare(&self, is_commands_work: bool) -> Result<Option<String>> {
        let (workspace, folder) = (&self.store.workspace, mirror_folder(self.store));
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
        let receipt = (is_commands_work && !differing.is_empty()).then(|| self.keep_all(differing)).transpose()?;
        let bytes = serde_json::to_vec(&new)?;
        if stored.as_ref() != Some(&bytes) {
            files::replace(&list, stored.as_deref(), &bytes)?;
            let wanted: Vec<PathBuf> = new.files.iter().map(|file| folder.join(&file.copy)).collect();
            let wanted: std::collections::HashSet<PathBuf> =
                wanted.into_iter().chain([list, running_mark(self.store)]).collect();
            let found = std::fs::read_dir(&folder)?.flatten().map(|entry| entry.path());
            found.filter(|path| !wanted.contains(path)).for_each(|path| drop(std::fs::remove_file(path)));
        }
        Ok(receipt)
    }

    fn keep_all(&self, differing: Vec<(Mirrored, Option<String>)>) -> Result<String> {
        let (workspace, folder) = (&self.store.workspace, mirror_folder(self.store));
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
            ops.push(Op { path: was.path, key: None, edit: Edit::File { before: Some(was.copy), after } });
        }
        let (log, now) = (super::changes(&self.store.workspace), self.store.clock.now());
        if log.lately(now)?.iter().all(|logged| logged.value.id != id) {
            let session = workspace.read(running_mark(self.store))?;
            log.append(now, Change { run: id.clone(), id, session, summary: summary.clone(), undoes: None, ops })?;
        }
        self.prune();
        Ok(format!("{summary}. /undo takes that back."))
    }

    fn prune(&self) {
        let entries = std::fs::read_dir(self.store.workspace.path(KEPT_FOLDER)).into_iter().flatten().flatten();
        let copies = entries.filter_map(|entry| {
            let file = entry.metadata().ok()?;
            Some((file.modified().ok()?.elapsed().unwrap_or_default(), file.len(), entry.path()))
        });
        let (mut copies, mut total): (Vec<_>, u64) = (copies.collect(), 0);
        copies.sort();
        for (age, length, path) in copies {
            total += length;
            if total > KEPT_BYTES && age > KEPT_FOR {
                let _ = std::fs::remove_file(path);
            }
        }
    }
}
