//! Whole-file writes that survive a crash and give way to the owner's edits.

use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::Path;

use anyhow::{Context, Result, bail};
use rustix::fs::{CWD, RenameFlags};
use tempfile::NamedTempFile;

/// How often an update starts again because someone else saved the file first.
const UPDATE_ATTEMPTS: usize = 5;

/// A file's bytes, or nothing if there is no such file.
pub fn read(path: &Path) -> Result<Option<Vec<u8>>> {
    match std::fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        read => read.map(Some).with_context(|| format!("cannot read {}", path.display())),
    }
}

/// Nothing in place of the error for a file that is not there. One that was listed a moment ago may have been moved.
pub fn unless_gone<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(error) if error.downcast_ref::<io::Error>().is_some_and(|it| it.kind() == ErrorKind::NotFound) => Ok(None),
        outcome => outcome.map(Some),
    }
}

/// Writes a new file. Returns false, and changes nothing, if the name is taken.
pub fn create(path: &Path, content: impl AsRef<[u8]>) -> Result<bool> {
    let create = || match stage(path, content.as_ref())?.persist_noclobber(path) {
        Ok(_) => sync_folder(path).map(|()| true),
        Err(failure) if failure.error.kind() == ErrorKind::AlreadyExists => Ok(false),
        Err(failure) => Err(failure.error),
    };
    create().with_context(|| cannot_write(path))
}

/// Changes a text file. `edit` gets its text, or nothing if it is missing, and returns the new text,
/// or nothing to leave it. If the file is saved meanwhile, `edit` is run again on what was saved.
pub fn update(path: &Path, edit: impl FnMut(Option<&str>) -> Result<Option<String>>) -> Result<()> {
    update_encoded(path, edit, |_, text| text.into())
}

/// The same, but the file keeps its encoding and its byte-order mark.
pub fn update_as_saved(path: &Path, edit: impl FnMut(Option<&str>) -> Result<Option<String>>) -> Result<()> {
    update_encoded(path, edit, crate::text::encode_like)
}

fn update_encoded(
    path: &Path,
    mut edit: impl FnMut(Option<&str>) -> Result<Option<String>>,
    encode: fn(&[u8], &str) -> Vec<u8>,
) -> Result<()> {
    // An edit belongs in a link's target, not in the link's place.
    let path = &path.canonicalize().unwrap_or_else(|_| path.to_owned());
    for _ in 0..UPDATE_ATTEMPTS {
        let before = read(path)?;
        let text = before.as_deref().map(crate::text::decode).transpose().with_context(|| cannot_write(path))?;
        let Some(after) = edit(text.as_deref())? else { return Ok(()) };
        if replace(path, before.as_deref(), &encode(before.as_deref().unwrap_or_default(), &after))? {
            return Ok(());
        }
    }
    bail!("{} keeps changing, so it was left as it is", path.display())
}

/// Puts `content` in place of the `expected` bytes, or of no file. Returns false if the file is otherwise.
pub fn replace(path: &Path, expected: Option<&[u8]>, content: &[u8]) -> Result<bool> {
    match expected {
        Some(expected) => swap_if_unchanged(path, expected, content).with_context(|| cannot_write(path)),
        None => create(path, content),
    }
}

/// Copies a file of any size over another, whole or not at all.
pub fn copy(from: &Path, to: &Path) -> Result<()> {
    let copy = || {
        let staged = stage(to, &[])?;
        std::fs::copy(from, staged.path())?;
        sync(staged.as_file())?;
        staged.persist(to)?;
        sync_folder(to)
    };
    copy().with_context(|| format!("cannot copy {} to {}", from.display(), to.display()))
}

/// Only its user can open what this makes, since the names in a folder are facts too.
pub fn make_folder(path: &Path) -> io::Result<()> {
    std::fs::DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// Differs once a file has been written to or replaced.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Stamp(u64, u64, i64, i64);

impl Stamp {
    pub fn inode(self) -> u64 {
        self.0
    }

    /// When the file last changed or moved, in nanoseconds.
    pub fn changed(self) -> i64 {
        self.2.saturating_mul(1_000_000_000).saturating_add(self.3)
    }
}

impl From<std::fs::Metadata> for Stamp {
    fn from(file: std::fs::Metadata) -> Self {
        Self(file.ino(), file.size(), file.ctime(), file.ctime_nsec())
    }
}

pub fn remove(path: &Path) -> Result<()> {
    std::fs::remove_file(path)
        .and_then(|()| sync_folder(path))
        .with_context(|| format!("cannot remove {}", path.display()))
}

/// Moves a file, creating the folder that it goes to.
pub fn rename(from: &Path, to: &Path) -> Result<()> {
    let rename = || {
        make_folder(folder_of(to))?;
        std::fs::rename(from, to)?;
        sync_folder(to).and_then(|()| sync_folder(from))
    };
    rename().with_context(|| format!("cannot move {} to {}", from.display(), to.display()))
}

/// Exchanging the two files shows what was replaced, so a save at the last instant is put back.
fn swap_if_unchanged(path: &Path, expected: &[u8], content: &[u8]) -> io::Result<bool> {
    let staged = stage(path, content)?;
    if std::fs::read(path).ok().as_deref() != Some(expected) {
        return Ok(false);
    }
    staged.as_file().set_permissions(path.metadata()?.permissions())?;
    let exchange = || rustix::fs::renameat_with(CWD, staged.path(), CWD, path, RenameFlags::EXCHANGE);
    match exchange() {
        Ok(()) if std::fs::read(staged.path())? != expected => return exchange().map(|()| false).map_err(Into::into),
        Ok(()) => {}
        Err(rustix::io::Errno::NOENT) => return Ok(false),
        // Network and FAT file systems cannot exchange.
        Err(_) => drop(staged.persist(path)?),
    }
    sync_folder(path).map(|()| true)
}

fn stage(path: &Path, content: &[u8]) -> io::Result<NamedTempFile> {
    make_folder(folder_of(path))?;
    let mut file = tempfile::Builder::new().prefix(".crab-").suffix(".tmp").tempfile_in(folder_of(path))?;
    file.as_file_mut().write_all(content)?;
    sync(file.as_file())?;
    Ok(file)
}

fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(Path::new("."))
}

fn sync_folder(path: &Path) -> io::Result<()> {
    sync(&File::open(folder_of(path))?)
}

/// Waits for the disk, which can take seconds. The thread first hands its async tasks to another one.
#[expect(clippy::disallowed_methods, reason = "this is the one place")]
pub fn sync(file: &File) -> io::Result<()> {
    tokio::task::block_in_place(|| file.sync_all())
}

pub fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}
