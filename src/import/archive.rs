//! Finding an export's files in folders, ZIPs and ZIPs within ZIPs. Every limit is checked before any of them is read.

use std::fs::File;
use std::io::{BufReader, Read};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result, ensure};
use crab_store::text;
use crab_store::workspace::is_litter;
use zip::read::OwnedZipFileEntry;
use zip::unstable::read::ZipIterable;

use super::lines::files;
use super::skipped::{Skipped, UNUSED};

const MAX_DEPTH: usize = 4;
const MAX_ZIPS: usize = 500;
const MAX_FILES: usize = 200_000;
const MAX_UNPACKED_BYTES: u64 = 32 << 30;
/// Chats unpack to about ten times their size, and one byte repeated to a thousand times.
const MAX_GROWTH: u64 = 500;
const ALWAYS_UNPACKED_BYTES: u64 = 64 << 20;
const LONGEST_NAME: usize = 1024;
/// How ChatGPT names what was uploaded to a chat. A ZIP among that is no part of the export.
const UPLOADS: [&str; 3] = ["file-", "file_", "files_"];

#[derive(Debug, thiserror::Error)]
#[error("{0}, so nothing was imported. If it is a real export, unpack it and name its folder")]
struct Refused(String);

pub(super) struct Member {
    /// What to call it in a message.
    pub name: String,
    pub size: u64,
    place: Place,
}

enum Place {
    Loose(PathBuf),
    Packed(Rc<File>, Box<OwnedZipFileEntry>),
}

impl Member {
    pub fn read(&self, work: impl FnOnce(&mut dyn Read) -> Result<()>) -> Result<()> {
        match &self.place {
            Place::Loose(path) => work(&mut File::open(path)?),
            Place::Packed(zip, entry) => unpack(zip, entry, work),
        }
    }
}

/// The library gives no more than the size that the entry states.
fn unpack(zip: &File, entry: &OwnedZipFileEntry, work: impl FnOnce(&mut dyn Read) -> Result<()>) -> Result<()> {
    let mut zip = BufReader::new(zip);
    work(&mut entry.as_ref().with_reader(&mut zip, zip::ZipReadOptions::new())?)
}

/// The JSON files whose name, or whose folder's name, starts with one of `wanted`.
pub(super) fn members(paths: &[PathBuf], wanted: &[&str], skipped: &mut Skipped) -> Result<Vec<Member>> {
    let mut search = Search { wanted, skipped, found: Vec::new(), zips: 0, files: 0, unpacked: 0, allowed: 0 };
    for path in paths {
        let name = path.file_name().unwrap_or(path.as_os_str()).to_string_lossy();
        if path.is_dir() {
            search.folder(path)?;
        } else if has_ending(path, "json") {
            search.loose(path, name.into())?;
        } else {
            search.outer_zip(path, &name, paths.len() == 1).map_err(|fault| match fault.is::<Refused>() {
                true => fault,
                false => fault.context(format!("cannot read {} as a ZIP; {FETCH_AGAIN}", path.display())),
            })?;
        }
    }
    search.found.sort_by(|one, other| one.name.cmp(&other.name));
    Ok(search.found)
}

const FETCH_AGAIN: &str = "if its download was cut short, fetch it again";

struct Search<'a> {
    wanted: &'a [&'a str],
    skipped: &'a mut Skipped,
    found: Vec<Member>,
    zips: usize,
    files: usize,
    unpacked: u64,
    /// What `unpacked` may come to within the present outer ZIP.
    allowed: u64,
}

