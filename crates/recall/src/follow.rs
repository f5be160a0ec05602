//! Finding out which files changed, and putting them into the index.

use std::collections::HashMap;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use crab_store::clock::Clock;
use crab_store::secret::Masker;
use crab_store::session::OPEN_FOLDER;
use crab_store::vault::{Vault, is_note};
use crab_store::workspace::Workspace;
use jiff::Timestamp;
use walkdir::cursor::Dir;
use walkdir::os::unix::MetadataExt;
use walkdir::{Metadata, metadata};

use super::suspects::SESSIONS;
use super::tail::{self, Gain};
use super::write::Writer;
use super::{Store, item, reading, store};

/// File times tick coarsely, so a file this fresh could change again and keep its stamp.
const TICK: Duration = Duration::from_millis(20);
/// The stamp of such a file. It matches none, so the file is read again.
const UNSURE: i64 = 0;

/// The change time catches an edit that keeps the size and puts the modification time back.
fn stamp(file: &Metadata) -> i64 {
    let parts =
        [file.ino() as i64, file.size() as i64, file.mtime(), file.mtime_nsec(), file.ctime(), file.ctime_nsec()];
    parts.into_iter().fold(1, |stamp: i64, part| (stamp.rotate_left(23) ^ part).wrapping_mul(0x2545_f491_4f6c_dd1d))
}

/// A note in the vault must also be read again if the settings that date it have changed.
fn stamp_in(vault: &Vault<'_>) -> i64 {
    item::digest(&format!("{:?}{}", vault.settings.daily.folder, vault.settings.daily.format))
}

/// The files at or under a folder, as the index has them. They are ticked off as they are seen.
struct Survey {
    unseen: HashMap<std::ffi::OsString, i64>,
    changed: Vec<PathBuf>,
}

impl Survey {
    fn of(store: &Store, scope: &Path) -> Result<Self> {
        let bytes = scope.as_os_str().as_bytes();
        // `0` is the character after `/`.
        let select = "SELECT path, stamp FROM files WHERE (path = ? OR (path > ? AND path < ?)) AND stamp IS NOT NULL";
        let bounds = [bytes.to_vec(), [bytes, b"/"].concat(), [bytes, b"0"].concat()];
        let known = store.rows(select, bounds, |row| Ok((store::path_in(row, 0)?.into_os_string(), row.get(1)?)))?;
        Ok(Self { unseen: known.into_iter().collect(), changed: Vec::new() })
    }

    fn see(&mut self, workspace: &Workspace, path: &Path, folder: Option<&Dir>, salt: i64) {
        let file = match folder.zip(path.file_name()) {
            Some((folder, name)) => folder.metadata(name),
            None => metadata(&workspace.path(path)),
        };
        if self.unseen.remove(path.as_os_str()) != file.ok().map(|file| stamp(&file) ^ salt) {
            self.changed.push(path.to_owned());
        }
    }
}

/// The files at or under `scope` that are new, changed or gone, and whether each is to be read.
fn changed(
    store: &Store,
    workspace: &Workspace,
    vault: Option<&Vault<'_>>,
    scope: &Path,
) -> Result<Vec<(PathBuf, bool)>> {
    let place = workspace.vault().filter(|_| scope.is_absolute());
    let scope = place.map(|place| &*place.root).filter(|root| root.starts_with(scope)).unwrap_or(scope);
    let mut survey = Survey::of(store, scope)?;
    match (place, vault) {
        (None, _) => {
            workspace.visit_files(scope, if scope.starts_with(SESSIONS) { "jsonl" } else { "md" }, |path, folder| {
                survey.see(workspace, path, folder, 0);
            })
        }
        (Some(_), Some(vault)) => {
            let salt = stamp_in(vault);
            vault.visit(scope, |step| {
                if step.dir_entry().file_type().is_file() && is_note(step.dir_entry().path()) {
                    survey.see(workspace, step.dir_entry().path(), step.parent(), salt);
                }
            });
        }
        // While the vault is away, what was read of it still serves.
        (Some(place), None) => survey.unseen.retain(|path, _| place.ignores(path.as_ref())),
    }
    let gone = survey.unseen.into_keys().map(|path| (path.into(), false));
    Ok(survey.changed.into_iter().map(|path| (path, true)).chain(gone).collect())
}

