//! The workspace's files other than crab's logs: which there are, what they hold, and blanking one.

use std::fs::File;
use std::io::{self, BufWriter, Read, Seek};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use crab_store::Store;
use crab_store::document;
use crab_store::memory::erasure::{self, blank, move_aside};
use crab_store::text::{self, is_among};
use crab_store::vault;
use crab_store::workspace::{Workspace, files, is_own_name};

use super::stream::{self, Found};
use super::words::Words;

/// An archive is not searched beyond this, since a small one can unpack without end.
const MOST_UNPACKED: u64 = 1 << 30;

/// A link leads out of the workspace. What it leads to is changed only where crab itself keeps its memory.
fn may_follow(path: &Path) -> bool {
    let top = path.iter().next().unwrap_or_default().to_string_lossy();
    is_own_name(&top) && (top != "files" || path == Path::new("files"))
}

pub fn is_linked_out(workspace: &Workspace, path: &Path) -> bool {
    !may_follow(path) && workspace.path(path).is_symlink()
}

/// Every file, hidden ones and conflict copies too, and every linked folder that is not entered. In a workspace that is
/// the vault too, the owner's own are left out.
pub fn all(workspace: &Workspace) -> Vec<PathBuf> {
    let relative = |path: &Path| path.strip_prefix(workspace.root()).unwrap_or(path).to_owned();
    let mut closed = Vec::new();
    let walk = walkdir::WalkDir::new(workspace.root()).follow_links(true).sort_by_file_name().into_iter();
    let walk = walk.filter_entry(|entry| {
        let is_closed = entry.file_type().is_dir() && entry.path_is_symlink() && !may_follow(&relative(entry.path()));
        let is_hidden = relative(entry.path()).to_string_lossy().starts_with('.');
        let is_owners = entry.depth() > 0 && !is_hidden && vault::is_owners(workspace, entry.path());
        closed.extend((is_closed && !is_owners).then(|| relative(entry.path())));
        entry.file_name() != ".git" && !is_closed && !is_owners
    });
    let files = walk.filter_map(Result::ok).filter(|entry| entry.file_type().is_file());
    let files: Vec<PathBuf> = files.map(|entry| relative(entry.path())).collect();
    [files, closed].concat()
}

pub fn is_log(path: &Path) -> bool {
    let is_lines = path.to_string_lossy().contains(".jsonl");
    is_lines && (path.starts_with("sessions") || path.starts_with("state")) && !path.starts_with(erasure::KEPT_FOLDER)
}

/// These hold nobody's words, and a change would break the audit's chain.
pub fn holds_no_words(path: &Path) -> bool {
    ["state/audit", "state/forgotten", erasure::FOLDER].iter().any(|folder| path.starts_with(folder))
}

/// A Markdown file that is small enough to be looked at whole, with the second in which it was saved.
pub fn page(workspace: &Workspace, path: &Path) -> Option<(String, i64)> {
    let whole = workspace.path(path);
    let file = whole.metadata().ok().filter(|file| erasure::is_swept(path, file.len()))?;
    Some((text::read(&whole).ok()?, file.mtime()))
}

/// Nothing if what it says cannot be read, as in a picture.
pub async fn search(store: &Store, path: &Path, words: &Words) -> Option<Found> {
    let mut file = File::open(store.workspace.path(path)).ok()?;
    let mut start = Vec::new();
    file.by_ref().take(4).read_to_end(&mut start).and_then(|_| file.rewind()).ok()?;
    let is_left = match start.as_slice() {
        b"PK\x03\x04" => is_in_archive(file, words)?,
        b"%PDF" => {
            file.metadata().ok().filter(|file| file.len() <= document::MAX_BYTES as u64)?;
            file.read_to_end(&mut start).ok()?;
            let text = document::read(&store.home.program, document::PDF, &start[4..], None).await.ok()?.text;
            stream::copy(Path::new(""), text.as_bytes(), io::sink(), words).ok()?.places > 0
        }
        _ => {
            let found = stream::copy(path, file, io::sink(), words).ok().filter(|it| it.is_left || !it.is_binary)?;
            return match (found.places == 0 && !found.is_left).then(|| in_old_encoding(&store.workspace.path(path))) {
                Some(Some((_, text))) => stream::copy(path, text.as_bytes(), io::sink(), words).ok(),
                _ => Some(found),
            };
        }
    };
    Some(Found { is_left, is_binary: true, ..Found::default() })
}

