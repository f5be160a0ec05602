//! Which files the tools may reach, judged after every link is resolved.

use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use crab_store::Store;
use crab_store::config::expand_tilde;
use crab_store::memory::{Kind, Note, Origin, Status, journal};
use crab_store::workspace::Workspace;

#[derive(PartialEq)]
pub(super) enum Zone {
    Files,
    /// The rest of the workspace, with the path from its top.
    Workspace(PathBuf),
    /// One that the owner added.
    Folder,
}

/// The real path, and where it lies. The file need not exist.
pub(super) fn locate(store: &Store, typed: &str) -> Result<(PathBuf, Zone)> {
    let workspace = &store.workspace;
    let refusal = || format!("{typed} is outside the workspace and the folders that the owner added");
    let path = resolved(&workspace.path(expand_tilde(typed.trim().as_ref())?)).with_context(refusal)?;
    ensure!(!store.private_paths().iter().any(|private| path.starts_with(private)), refusal());
    let is_in = |folder: PathBuf| folder.canonicalize().is_ok_and(|folder| path.starts_with(folder));
    let mut added = store.config.tools.folders.iter().filter_map(|folder| expand_tilde(folder.as_ref()).ok());
    let zone = match path.strip_prefix(workspace.root()) {
        _ if is_in(workspace.path("files")) => Zone::Files,
        // Obsidian's plugins and git keep their credentials in hidden folders.
        Ok(inside) if !inside.iter().any(|name| name.as_encoded_bytes().starts_with(b".")) => {
            Zone::Workspace(inside.into())
        }
        Err(_) if !is_in(store.home.path().into()) && added.any(|folder| is_in(store.home.path().join(folder))) => {
            Zone::Folder
        }
        _ => bail!(refusal()),
    };
    Ok((path, zone))
}

/// Where a write would go, and whether that is in `files/`.
pub(super) fn writable(store: &Store, typed: &str) -> Result<(PathBuf, bool)> {
    match locate(store, typed)? {
        (_, Zone::Workspace(_)) => {
            bail!("write under files/. Notes, logs, identity, skills and reminders change only through their own tools")
        }
        (path, zone) => Ok((path, zone == Zone::Files)),
    }
}

fn resolved(path: &Path) -> Option<PathBuf> {
    let existing = path.ancestors().find(|ancestor| ancestor.symlink_metadata().is_ok())?;
    let mut real = existing.canonicalize().ok()?;
    for name in path.strip_prefix(existing).ok()?.components() {
        matches!(name, Component::Normal(_)).then(|| real.push(name))?;
    }
    Some(real)
}

/// Whether only the owner, or a model that had read nothing from outside, can have written a file or named a folder.
pub(super) fn is_trusted(workspace: &Workspace, zone: &Zone) -> bool {
    let Zone::Workspace(path) = zone else { return false };
    match Kind::of(path) {
        _ if workspace.path(path).is_dir() => true,
        Some(_) => Note::read(workspace, path).is_ok_and(|note| {
            let is_accepted = path.starts_with("memory") && note.status() == Status::Active;
            note.status() != Status::Proposed
                && !note.is_marked()
                && !note.body.contains(Note::ITEM_MARK)
                && (note.origin() != Origin::Outside || is_accepted)
                && !journal::sections(&note.body).iter().any(|section| section.outside)
        }),
        None if path.starts_with("reminders") => {
            let text = workspace.read(path).ok().flatten();
            text.is_some_and(|text| !Note::parse(path, Kind::Task, &text).is_marked())
        }
        None => {
            let is_own = path.to_str().is_some_and(crab_store::workspace::is_own_name);
            is_own || ["prompts", "skills"].iter().any(|folder| path.starts_with(folder))
        }
    }
}
