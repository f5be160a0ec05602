//! Where the vault is.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::filter::Filter;

pub(super) const SETTINGS: &str = ".obsidian";

/// What the configuration says of a vault that crab may read.
#[derive(Clone, Debug)]
pub struct VaultPlace {
    pub root: PathBuf,
    /// crab's home, which may lie in it.
    pub(super) home: PathBuf,
    pub(super) ignored: Vec<Filter>,
}

impl VaultPlace {
    /// `root` may be missing for now.
    pub fn new(root: &Path, home: &Path, ignore: &[String]) -> Result<Self> {
        let real = root.ancestors().find_map(|it| Some(it.canonicalize().ok()?.join(root.strip_prefix(it).ok()?)));
        let real: PathBuf = real.as_deref().unwrap_or(root).components().collect();
        let filter = |typed: &String| {
            let whole = typed.strip_prefix("~/").and_then(|rest| Some(std::env::home_dir()?.join(rest)));
            let whole = whole.unwrap_or_else(|| typed.into());
            let inside = whole.strip_prefix(root).or(whole.strip_prefix(&real));
            Filter::of_crab(&inside.map_or(typed.clone(), |inside| format!("/{}", inside.display())))
                .with_context(|| format!("`{typed}` is not a valid pattern"))
        };
        let ignored = ignore.iter().filter(|typed| !typed.trim().is_empty()).map(filter).collect::<Result<_>>()?;
        Ok(Self { root: real, home: home.canonicalize()?, ignored })
    }

    /// Whether the owner's list names this file. It needs nothing from the vault.
    pub fn ignores(&self, file: &Path) -> bool {
        let inside = file.strip_prefix(&self.root).unwrap_or(file).to_string_lossy();
        self.ignored.iter().any(|filter| filter.hides(&inside, false))
    }
}

pub fn is_vault(folder: &Path) -> bool {
    folder.join(SETTINGS).is_dir()
}

/// The Obsidian vault that a folder lies in, or is.
pub fn around(folder: &Path) -> Option<&Path> {
    folder.ancestors().find(|folder| is_vault(folder))
}
