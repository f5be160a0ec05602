//! The files that editors and sync tools leave among the notes.

use std::sync::LazyLock;

use regex::{Captures, Regex};

/// What each sync tool puts in the name of a conflict copy.
const CONFLICT_MARKS: [&str; 7] = [
    // Syncthing
    r"\.sync-conflict-",
    // Obsidian Sync, Nextcloud, ownCloud and Dropbox
    r"onflicted copy|\((?:case clash from |Case Conflict)",
    // Dropbox in other languages
    r"\([^()]*(?:Konflikt stehende Kopie|[Cc]opie en conflit|[Cc]opia (?:en conflicto|conflictiva|in conflitto)|[Cc]ópia em conflito)",
    // Seafile
    r"\(SFConflict ",
    // Older ownCloud
    r"_conflict(?:_[^/]*)?-[0-9]{8}-[0-9]{6}",
    // pCloud
    r"[(\[]conflicted(?: [0-9]+)?[)\]]",
    // Synology Drive
    r"-[0-9]{6}-[0-9]{4}_[A-Za-z]*Conflict",
];

static CONFLICT: LazyLock<Regex> = LazyLock::new(|| Regex::new(&CONFLICT_MARKS.join("|")).expect("a valid pattern"));

/// Hidden files (`.obsidian`, `.trash`), temporary files and conflict copies.
pub fn is_litter(file_name: &str) -> bool {
    file_name.starts_with(['.', '~']) || is_conflict_copy(file_name)
}

pub fn is_conflict_copy(file_name: &str) -> bool {
    // Most commands meet no such name, and need not build the pattern.
    ["onfli", "clash"].iter().any(|part| file_name.contains(part)) && CONFLICT.is_match(file_name)
}

/// A title that will not be skipped as a conflict copy.
pub fn unlike_conflict_copy(title: &str) -> String {
    let mut title = title.to_owned();
    while is_conflict_copy(&title) {
        title =
            CONFLICT.replace_all(&title, |mark: &Captures<'_>| mark[0].replace([' ', '.', '_', '(', '['], "-")).into();
    }
    title
}
