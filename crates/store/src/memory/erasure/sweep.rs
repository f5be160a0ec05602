//! Carrying erasures out on the files. A cache of stamps keeps that to a look at each folder, and at each file that
//! an erasure is about, until something has changed.

use std::collections::BTreeMap;
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{Erasures, KEPT_FOLDER, Restored, is_copy_of};
use crate::memory::{Kind, title};
use crate::workspace::files::{self, Stamp};
use crate::workspace::{Workspace, stem};

/// Besides those of notes and of `state/`. The top one is swept without its folders.
const FOLDERS: [&str; 5] = ["", "sessions", "scratchpads", "reminders", "plans"];
/// File times tick coarsely, so what is this fresh could change again and keep its stamp.
const TICK: Duration = Duration::from_millis(20);
/// A temporary file this old belongs to no write under way.
const ABANDONED: Duration = Duration::from_secs(5);
/// A larger Markdown file is blanked once, as a stream, and its stale copies are not looked for.
const MAX_PAGE_BYTES: u64 = 1 << 20;

fn changed(file: &Metadata) -> i64 {
    Stamp::from(file.clone()).changed()
}

fn is_settled(stamp: Stamp) -> bool {
    let then = std::time::UNIX_EPOCH + Duration::from_nanos(stamp.changed().unsigned_abs());
    then.elapsed().unwrap_or(Duration::MAX) >= TICK
}

/// By the file system's own clock, which need not agree with this machine's.
fn is_abandoned(path: &Path, file: &Metadata) -> bool {
    let fresh = tempfile::tempfile_in(path.parent().unwrap_or(path)).and_then(|fresh| fresh.metadata());
    fresh.is_ok_and(|fresh| Duration::from_nanos(changed(&fresh).abs_diff(changed(file))) >= ABANDONED)
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Seen {
    erasures: Vec<String>,
    /// Each with whether it had settled.
    stamps: BTreeMap<PathBuf, (Stamp, bool)>,
}

pub struct Sweep<'a> {
    workspace: &'a Workspace,
    erasures: Erasures,
    cache: PathBuf,
    before: Seen,
    now: Seen,
    may_write: bool,
    /// Caches may hold what was forgotten: a file was blanked, or an erasure is new to this home.
    pub has_erased: bool,
}

/// Whether stale copies of this Markdown file are looked for.
pub fn is_swept(path: &Path, bytes: u64) -> bool {
    let is_in =
        |folder: &&str| path.parent() == Some(Path::new(folder)) || (!folder.is_empty() && path.starts_with(folder));
    let is_markdown = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("md"));
    is_markdown && bytes <= MAX_PAGE_BYTES && FOLDERS.iter().chain(&Kind::ROOTS).any(is_in)
}

/// What a write leaves behind if it is cut short. It may be the file as it was before.
pub fn is_leftover(path: &Path) -> bool {
    path.file_name().and_then(|name| name.to_str()).is_some_and(|it| it.starts_with(".crab-") && it.ends_with(".tmp"))
}

/// The words are in what a link leads to.
pub fn remove_with_target(path: &Path) -> Result<()> {
    path.canonicalize().ok().filter(|_| path.is_symlink()).map(|target| files::remove(&target)).transpose()?;
    files::remove(path)
}

/// Moves a file to `wanted`, or to that name with a number. Returns where it went.
pub fn move_aside(path: &Path, wanted: &Path) -> Result<PathBuf> {
    let numbered = |name| wanted.with_file_name(name).with_added_extension(wanted.extension().unwrap_or_default());
    let mut names = [wanted.to_owned()].into_iter().chain(title::numbered(&stem(wanted)).skip(1).map(numbered));
    let free = names.find(|path| !path.exists()).unwrap_or_default();
    files::rename(path, &free).map(|()| free)
}

impl<'a> Sweep<'a> {
    /// `cache` is the home's.
    pub fn run(workspace: &'a Workspace, cache: &Path) -> Result<Self> {
        Self::over(workspace, cache, true)
    }

    /// Finds out whether a run would blank anything. It removes only leftovers and kept copies.
    pub fn look(workspace: &'a Workspace, cache: &Path) -> Result<Self> {
        Self::over(workspace, cache, false)
    }

    fn over(workspace: &'a Workspace, cache: &Path, may_write: bool) -> Result<Self> {
        let (erasures, cache) = (Erasures::of(workspace), cache.join("erased.json"));
        let now = Seen { erasures: erasures.0.iter().map(|it| it.id.clone()).collect(), ..Seen::default() };
        let known = std::fs::read(&cache).ok().and_then(|bytes| serde_json::from_slice::<Seen>(&bytes).ok());
        let before = known.filter(|known| known.erasures == now.erasures).unwrap_or_default();
        let mut sweep =
            Self { workspace, has_erased: before.erasures != now.erasures, erasures, cache, before, now, may_write };
        if sweep.erasures.count() > 0 {
            let logs = sweep.erasures.0.iter().flat_map(|erasure| erasure.logs.keys());
            let own = FOLDERS.into_iter().chain(Kind::ROOTS).chain([KEPT_FOLDER]);
            let roots = own.chain(logs.map(String::as_str).filter(|log| log.starts_with("state/"))).map(PathBuf::from);
            let mut paths: Vec<PathBuf> = roots.chain(sweep.before.stamps.keys().cloned()).collect();
            while let Some(path) = paths.pop().filter(|_| may_write || !sweep.has_erased) {
                paths.extend(sweep.look_at(&path)?);
            }
        }
        Ok(sweep)
    }

