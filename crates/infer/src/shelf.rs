//! Attention caches on disk. A file holds a count, that many tokens, and their pages.

use std::fs::{DirBuilder, File};
use std::io::{Read, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Result, ensure};
use bytemuck::{cast_slice, cast_slice_mut};
use sha2::{Digest, Sha256};

use crate::Cache;

/// What a folder may hold, of all models together.
const MOST_BYTES: u64 = 4_000_000_000;
const MOST_SHARED: usize = 64;
const MOST_PRIVATE: usize = 4;

pub struct Shelf<'a> {
    pub folder: &'a Path,
    /// Names the weights, and starts the name of each of their files.
    pub model: &'a str,
    pub is_private: bool,
}

pub struct Saved {
    path: PathBuf,
    /// At its first page.
    file: File,
    pub tokens: Vec<u32>,
}

impl Shelf<'_> {
    pub fn list(&self) -> Vec<Saved> {
        let entries = std::fs::read_dir(self.folder).into_iter().flatten().flatten();
        let own = entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(self.model));
        own.filter_map(|entry| Saved::open(entry.path()).inspect_err(|_| discard(&entry.path())).ok()).collect()
    }

    /// Saves the first `length` tokens of `cache`, or notes that they were used again.
    pub fn put(&self, cache: &Cache, length: usize) -> Result<()> {
        let tokens: &[u8] = cast_slice(&cache.tokens()[..length]);
        let path = self.folder.join(format!("{}-{}", self.model, hex::encode(&Sha256::digest(tokens)[..8])));
        if let Ok(file) = File::open(&path) {
            return Ok(file.set_modified(SystemTime::now())?);
        }
        DirBuilder::new().recursive(true).mode(0o700).create(self.folder)?;
        // Not synced: the checksums show what a power cut has damaged.
        let mut file = tempfile::NamedTempFile::new_in(self.folder)?;
        file.write_all(&[&(length as u32).to_le_bytes(), tokens].concat())?;
        cache.save(length, &mut file)?;
        file.persist(path)?.set_modified(SystemTime::now())?;
        self.trim()
    }

    /// Drops the least recently used files, among which those of an interrupted write end up.
    fn trim(&self) -> Result<()> {
        let entries = std::fs::read_dir(self.folder)?.flatten();
        let described = entries.filter_map(|entry| {
            let file = entry.metadata().ok()?;
            Some((file.modified().ok()?, file.len(), entry.path()))
        });
        let mut files: Vec<_> = described.collect();
        files.sort_unstable();
        let (mut bytes, most) = (0, if self.is_private { MOST_PRIVATE } else { MOST_SHARED });
        for (index, (_, size, path)) in files.iter().rev().enumerate() {
            bytes += size;
            if index >= most || bytes > MOST_BYTES {
                discard(path);
            }
        }
        Ok(())
    }
}

impl Saved {
    fn open(path: PathBuf) -> Result<Self> {
        let (mut file, mut count) = (File::open(&path)?, [0; 4]);
        file.read_exact(&mut count)?;
        let count = u32::from_le_bytes(count);
        ensure!(4 * u64::from(count) < file.metadata()?.len(), "the cache is cut short");
        let mut tokens = vec![0; count as usize];
        file.read_exact(cast_slice_mut(&mut tokens))?;
        Ok(Self { path, file, tokens })
    }

    /// Its first `length` tokens. A damaged file is removed, so that it is written anew.
    pub fn load(mut self, empty: Cache, length: usize) -> Option<Cache> {
        empty.restore(&self.tokens, length, &mut self.file).inspect_err(|_| discard(&self.path)).ok()
    }
}

/// Another process may have been first.
fn discard(path: &Path) {
    let _ = std::fs::remove_file(path);
}
