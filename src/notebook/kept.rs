//! Copies of the files that tools change or delete, so that `undo` can bring them back.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use crab_store::memory::erasure::KEPT_FOLDER;
use crab_store::workspace::{Workspace, files};

/// Copies are dropped, oldest first, only while they are both this old and this large in all.
const KEPT_FOR: Duration = Duration::from_hours(30 * 24);
const KEPT_BYTES: u64 = 1 << 30;

pub(super) fn kept(workspace: &Workspace, name: &str) -> PathBuf {
    workspace.path(KEPT_FOLDER).join(name)
}

pub(super) fn is_same(one: &Path, other: &Path) -> bool {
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

pub(super) fn prune(workspace: &Workspace) {
    let entries = std::fs::read_dir(workspace.path(KEPT_FOLDER)).into_iter().flatten().flatten();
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
