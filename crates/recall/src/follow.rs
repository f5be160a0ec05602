//! Putting the files that changed into the index.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use crab_store::clock::Clock;
use crab_store::secret::Masker;
use crab_store::session::OPEN_FOLDER;
use crab_store::vault::Vault;
use crab_store::workspace::Workspace;
use jiff::Timestamp;
use walkdir::metadata;
use walkdir::os::unix::MetadataExt;

use super::survey::{self, Survey, stamp_to_keep};
use super::suspects::SESSIONS;
use super::tail::{self, Gain};
use super::write::Writer;
use super::{Store, reading};

/// Brings the index up to date with the files in `scopes`. Unless it `is_thorough`, it trusts a folder that has
/// not changed to hold the same names, and so skips the years of finished sessions.
pub fn update(
    store: &Store,
    workspace: &Workspace,
    clock: &Clock,
    masker: &Masker,
    mut scopes: Vec<PathBuf>,
    is_thorough: bool,
    progress: &dyn Fn(usize, usize),
) -> Result<()> {
    let mut survey = Survey::new(store, workspace);
    if let Some(at) = scopes.iter().position(|scope| scope == Path::new(SESSIONS)) {
        let years = survey.changed_years()?;
        if !is_thorough {
            scopes.splice(at..=at, years.into_iter().chain([OPEN_FOLDER.into()]));
        }
    }
    scopes.retain(|scope| scope.is_relative() || workspace.vault().is_some());
    let vault = scopes.iter().any(|scope| scope.is_absolute()).then(|| Vault::open(workspace).ok()).flatten();
    let salt = vault.as_ref().map_or(0, survey::stamp_in);
    scopes.iter().try_for_each(|scope| survey.look(scope, vault.as_ref(), is_thorough))?;
    let Survey { mut paths, folders, .. } = survey;
    if paths.is_empty() && folders.is_empty() {
        return Ok(());
    }
    paths.sort();
    store.size_cache(paths.len())?;
    let whole = |items| Gain { after: None, items, reached: None };
    let mut writer = Writer::begin(store, clock)?;
    for (done, (path, is_read)) in paths.iter().enumerate() {
        if *is_read && path.starts_with(SESSIONS) {
            let open = (Path::new(OPEN_FOLDER).join(path.file_name().unwrap_or_default()), false);
            paths.binary_search(&open).is_ok().then(|| writer.follow_move(&open.0, path)).transpose()?;
        }
        match metadata(&workspace.path(path)).ok().filter(|file| *is_read && file.is_file()) {
            None => writer.replace(path, None, whole(Vec::new()))?,
            Some(file) => {
                let modified = Timestamp::from_second(file.mtime()).unwrap_or_else(|_| clock.now());
                let vault = vault.as_ref().filter(|_| path.is_absolute());
                let stamp = Some(stamp_to_keep(&file, vault.map_or(0, |_| salt)));
                let gain = match vault {
                    Some(vault) => reading::of_vault(vault, path, modified, clock, masker).map(whole),
                    None if path.starts_with(OPEN_FOLDER) => tail::read(workspace, path, writer.tail(path)?),
                    None => reading::of_workspace(workspace, path, modified, clock, masker).map(whole),
                };
                let gain = gain.unwrap_or_else(|fault| {
                    tracing::warn!("not searchable: {fault:#}");
                    whole(Vec::new())
                });
                writer.replace(path, stamp, gain)?;
            }
        }
        progress(done + 1, paths.len());
    }
    for (folder, stamp) in folders {
        let folder = folder.as_os_str().as_bytes();
        store.db.execute("DELETE FROM folders WHERE path = ?", [folder])?;
        if let Some(stamp) = stamp {
            store.db.execute("INSERT INTO folders VALUES (?, ?)", rusqlite::params![folder, stamp])?;
        }
    }
    writer.commit()?;
    store.size_cache(0)
}
