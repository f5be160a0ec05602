//! Other homes on this very folder: taking turns with them at changing memory, and noticing what they have changed.

use std::fs::{File, TryLockError};
use std::path::Path;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use crab_store::memory::Kind;
use crab_store::workspace::Workspace;

use super::Memory;

const POLL: Duration = Duration::from_millis(5);
/// A home that hangs must not stop this one.
const PATIENCE: Duration = Duration::from_secs(10);

/// The others wait until what this returns is dropped. A file system that cannot lock does without.
pub(super) async fn take_turn(workspace: &Workspace) -> Option<File> {
    let (folder, start) = (File::open(workspace.path("state")).ok()?, Instant::now());
    while matches!(folder.try_lock(), Err(TryLockError::WouldBlock)) && start.elapsed() < PATIENCE {
        tokio::time::sleep(POLL).await;
    }
    Some(folder)
}

/// Has the index look at every note if they have logged a change since this was last called.
pub(super) fn catch_up(memory: &Memory) {
    let workspace = &memory.store.workspace;
    let logs = std::fs::read_dir(workspace.path("state/changes")).into_iter().flatten().flatten();
    let theirs = logs.filter(|log| !log.file_name().to_string_lossy().contains(workspace.home_id()));
    let bytes = theirs.filter_map(|log| Some(log.metadata().ok()?.len())).sum();
    if memory.others_changes.swap(bytes, Ordering::Relaxed) != bytes {
        Kind::ROOTS.iter().for_each(|root| memory.index.touch(Path::new(root)));
    }
}
