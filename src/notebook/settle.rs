//! Catching up with what happened to the files behind crab's back.

use anyhow::Result;
use crab_store::Store;
use crab_store::memory::erasure::Sweep;
use crab_store::memory::tombstone;
use crab_store::workspace::files;

use super::review::follow_acceptances;
use super::supersede::retire_expired;
use super::{Memory, Notebook, mirror};

/// Follows up on whatever was forgotten and a sync brought back, on notes accepted by hand, and on notes whose last
/// day has passed. If something must be blanked, `with_logs_held` is asked to run that while no log is appended to.
pub fn settle(
    notebook: &Notebook<'_>,
    with_logs_held: impl FnOnce(&dyn Fn() -> Result<()>) -> Result<()>,
) -> Result<()> {
    let sweep = Sweep::look(notebook.workspace, &notebook.memory.store.home.cache())?;
    if sweep.has_erased {
        with_logs_held(&|| keep_forgotten(notebook))?;
    } else {
        purge(notebook.memory, sweep)?;
    }
    follow_acceptances(notebook)?;
    retire_expired(notebook)
}

/// Carries out every erasure on the files that still, or again, hold what it took out.
pub fn keep_forgotten(notebook: &Notebook<'_>) -> Result<()> {
    purge(notebook.memory, Sweep::run(notebook.workspace, &notebook.memory.store.home.cache())?)
}

/// Removes the stale notes that only a tombstone tells of, and then the caches if anything went.
fn purge(memory: &Memory, sweep: Sweep<'_>) -> Result<()> {
    let Store { workspace, home, .. } = &*memory.store;
    let mut has_purged = sweep.has_erased;
    for id in tombstone::ids(workspace) {
        for stale in memory.index.notes_named(&id)?.iter().filter(|note| note.is_forgotten) {
            files::remove(&workspace.path(&stale.path))?;
            has_purged = true;
        }
    }
    if has_purged {
        crab_model::builtin::forget(home)?;
        mirror::renew(&memory.store)?;
        memory.index.rebuild(&*memory.on_reindex)?;
    }
    sweep.finish();
    Ok(())
}
