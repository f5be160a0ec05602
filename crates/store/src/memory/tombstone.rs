//! `state/forgotten`: the ids of the notes that release 0.1 forgot, each as a file. It kept nothing else of them.

use std::path::PathBuf;

use jiff::{Timestamp, ToSpan, civil::Date, tz::TimeZone};

use super::erasure::Erasures;
use crate::workspace::Workspace;

const FOLDER: &str = "state/forgotten";

/// An id that was typed by hand may hold anything, so the file's name is its bytes in hex.
fn path(workspace: &Workspace, id: &str) -> PathBuf {
    workspace.path(format!("{FOLDER}/{}.jsonl", hex::encode(id)))
}

/// Whether a note with this id was forgotten, by any release.
pub fn exists(workspace: &Workspace, id: &str) -> bool {
    path(workspace, id).exists() || Erasures::of(workspace).has_deleted(id)
}

/// The last day, in any time zone, on which the note with this id may have been forgotten.
pub(super) fn last_day(workspace: &Workspace, id: &str) -> Option<Date> {
    let made = Timestamp::try_from(path(workspace, id).metadata().ok()?.modified().ok()?).ok()?;
    Some(made.to_zoned_datetime(TimeZone::UTC).date().saturating_add(1.day()))
}

pub fn ids(workspace: &Workspace) -> impl Iterator<Item = String> {
    workspace
        .files_in(FOLDER, "jsonl")
        .filter_map(|path| String::from_utf8(hex::decode(path.file_stem()?.to_str()?).ok()?).ok())
}
