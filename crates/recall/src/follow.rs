//! Finding out which files changed: by looking at all of them, or by being told.

use std::collections::{BTreeSet, HashMap};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use crab_store::clock::Clock;
use crab_store::memory::Kind;
use crab_store::mutex::lock;
use crab_store::session::OPEN_FOLDER;
use crab_store::workspace::{FolderWatch, Workspace, is_litter};
use jiff::Timestamp;
use walkdir::os::unix::MetadataExt;
use walkdir::{Metadata, metadata};

use super::tail::{self, Gain};
use super::write::Writer;
use super::{Store, item, store};

const SESSIONS: &str = "sessions";
/// File times tick coarsely, so a file this fresh could change again and keep its stamp.
const TICK: Duration = Duration::from_millis(20);
/// The stamp of such a file. It matches none, so the file is read again.
const UNSURE: i64 = 0;
/// Past this many, looking at everything is as cheap, and the list stays bounded.
const MOST_SUSPECTS: usize = 10_000;

fn roots() -> impl Iterator<Item = PathBuf> {
    Kind::ROOTS.into_iter().chain([SESSIONS, item::OWNERS_PAGE]).map(PathBuf::from)
}

/// Files and folders that may have changed, relative to the workspace.
#[derive(Clone, Default)]
pub struct Suspects(Arc<Mutex<BTreeSet<PathBuf>>>);

impl Suspects {
    pub fn add(&self, workspace: &Workspace, path: &Path) {
        let path = path.strip_prefix(workspace.root()).unwrap_or(path);
        if roots().any(|root| path.starts_with(root)) && !path.iter().any(|name| is_litter(&name.to_string_lossy())) {
            let mut paths = lock(&self.0);
            paths.insert(path.into());
            if paths.len() > MOST_SUSPECTS {
                *paths = roots().collect();
            }
        }
    }

    pub fn add_all(&self) {
        lock(&self.0).extend(roots());
    }

    /// Empties the list. What lies in a listed folder is left out.
    pub fn take(&self) -> Vec<PathBuf> {
        let mut paths = Vec::from_iter(std::mem::take(&mut *lock(&self.0)));
        paths.dedup_by(|path, folder| path.starts_with(folder));
        paths
    }
}

pub fn watch(workspace: &Workspace, suspects: &Suspects) -> Result<FolderWatch> {
    let (watched, suspects) = (workspace.clone(), suspects.clone());
    FolderWatch::start(workspace.root(), roots(), move |path| match path {
        Some(path) => suspects.add(&watched, path),
        None => suspects.add_all(),
    })
}

/// The change time catches an edit that keeps the size and puts the modification time back.
fn stamp(file: &Metadata) -> i64 {
    let parts =
        [file.ino() as i64, file.size() as i64, file.mtime(), file.mtime_nsec(), file.ctime(), file.ctime_nsec()];
    parts.into_iter().fold(1, |stamp: i64, part| (stamp.rotate_left(23) ^ part).wrapping_mul(0x2545_f491_4f6c_dd1d))
}

/// The files at or under `scope` that are new, changed or gone.
fn changed(store: &Store, workspace: &Workspace, scope: &Path) -> Result<Vec<PathBuf>> {
    let bytes = scope.as_os_str().as_bytes();
    // `0` is the character after `/`.
    let select = "SELECT path, stamp FROM files WHERE (path = ? OR (path > ? AND path < ?)) AND stamp IS NOT NULL";
    let bounds = [bytes.to_vec(), [bytes, b"/"].concat(), [bytes, b"0"].concat()];
    let known = store.rows(select, bounds, |row| Ok((store::path_in(row, 0)?.into_os_string(), row.get(1)?)))?;
    let mut known: HashMap<_, i64> = known.into_iter().collect();
    let mut changed = Vec::new();
    workspace.visit_files(scope, if scope.starts_with(SESSIONS) { "jsonl" } else { "md" }, |path, folder| {
        let file = match folder.zip(path.file_name()) {
            Some((folder, name)) => folder.metadata(name),
            None => metadata(&workspace.path(path)),
        };
        if known.remove(path.as_os_str()) != file.ok().as_ref().map(stamp) {
            changed.push(path.to_owned());
        }
    });
    changed.extend(known.into_keys().map(PathBuf::from));
    Ok(changed)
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
    mut scopes: Vec<PathBuf>,
    is_thorough: bool,
    progress: &dyn Fn(usize, usize),
) -> Result<()> {
    let sessions = scopes.iter().position(|scope| scope == Path::new(SESSIONS));
    let years = sessions.map(|_| changed_years(store, workspace)).transpose()?.unwrap_or_default();
    if let Some(at) = sessions.filter(|_| !is_thorough) {
        scopes.splice(at..=at, years.iter().map(|(year, _)| year.clone()).chain([OPEN_FOLDER.into()]));
    }
    let mut paths = Vec::new();
    for scope in &scopes {
        paths.extend(changed(store, workspace, scope)?);
    }
    if paths.is_empty() && years.is_empty() {
        return Ok(());
    }
    paths.sort();
    store.size_cache(paths.len())?;
    let whole = |items| Gain { after: None, items, reached: None };
    let mut writer = Writer::begin(store, clock)?;
    for (done, path) in paths.iter().enumerate() {
        match metadata(&workspace.path(path)).ok().filter(Metadata::is_file) {
            None => writer.replace(path, None, whole(Vec::new()))?,
            Some(file) => {
                let modified = Timestamp::from_second(file.mtime()).unwrap_or_else(|_| clock.now());
                let stamp = Some(if is_fresh(&file) { UNSURE } else { stamp(&file) });
                let gain = match path.starts_with(OPEN_FOLDER) {
                    true => tail::read(workspace, path, writer.tail(path)?),
                    false => item::read(workspace, path, modified, clock).map(whole),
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
