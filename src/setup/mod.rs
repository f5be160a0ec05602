//! Looking after a home as a whole: checking it, backing it up, restoring it, running it as a service and updating crab.

mod archive;
pub mod backup;
pub mod doctor;
pub mod restore;
pub mod secrets;
pub mod service;
pub mod settings;
mod snapshot;
pub mod update;

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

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

/// Runs a program to its end, out of reach of Ctrl-C. Returns what it printed, or fails with what it complained of.
fn output_of(command: &mut Command) -> Result<String> {
    let name = command.get_program().to_string_lossy().into_owned();
    let output =
        command.stdin(Stdio::null()).process_group(0).output().with_context(|| format!("cannot run {name}"))?;
    let complaint = crab_store::text::one_line(&String::from_utf8_lossy(&output.stderr));
    ensure!(output.status.success(), "{} ({})", complaint.trim_start_matches("crab: "), output.status);
    Ok(String::from_utf8_lossy(&output.stdout).trim().into())
}
