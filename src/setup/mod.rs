//! Looking after a home as a whole: checking it, backing it up, restoring it and running it as a service.

mod archive;
pub mod backup;
pub mod doctor;
pub mod restore;
pub mod secrets;
pub mod settings;
mod snapshot;
pub mod unit;

use std::path::Path;

use anyhow::{Context, Result};

/// Those that it makes are private, since the names of notes are facts.
pub fn make_folder(path: &Path) -> Result<()> {
    let made = crab_store::workspace::files::make_folder(path);
    made.with_context(|| format!("cannot create {}", path.display()))
}

/// A path as it can be pasted into a shell.
pub fn quoted(path: &Path) -> String {
    let text = path.to_string_lossy();
    let is_plain = text.chars().all(|character| character.is_alphanumeric() || "/._-".contains(character));
    if is_plain { text.into_owned() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}
