//! The workspace as it was at one instant, taken while a gateway goes on writing.
//!
//! Files are copied, and then those that changed meanwhile, until a whole pass finds no change. crab
//! survives a crash at any instant, so it carries on from any such copy.

use std::collections::{BTreeMap, HashSet};
use std::fs::{File, Metadata};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

const PASSES: usize = 200;

pub struct Snapshot {
    /// The files' contents. It has no name, so nothing of it outlives the process.
    spool: File,
    pub files: BTreeMap<String, Copied>,
    /// Each with the reason.
    pub left_out: Vec<String>,
}

pub struct Copied {
    pub metadata: Metadata,
    start: u64,
    length: u64,
}

fn version(file: &Metadata) -> (u64, u64, i64, i64) {
    (file.ino(), file.len(), file.ctime(), file.ctime_nsec())
}

impl Snapshot {
    /// No file in `secrets` is taken, under whatever name. The copy is kept in the folder `scratch`.
    pub fn take(root: &Path, secrets: &[PathBuf], scratch: &Path) -> Result<Self> {
        let secrets = secrets.iter().filter_map(|path| path.metadata().ok()).map(|it| (it.dev(), it.ino())).collect();
        let mut snapshot =
            Self { spool: tempfile::tempfile_in(scratch)?, files: BTreeMap::new(), left_out: Vec::new() };
        for _ in 0..PASSES {
            let (found, before) = (snapshot.list(root, &secrets)?, snapshot.files.len());
            snapshot.files.retain(|name, it| found.get(name).is_some_and(|now| version(now) == version(&it.metadata)));
            if snapshot.files.len() == before && found.len() == before {
                return Ok(snapshot);
            }
            for (name, metadata) in found {
                let path = root.join(&name);
                snapshot.copy(name, metadata, &path).with_context(|| format!("cannot copy {}", path.display()))?;
            }
        }
        bail!("the workspace never stopped changing; try again when crab is less busy")
    }

    fn list(&mut self, root: &Path, secrets: &HashSet<(u64, u64)>) -> Result<BTreeMap<String, Metadata>> {
        let (mut found, mut entries) = (BTreeMap::new(), walkdir::WalkDir::new(root).follow_links(true).into_iter());
        self.left_out.clear();
        while let Some(entry) = entries.next() {
            let listed = entry.map_err(|error| (error.path().unwrap_or(root).to_owned(), io::Error::from(error)));
            let listed = listed.and_then(|entry| match entry.path().metadata() {
                Ok(metadata) => Ok((metadata, entry)),
                Err(error) => Err((entry.into_path(), error)),
            });
            let (metadata, entry) = match listed {
                Ok(listed) => listed,
                Err((path, _)) if path.is_symlink() => {
                    self.left_out.push(format!("{}, a link that cannot be followed", path.display()));
                    continue;
                }
                Err((_, error)) if error.kind() == ErrorKind::NotFound => continue,
                Err((path, error)) => return Err(error).with_context(|| format!("cannot read {}", path.display())),
            };
            let path = entry.path().strip_prefix(root)?;
            // Tools work in files/, and a link that one made there could lead to anything.
            if entry.path_is_symlink() && path.parent().is_some_and(|folder| folder.starts_with("files")) {
                self.left_out.push(format!("{}, which is a link", path.display()));
                if metadata.is_dir() {
                    entries.skip_current_dir();
                }
            } else if metadata.is_file() && !secrets.contains(&(metadata.dev(), metadata.ino())) {
                match path.to_str() {
                    Some(_) if entry.file_name().to_string_lossy().starts_with(".crab-") => {}
                    Some(name) => drop(found.insert(name.to_owned(), metadata)),
                    None => self.left_out.push(format!("{}, whose name is not UTF-8", path.display())),
                }
            }
        }
        Ok(found)
    }

    fn copy(&mut self, name: String, metadata: Metadata, path: &Path) -> io::Result<()> {
        if self.files.contains_key(&name) {
            return Ok(());
        }
        let start = self.spool.stream_position()?;
        let length = match File::open(path) {
            // It was moved, which the next pass will see.
            Err(error) if error.kind() == ErrorKind::NotFound => 0,
            file => io::copy(&mut file?, &mut self.spool)?,
        };
        self.files.insert(name, Copied { metadata, start, length });
        Ok(())
    }

    pub fn content(&self, file: &Copied) -> io::Result<impl Read> {
        (&self.spool).seek(SeekFrom::Start(file.start))?;
        Ok((&self.spool).take(file.length))
    }
}
