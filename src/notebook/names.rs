//! The names of notes: which are free, and which are linked to.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use crab_store::memory::{Kind, Note, title};
use crab_store::text;
use crab_store::vault::Vault;
use crab_store::workspace::{Workspace, stem};

use super::Op;

/// The pages at the top of the workspace, whose names no note may take.
const TOP_PAGES: [&str; 4] = ["SOUL", "USER", "Home", "HEARTBEAT"];

/// The names that the notes, those of the vault around them, the top pages and `others` have, normalised. Links and
/// Windows both ignore case, and a link does not say which folder it means.
pub(super) fn taken_names(workspace: &Workspace, others: impl Iterator<Item = PathBuf>) -> HashSet<String> {
    let around = Vault::open(workspace).ok().filter(|vault| workspace.root().starts_with(vault.root()));
    let owners = around.iter().flat_map(|vault| vault.notes_in(vault.root()));
    let paths = Note::paths(workspace).chain(owners).chain(others).chain(TOP_PAGES.map(PathBuf::from));
    paths.map(|path| text::normalize(&stem(&path))).collect()
}

/// Finds a free name in `folder`, and adds it to those that are `taken`.
pub(super) fn take_name(taken: &mut HashSet<String>, folder: &str, wanted: &str) -> PathBuf {
    // A day's name is kept for its journal page.
    let is_day = |name: &str| name.parse::<jiff::civil::Date>().is_ok();
    let free = title::numbered(wanted).find(|name| !is_day(name) && taken.insert(text::normalize(name)));
    Path::new(folder).join(format!("{}.md", free.unwrap_or_default()))
}

/// A path for a new note, under a name that no note has, nor any that `planned` will create.
pub(super) fn free_path(workspace: &Workspace, kind: Kind, wanted: &str, planned: &[Op]) -> PathBuf {
    take_name(&mut taken_names(workspace, planned.iter().map(|op| op.path.clone())), kind.folder(), wanted)
}

pub(super) fn is_linked(workspace: &Workspace, path: &Path, apart_from: &[PathBuf]) -> bool {
    let name = text::normalize(&stem(path));
    let mut others = Note::paths(workspace)
        .filter(|other| !apart_from.contains(other))
        .filter_map(|other| text::read(&workspace.path(other)).ok());
    others.any(|text| title::linked_in(&text).any(|linked| text::normalize(linked) == name))
}
