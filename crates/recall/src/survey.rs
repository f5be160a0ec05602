//! Finding out which files changed.
//!
//! An editor that saves in place changes nothing but the file, so every note's stamp must be read. That is most of
//! what a start costs in a large workspace, and all cores share it. New names can only be in a folder that changed.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use crab_store::session::OPEN_FOLDER;
use crab_store::vault::Vault;
use crab_store::workspace::Workspace;
use rayon::prelude::*;
use walkdir::cursor::Dir;
use walkdir::os::unix::MetadataExt;
use walkdir::{Metadata, metadata};

use super::suspects::SESSIONS;
use super::{Store, item, store};

/// File times tick coarsely, so a file this fresh could change again and keep its stamp.
const TICK: Duration = Duration::from_millis(20);
/// The stamp of such a file. It matches none, so the file is read again.
const UNSURE: i64 = 0;
/// Fewer files are not worth a thread.
const SHARE: usize = 2000;

type Stamped = (PathBuf, i64);

/// The change time catches an edit that keeps the size and puts the modification time back.
fn stamp(file: &Metadata) -> i64 {
    let parts =
        [file.ino() as i64, file.size() as i64, file.mtime(), file.mtime_nsec(), file.ctime(), file.ctime_nsec()];
    parts.into_iter().fold(1, |stamp: i64, part| (stamp.rotate_left(23) ^ part).wrapping_mul(0x2545_f491_4f6c_dd1d))
}

pub fn stamp_to_keep(file: &Metadata, salt: i64) -> i64 {
    let is_fresh = file.modified().is_ok_and(|time| time.elapsed().is_ok_and(|age| age < TICK));
    if is_fresh { UNSURE } else { stamp(file) ^ salt }
}

/// A note in the vault must also be read again if the settings that date it have changed.
pub fn stamp_in(vault: &Vault<'_>) -> i64 {
    item::digest(&format!("{:?}{}", vault.settings.daily.folder, vault.settings.daily.format))
}

pub struct Survey<'a> {
    store: &'a Store,
    workspace: &'a Workspace,
    /// The files that are new, changed or gone, and whether each is to be read.
    pub paths: Vec<(PathBuf, bool)>,
    /// The folders that are, with their stamps.
    pub folders: Vec<(PathBuf, Option<i64>)>,
}

impl<'a> Survey<'a> {
    pub fn new(store: &'a Store, workspace: &'a Workspace) -> Self {
        Self { store, workspace, paths: Vec::new(), folders: Vec::new() }
    }

    /// A finished log is replaced, moved or removed and never added to, and each of those changes its year's folder.
    pub fn changed_years(&mut self) -> Result<Vec<PathBuf>> {
        let entries = std::fs::read_dir(self.workspace.path(SESSIONS)).into_iter().flatten().flatten();
        let years = entries.map(|entry| Path::new(SESSIONS).join(entry.file_name()));
        let years = years.filter(|path| path != Path::new(OPEN_FOLDER));
        let found = years.filter_map(|path| stamped(self.workspace, &path));
        let changed = differences(self.known("folders", SESSIONS.as_ref())?, found);
        self.folders.extend_from_slice(&changed);
        Ok(changed.into_iter().map(|(year, _)| year).collect())
    }

    /// Adds what differs at or under `scope`.
    pub fn look(&mut self, scope: &Path, vault: Option<&Vault<'_>>, is_thorough: bool) -> Result<()> {
        let place = self.workspace.vault().filter(|_| scope.is_absolute());
        let scope = place.map(|place| &*place.root).filter(|root| root.starts_with(scope)).unwrap_or(scope);
        let known = self.known("files", scope)?;
        let (stale, names) = match (place, vault) {
            (Some(_), Some(vault)) => (stale(self.workspace, &known, stamp_in(vault)), Some(vault.notes_in(scope))),
            // While the vault is away, what was read of it still serves.
            (Some(place), None) => {
                let paths = known.iter().map(|(path, _)| path);
                (Vec::new(), Some(paths.filter(|path| !place.ignores(path)).cloned().collect()))
            }
            // Some file systems keep a folder's time badly, so that is relied on only where it saves much.
            (None, _) if scope.starts_with(SESSIONS) || known.len() <= SHARE => {
                let extension = if scope.starts_with(SESSIONS) { "jsonl" } else { "md" };
                (stale(self.workspace, &known, 0), Some(self.workspace.files_in(scope, extension).collect()))
            }
            (None, _) => {
                let stale = stale(self.workspace, &known, 0);
                // A link's target comes and goes without a trace in the link's folder.
                let has_lost = stale.iter().any(|path| !self.workspace.path(path).is_file());
                (stale, self.notes_unless_same(scope, is_thorough || has_lost)?)
            }
        };
        let Some(names) = names else {
            self.paths.extend(stale.into_iter().map(|path| (path.into(), true)));
            return Ok(());
        };
        let mut unseen: HashSet<&OsStr> = known.iter().map(|(path, _)| path.as_os_str()).collect();
        let new = Vec::from_iter(names.into_iter().filter(|path| !unseen.remove(path.as_os_str())));
        let changed = stale.into_iter().filter(|path| !unseen.contains(path.as_os_str())).map(PathBuf::from);
        self.paths.extend(changed.chain(new).map(|path| (path, true)));
        self.paths.extend(unseen.into_iter().map(|path| (path.into(), false)));
        Ok(())
    }

