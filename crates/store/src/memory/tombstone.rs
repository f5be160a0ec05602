//! `state/forgotten`: the ids of the notes that release 0.1 forgot, each as a file. It kept nothing else of them.

use std::path::PathBuf;

use jiff::{Timestamp, ToSpan, tz::TimeZone};

use super::erasure::Erasures;
use super::{Note, Origin};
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

/// Whether crab wrote this note before its id was forgotten. Any other with that id is a new one.
pub(super) fn covers(workspace: &Workspace, note: &Note) -> bool {
    let made = note.id().and_then(|id| Timestamp::try_from(path(workspace, id).metadata().ok()?.modified().ok()?).ok());
    let last_day = made.map(|made| made.to_zoned_datetime(TimeZone::UTC).date().saturating_add(1.day()));
    let is_from_then = |last_day| note.date("created").is_some_and(|created| created <= last_day);
    last_day.is_some_and(|day| note.origin() == Origin::Import || (note.text("origin").is_some() && is_from_then(day)))
}

pub fn ids(workspace: &Workspace) -> impl Iterator<Item = String> {
    workspace
        .files_in(FOLDER, "jsonl")
        .filter_map(|path| String::from_utf8(hex::decode(path.file_stem()?.to_str()?).ok()?).ok())
}