/// The bytes and text of a file that is not UTF-8. A stream finds only Latin words in those.
fn in_old_encoding(whole: &Path) -> Option<(Vec<u8>, String)> {
    whole.metadata().ok().filter(|file| file.len() <= document::MAX_BYTES as u64)?;
    let bytes = std::fs::read(whole).ok().filter(|bytes| str::from_utf8(bytes).is_err())?;
    text::decode(&bytes).ok().map(|text| (bytes, text))
}

/// Word, Excel, OpenDocument and EPUB files are ZIP archives of XML.
fn is_in_archive(file: File, words: &Words) -> Option<bool> {
    let mut archive = zip::ZipArchive::new(io::BufReader::new(file)).ok()?;
    let (mut left, mut is_all_read) = (MOST_UNPACKED, true);
    for number in 0..archive.len() {
        let name = archive.by_index_raw(number).ok()?.enclosed_name().unwrap_or_default();
        let mut part = archive.by_index(number).ok()?.take(left);
        let found = stream::copy(&name, &mut part, io::sink(), words).ok()?;
        let is_markup = name.extension().is_some_and(|it| is_among(&it.to_string_lossy(), "xml rels"));
        if found.places > 0 || (found.is_left && !is_markup) {
            return Some(true);
        }
        (left, is_all_read) = (part.limit(), is_all_read && !found.is_binary);
    }
    (left > 0 && is_all_read).then_some(false)
}

/// Replaces a file in one step, unless it was saved meanwhile.
pub fn blank_in(workspace: &Workspace, path: &Path, words: &Words) -> Result<()> {
    let whole = workspace.path(path).canonicalize()?;
    let version = || whole.metadata().map(files::Stamp::from);
    let replace = || {
        let (before, folder) = (version()?, whole.parent().unwrap_or(&whole));
        let staged = tempfile::Builder::new().prefix(".crab-").suffix(".tmp").tempfile_in(folder)?;
        let mut writer = BufWriter::new(staged.as_file());
        if stream::copy(path, File::open(&whole)?, &mut writer, words)?.places == 0 {
            return Ok(());
        }
        let file = writer.into_inner().map_err(io::IntoInnerError::into_error)?;
        file.set_permissions(whole.metadata()?.permissions()).and_then(|()| files::sync(file))?;
        ensure!(version()? == before, "it was saved meanwhile; forget it again");
        staged.persist(&whole)?;
        Ok(files::sync(&File::open(folder)?)?)
    };
    replace().with_context(|| files::cannot_write(&whole))?;
    let (Some((before, text)), mut after) = (in_old_encoding(&whole), Vec::new()) else { return Ok(()) };
    if stream::copy(path, text.as_bytes(), &mut after, words)?.places > 0 {
        let is_replaced = files::replace(&whole, Some(&before), &text::encode_like(&before, str::from_utf8(&after)?))?;
        ensure!(is_replaced, "{} was saved meanwhile; forget it again", whole.display());
    }
    Ok(())
}

/// Where a file belongs whose name, or whose folder's name, holds the words.
pub fn renamed(path: &Path, words: &Words) -> Option<PathBuf> {
    let name = path.to_string_lossy();
    Some(words.in_path(&name)).filter(|spans| !spans.is_empty()).map(|spans| blank(&name, &spans).into())
}

pub fn rename(workspace: &Workspace, path: &Path, words: &Words) -> Result<()> {
    let Some(wanted) = renamed(path, words) else { return Ok(()) };
    move_aside(&workspace.path(path), &workspace.path(&wanted))?;
    // A folder whose name held the words goes with its last file.
    let folders = path.ancestors().skip(1).take_while(|folder| !wanted.starts_with(folder));
    folders.for_each(|folder| drop(std::fs::remove_dir(workspace.path(folder))));
    Ok(())
}
