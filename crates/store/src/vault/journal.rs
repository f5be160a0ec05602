//! crab's journal beside the owner's daily notes.

use std::path::PathBuf;

use jiff::civil::Date;

use super::Vault;
use crate::memory::{journal, title};
use crate::workspace::Workspace;

fn around(workspace: &Workspace) -> Option<Vault<'_>> {
    Vault::open(workspace).ok().filter(|vault| workspace.root().starts_with(vault.root()))
}

/// A day's page. In the owner's vault a new one has a longer name, or `[[2026-12-25]]` could lead to it.
pub fn journal_page(workspace: &Workspace, day: Date) -> PathBuf {
    let (usual, longer) = (journal::path(day), journal::longer_path(day));
    let would_shadow = |vault: Vault<'_>| {
        vault.root() != workspace.root() || vault.settings.daily.is_set_up || vault.daily_note(day).is_some()
    };
    let is_longer = workspace.path(&longer).exists()
        || (!workspace.path(&usual).exists() && around(workspace).is_some_and(would_shadow));
    if is_longer { longer } else { usual }
}

/// A link from the journal to the owner's note of that day, if they have one.
pub fn daily_link(workspace: &Workspace, day: Date) -> Option<String> {
    let vault = around(workspace)?;
    Some(title::link(vault.inside(&vault.daily_note(day)?).with_extension("").to_str()?))
}