impl Search<'_> {
    fn folder(&mut self, folder: &Path) -> Result<()> {
        for path in files(folder, "") {
            let name = path.strip_prefix(folder).unwrap_or(&path).to_string_lossy().into_owned();
            if is_clutter(&name) {
                continue;
            } else if is_part(&path) {
                let opened = self.outer_zip(&path, &name, false);
                self.unless_refused(&name, opened)?;
            } else if self.is_wanted(&path) {
                self.loose(&path, name)?;
            } else {
                self.skipped.add(name, UNUSED);
            }
        }
        Ok(())
    }

    fn loose(&mut self, path: &Path, name: String) -> Result<()> {
        self.found.push(Member { name, size: path.metadata()?.len(), place: Place::Loose(path.into()) });
        Ok(())
    }

    fn outer_zip(&mut self, path: &Path, name: &str, is_alone: bool) -> Result<()> {
        let zip = File::open(path)?;
        self.allowed = self.unpacked + zip.metadata()?.len().saturating_mul(MAX_GROWTH).max(ALWAYS_UNPACKED_BYTES);
        self.zip(zip, name, !is_alone, 1)
    }

    fn zip(&mut self, zip: File, name: &str, is_named: bool, depth: usize) -> Result<()> {
        // The two handles share a position, so the list is read to its end before anything is unpacked.
        let mut list = ZipIterable::try_new(BufReader::new(zip.try_clone()?), Default::default())?;
        (self.zips, self.files) = (self.zips + 1, self.files.saturating_add(list.len()));
        ensure!(self.zips <= MAX_ZIPS, Refused(format!("{name} is past the limit of {MAX_ZIPS} ZIPs")));
        ensure!(self.files <= MAX_FILES, Refused(format!("{name} is past the limit of {MAX_FILES} files in ZIPs")));
        let (zip, mut inner) = (Rc::new(zip), Vec::new());
        for entry in list.files()? {
            let entry = OwnedZipFileEntry::from(entry?);
            let own = entry.name()?.replace('\\', "/");
            let shown = if is_named { format!("{name}/{own}") } else { own.clone() };
            if entry.is_dir() || is_clutter(&own) {
                continue;
            } else if own.len() > LONGEST_NAME || !(is_part(own.as_ref()) || self.is_wanted(own.as_ref())) {
                self.skipped.add(shown, UNUSED);
                continue;
            }
            self.unpacked = self.unpacked.saturating_add(entry.size());
            let past = |limit: String| Refused(format!("{name} would unpack to more than the limit of {limit}"));
            ensure!(self.unpacked <= self.allowed, past(format!("{MAX_GROWTH} times the size of the download")));
            ensure!(self.unpacked <= MAX_UNPACKED_BYTES, past(format!("{} GiB", MAX_UNPACKED_BYTES >> 30)));
            if is_part(own.as_ref()) {
                inner.push((shown, entry));
            } else {
                let (size, place) = (entry.size(), Place::Packed(zip.clone(), entry.into()));
                self.found.push(Member { name: shown, size, place });
            }
        }
        for (name, entry) in inner {
            ensure!(depth < MAX_DEPTH, Refused(format!("{name} is nested past the limit of {MAX_DEPTH} ZIPs deep")));
            // A ZIP is read from its end, so it needs a file. This one has no name, and goes when it is closed.
            let mut copy = tempfile::tempfile().context("cannot make a temporary file; set TMPDIR")?;
            let copied = unpack(&zip, &entry, |bytes| Ok(std::io::copy(bytes, &mut copy).map(drop)?));
            let opened = copied.and_then(|()| self.zip(copy, &name, true, depth + 1));
            self.unless_refused(&name, opened)?;
        }
        Ok(())
    }

    /// One damaged ZIP among several ends nothing.
    fn unless_refused(&mut self, name: &str, opened: Result<()>) -> Result<()> {
        match opened {
            Err(fault) if fault.is::<Refused>() => return Err(fault),
            Err(fault) => {
                let cause = text::clip(&fault.to_string(), 50);
                self.skipped.add(name, format!("it cannot be read as a ZIP ({cause}); {FETCH_AGAIN}"));
            }
            Ok(()) => {}
        }
        Ok(())
    }

    fn is_wanted(&self, path: &Path) -> bool {
        has_ending(path, "json") && path.ancestors().take(2).any(|path| starts_with_any(path, self.wanted))
    }
}

fn has_ending(path: &Path, ending: &str) -> bool {
    path.extension().is_some_and(|own| own.eq_ignore_ascii_case(ending))
}

fn starts_with_any(path: &Path, starts: &[&str]) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    starts.iter().any(|start| name.starts_with(start))
}

/// Whether it is a ZIP that may hold more of the export.
fn is_part(path: &Path) -> bool {
    has_ending(path, "zip") && !starts_with_any(path, &UPLOADS)
}

/// What an operating system adds when it packs or shows a folder.
fn is_clutter(name: &str) -> bool {
    name.split('/').any(|part| part == "__MACOSX") || name.rsplit('/').next().is_some_and(is_litter)
}
