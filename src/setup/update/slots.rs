//! The program, and what an update keeps beside it.
//!
//! Each change is one rename, so the program is always whole. While `fallback` exists, the new program is on
//! probation. Later versions must keep these names, since one version starts an update and the next may end it.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use crab_store::workspace::files;

pub struct Slots {
    pub program: PathBuf,
    folder: PathBuf,
    /// What is about to be installed.
    pub candidate: PathBuf,
    /// What the program replaced, until it has proved itself.
    pub fallback: PathBuf,
    /// The same from then on.
    pub previous: PathBuf,
    /// Says where the program came from. `install.sh` writes it too.
    pub source: PathBuf,
    /// The same for one that is on probation.
    coming: PathBuf,
}

impl Slots {
    pub fn beside(program: &Path) -> Self {
        let folder = program.with_file_name(".crab-update");
        let [fallback, previous, source, coming] =
            ["fallback", "previous", "source", "coming"].map(|name| folder.join(name));
        // The installer of an update that was killed may still deliver its own.
        let candidate = folder.join(format!("candidate-{}", std::process::id()));
        Self { program: program.into(), folder, candidate, fallback, previous, source, coming }
    }

    /// Nothing while an update runs.
    pub fn try_lock(&self) -> Result<Option<File>> {
        let folder = files::make_folder(&self.folder).and_then(|()| File::open(&self.folder));
        let folder = folder.with_context(|| files::cannot_write(&self.folder))?;
        match folder.try_lock() {
            Err(TryLockError::WouldBlock) => Ok(None),
            locked => locked.map(|()| Some(folder)).with_context(|| format!("cannot lock {}", self.folder.display())),
        }
    }

    /// Removes what a killed update was still writing.
    pub fn tidy(&self) -> Result<()> {
        let paths = self.folder.read_dir()?.flatten().map(|entry| entry.path());
        let is_kept = |path: &PathBuf| {
            [&self.fallback, &self.previous, &self.source].contains(&path)
                || (*path == self.coming && self.is_on_probation())
        };
        paths.filter(|path| !is_kept(path)).try_for_each(|path| files::remove(&path))
    }

    pub fn is_on_probation(&self) -> bool {
        self.fallback.exists()
    }

    pub fn is_the_program(&self, slot: &Path) -> Result<bool> {
        Ok(files::read(slot)? == files::read(&self.program)?)
    }

    pub fn note_source(&self, source: &str) -> Result<()> {
        files::update(&self.source, |_| Ok(Some(format!("{source}\n"))))
    }

    pub fn swap(&self, source: Option<&str>) -> Result<()> {
        // A swap that was cut short may have left its own.
        self.coming.exists().then(|| files::remove(&self.coming)).transpose()?;
        source.map(|source| files::create(&self.coming, format!("{source}\n"))).transpose()?;
        files::sync(&File::open(&self.candidate)?)?;
        files::copy(&self.program, &self.fallback)?;
        files::rename(&self.candidate, &self.program)
    }

    pub fn confirm(&self) -> Result<()> {
        // The swap was cut short before its rename.
        if self.is_the_program(&self.fallback)? {
            return files::remove(&self.fallback);
        }
        self.coming.exists().then(|| files::rename(&self.coming, &self.source)).transpose()?;
        files::rename(&self.fallback, &self.previous)
    }

    pub fn fall_back(&self) -> Result<()> {
        files::rename(&self.fallback, &self.program)
    }
}