fn is_fresh(file: &Metadata) -> bool {
    file.modified().is_ok_and(|time| time.elapsed().is_ok_and(|age| age < TICK))
}

/// The folders under `sessions/` that are new, changed or gone, with their stamps. A finished log is replaced,
/// moved or removed and never added to, and each of those changes its folder.
fn changed_years(store: &Store, workspace: &Workspace) -> Result<Vec<(PathBuf, Option<i64>)>> {
    let known = store.rows("SELECT path, stamp FROM years", [], |row| Ok((store::path_in(row, 0)?, row.get(1)?)))?;
    let mut known: HashMap<PathBuf, i64> = known.into_iter().collect();
    let mut changed = Vec::new();
    for entry in std::fs::read_dir(workspace.path(SESSIONS)).into_iter().flatten().flatten() {
        let path = Path::new(SESSIONS).join(entry.file_name());
        let Some(folder) = metadata(&entry.path()).ok().filter(|_| path != Path::new(OPEN_FOLDER)) else { continue };
        if known.remove(&path) != Some(stamp(&folder)) {
            changed.push((path, Some(if is_fresh(&folder) { UNSURE } else { stamp(&folder) })));
        }
    }
    Ok(changed.into_iter().chain(known.into_keys().map(|gone| (gone, None))).collect())
}

/// Brings the index up to date with the files in `scopes`. Unless it `is_thorough`, it skips the years of
/// finished sessions whose folder has not changed, so that a start does not grow with them.
pub fn update(
    store: &Store,
    workspace: &Workspace,
    clock: &Clock,
    masker: &Masker,
    mut scopes: Vec<PathBuf>,
    is_thorough: bool,
    progress: &dyn Fn(usize, usize),
) -> Result<()> {
    let sessions = scopes.iter().position(|scope| scope == Path::new(SESSIONS));
    let years = sessions.map(|_| changed_years(store, workspace)).transpose()?.unwrap_or_default();
    if let Some(at) = sessions.filter(|_| !is_thorough) {
        scopes.splice(at..=at, years.iter().map(|(year, _)| year.clone()).chain([OPEN_FOLDER.into()]));
    }
    scopes.retain(|scope| scope.is_relative() || workspace.vault().is_some());
    let vault = scopes.iter().any(|scope| scope.is_absolute()).then(|| Vault::open(workspace).ok()).flatten();
    let (mut paths, salt) = (Vec::new(), vault.as_ref().map_or(0, stamp_in));
    for scope in &scopes {
        paths.extend(changed(store, workspace, vault.as_ref(), scope)?);
    }
    if paths.is_empty() && years.is_empty() {
        return Ok(());
    }
    paths.sort();
    store.size_cache(paths.len())?;
    let whole = |items| Gain { after: None, items, reached: None };
    let mut writer = Writer::begin(store, clock)?;
    for (done, (path, is_read)) in paths.iter().enumerate() {
        match metadata(&workspace.path(path)).ok().filter(|file| *is_read && file.is_file()) {
            None => writer.replace(path, None, whole(Vec::new()))?,
            Some(file) => {
                let modified = Timestamp::from_second(file.mtime()).unwrap_or_else(|_| clock.now());
                let vault = vault.as_ref().filter(|_| path.is_absolute());
                let stamp = Some(if is_fresh(&file) { UNSURE } else { stamp(&file) ^ vault.map_or(0, |_| salt) });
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
    for (year, stamp) in years {
        let year = year.as_os_str().as_bytes();
        store.db.execute("DELETE FROM years WHERE path = ?", [year])?;
        if let Some(stamp) = stamp {
            store.db.execute("INSERT INTO years VALUES (?, ?)", rusqlite::params![year, stamp])?;
        }
    }
    writer.commit()?;
    store.size_cache(0)
}