    /// Notes what was seen. Until then every sweep reports that it has erased something.
    pub fn finish(self) {
        if self.now != self.before || self.has_erased {
            // Without it the next sweep is only slower.
            let _ = serde_json::to_vec(&self.now).map(|seen| std::fs::write(&self.cache, seen));
        }
    }

    /// Returns what is to be looked at in turn.
    fn look_at(&mut self, path: &Path) -> Result<Vec<PathBuf>> {
        let whole = self.workspace.path(path);
        let Some(file) = whole.metadata().ok().filter(|_| !self.now.stamps.contains_key(path)) else {
            return Ok(Vec::new());
        };
        let (stamp, known) = (Stamp::from(file.clone()), self.before.stamps.get(path).copied());
        let is_settled = is_settled(stamp);
        let is_unchanged = is_settled && known == Some((stamp, true)) && !is_leftover(path);
        // The name of a file that has just gone may hold the words.
        let is_watched = is_unchanged || file.is_dir() || (self.erase_in(path, &file)? && whole.exists());
        if is_watched && path.to_str().is_some() {
            self.now.stamps.insert(path.into(), (stamp, is_settled));
        }
        if is_unchanged || !file.is_dir() {
            return Ok(Vec::new());
        }
        // What arrives in a folder is changed by that, whatever time of saving a sync gives it.
        let since = known.filter(|(known, _)| known.inode() == stamp.inode() && known.changed() <= stamp.changed());
        let is_new = |file: &Metadata| match file.is_dir() {
            true => {
                !path.as_os_str().is_empty() && self.now.stamps.values().all(|(seen, _)| seen.inode() != file.ino())
            }
            false => since.is_none_or(|(since, _)| changed(file) >= since.changed() - TICK.as_nanos() as i64),
        };
        let entries = std::fs::read_dir(&whole).into_iter().flatten().flatten();
        let new = entries.filter(|entry| entry.path().metadata().is_ok_and(|file| is_new(&file)));
        Ok(new.map(|entry| path.join(entry.file_name())).collect())
    }

    /// Returns whether an erasure is about this file, so that a stale copy could take its place.
    fn erase_in(&mut self, path: &Path, file: &Metadata) -> Result<bool> {
        let (whole, erasures) = (self.workspace.path(path), self.erasures.clone());
        let is_kept_copy = |name: &String| path.starts_with(KEPT_FOLDER) && is_copy_of(&stem(path), name);
        if is_leftover(path) && !is_abandoned(&whole, file) {
            return Ok(true);
        }
        if is_leftover(path) || erasures.0.iter().flat_map(|erasure| &erasure.kept).any(is_kept_copy) {
            return files::remove(&whole).map(|()| false);
        }
        let is_log = erasures.name_log(path);
        let bytes = (file.is_file() && (is_log || is_swept(path, file.len()))).then(|| std::fs::read(&whole).ok());
        let Some(bytes) = bytes.flatten() else { return Ok(false) };
        if is_log {
            if let Some(blanked) = erasures.log_without(path, &String::from_utf8_lossy(&bytes))
                && self.begin()
                && !files::replace(&whole, Some(&bytes), blanked.as_bytes())?
            {
                return self.erase_in(path, file);
            }
            return Ok(true);
        }
        let Ok(text) = crate::text::decode(&bytes) else { return Ok(false) };
        let Some(restored) = erasures.restored(path, &text, || file.mtime()) else {
            return Ok(false);
        };
        if (restored.path != path || restored.text.as_ref() != Some(&text)) && self.begin() {
            self.restore(&whole, &text, restored)?;
        }
        Ok(true)
    }

    fn restore(&mut self, whole: &Path, stale: &str, Restored { path, text }: Restored) -> Result<()> {
        let (wanted, Some(text)) = (self.workspace.path(&path), text) else { return remove_with_target(whole) };
        if wanted != whole && crate::text::read(&wanted).is_ok_and(|there| there == text) {
            return remove_with_target(whole);
        }
        // If it was saved meanwhile, the next sweep sees it again.
        files::update(whole, |now| Ok((now == Some(stale) && text != stale).then(|| text.clone())))?;
        if wanted != whole { move_aside(whole, &wanted).map(drop) } else { Ok(()) }
    }

    /// A crash from here on must not leave the caches as they are. Returns whether to go on.
    fn begin(&mut self) -> bool {
        self.has_erased = true;
        let _ = std::fs::remove_file(&self.cache);
        self.may_write
    }
}