    /// The notes under `scope`, or nothing if each folder there is as it was when they were last listed.
    fn notes_unless_same(&mut self, scope: &Path, must_list: bool) -> Result<Option<Vec<PathBuf>>> {
        let known = self.known("folders", scope)?;
        let is_listed = known.first().is_some_and(|(top, _)| top == scope);
        if is_listed && !must_list && stale(self.workspace, &known, 0).is_empty() {
            return Ok(None);
        }
        let (mut notes, mut found) = (Vec::new(), Vec::new());
        let is_whole = self.workspace.walk(scope, "md", |path, is_folder| match is_folder {
            true => found.extend(stamped(self.workspace, path)),
            false => notes.push(path.to_owned()),
        });
        let found = found.into_iter().map(|(path, stamp)| (path, if is_whole { stamp } else { UNSURE }));
        self.folders.extend(differences(known, found));
        Ok(Some(notes))
    }

    /// What the table `files` or `folders` has at or under `scope`, in order.
    fn known(&self, table: &str, scope: &Path) -> Result<Vec<Stamped>> {
        let select =
            format!("SELECT path, stamp FROM {table} WHERE path >= ? AND path < ? AND stamp IS NOT NULL ORDER BY path");
        let bytes = scope.as_os_str().as_bytes();
        let range = |ends: [&[u8]; 2]| {
            self.store
                .rows(&select, ends.map(|end| [bytes, end].concat()), |row| Ok((store::path_in(row, 0)?, row.get(1)?)))
        };
        // `0` is the character after `/`.
        let (own, mut all) = (range([b"", b"\0"])?, range([b"/", b"0"])?);
        all.splice(..0, own);
        Ok(all)
    }
}

fn stamped(workspace: &Workspace, folder: &Path) -> Option<Stamped> {
    Some((folder.to_owned(), stamp_to_keep(&metadata(&workspace.path(folder)).ok()?, 0)))
}

/// The folders that are new, changed or gone.
fn differences(known: Vec<Stamped>, found: impl Iterator<Item = Stamped>) -> Vec<(PathBuf, Option<i64>)> {
    let mut known: HashMap<PathBuf, i64> = known.into_iter().collect();
    let changed = Vec::from_iter(found.filter(|(path, stamp)| known.remove(path) != Some(*stamp) || *stamp == UNSURE));
    changed
        .into_iter()
        .map(|(path, stamp)| (path, Some(stamp)))
        .chain(known.into_keys().map(|gone| (gone, None)))
        .collect()
}

/// Those whose stamp is another now. They are reached through their open folder, which is quicker than by their path.
fn stale<'k>(workspace: &Workspace, known: &'k [Stamped], salt: i64) -> Vec<&'k Path> {
    let among = |share: &'k [Stamped]| {
        share.chunk_by(move |a, b| split(&a.0).0 == split(&b.0).0).flat_map(move |files| {
            let folder = Dir::open(workspace.path(split(&files[0].0).0));
            let now = move |path: &Path| Some(stamp(&folder.as_ref().ok()?.metadata(split(path).1).ok()?) ^ salt);
            files.iter().filter(move |(path, kept)| now(path) != Some(*kept)).map(|(path, _)| path.as_path())
        })
    };
    if known.len() <= SHARE { among(known).collect() } else { known.par_chunks(SHARE).flat_map_iter(among).collect() }
}

/// Its folder and its name. Unlike `Path::parent`, it parses nothing.
fn split(path: &Path) -> (&OsStr, &OsStr) {
    let bytes = path.as_os_str().as_bytes();
    let (folder, name) = bytes.split_at(bytes.iter().rposition(|byte| *byte == b'/').map_or(0, |at| at + 1));
    (OsStr::from_bytes(folder), OsStr::from_bytes(name))
}
