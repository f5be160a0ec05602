//! Paths that start at the user's home folder.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

pub fn expand_tilde(path: &Path) -> Result<PathBuf> {
    match path.strip_prefix("~") {
        Ok(rest) => Ok(std::env::home_dir().context("HOME is not set")?.join(rest)),
        Err(_) => Ok(path.to_owned()),
    }
}
