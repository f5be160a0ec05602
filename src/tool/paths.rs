//! Which files the tools may reach, judged after every link is resolved.

use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use crab_store::config::expand_tilde;
use crab_store::memory::{Kind, Note, Origin, Status, journal};
use crab_store::vault::{self, Page, Vault};
use crab_store::workspace::{Workspace, files, is_own_name};

use super::Call;

#[derive(PartialEq)]
pub(super) enum Zone {
    Files,
    /// The rest of the workspace, with the path from its top.
    Workspace(PathBuf),
    /// A note or a folder in the owner's vault, with its whole path.
    Vault(PathBuf),
    /// One that the owner added.
    Folder,
    /// The copy of a repository that a plan works in.
    Worktree,
}

/// The real path, and where it lies. The file need not exist.
pub(super) fn locate(call: &Call<'_>, typed: &str) -> Result<(PathBuf, Zone)> {
    let (store, workspace) = (call.store, &call.store.workspace);
    if let Some(top) = call.worktree().map(|top| top.canonicalize()).transpose()? {
        let is_in = |path: &PathBuf| path.strip_prefix(&top).is_ok_and(|it| it.iter().all(|name| name != ".git"));
        let path = resolved(&top.join(typed.trim())).filter(is_in);
        return Ok((path.with_context(|| format!("{typed} is outside the repository"))?, Zone::Worktree));
    }
    let refusal = || format!("{typed} is outside the workspace and the folders that the owner added");
    let given = expand_tilde(typed.trim().as_ref())?;
    let path =
        resolved(&in_vault(workspace, &given)?.unwrap_or_else(|| workspace.path(given))).with_context(refusal)?;
    ensure!(!store.private_paths().iter().any(|private| path.starts_with(private)), refusal());
    if vault::is_owners(workspace, &path) {
        ensure!(
            Vault::open(workspace)?.admits(&path),
            "{typed} is outside the workspace's notes, and left out of the vault"
        );
        if path.is_dir() || vault::is_note(&path) {
            return Ok((path.clone(), Zone::Vault(path)));
        }
    }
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

/// A relative path that names nothing in the workspace may start at the vault, or be the name of a note there.
fn in_vault(workspace: &Workspace, given: &Path) -> Result<Option<PathBuf>> {
    let is_plain = given.components().all(|part| matches!(part, Component::Normal(_)));
    let is_free = is_plain && !given.starts_with("files") && !workspace.path(given).exists();
    let Some(vault) = is_free.then(|| Vault::open(workspace).ok()).flatten() else { return Ok(None) };
    let whole = vault.root().join(given);
    if whole.exists() {
        return Ok(Some(whole));
    }
    let is_crabs = given.iter().next().and_then(|top| top.to_str()).is_some_and(is_own_name);
    Ok(vault.find(&given.to_string_lossy())?.or((vault::is_note(given) && !is_crabs).then_some(whole)))
}

/// Where a write would go.
pub(super) fn writable(call: &Call<'_>, typed: &str) -> Result<(PathBuf, Zone)> {
    match locate(call, typed)? {
        (_, Zone::Workspace(_)) => {
            bail!(
                "write under files/. Notes, logs, identity, skills, reminders and plans change only through their own tools"
            )
        }
        found => Ok(found),
    }
}

/// Replaces a file with what `edit` makes of it. A worktree needs no undo, since the owner sees its diff.
pub(super) async fn rewrite<Content: AsRef<[u8]>>(
    call: &Call<'_>,
    typed: &str,
    edit: impl FnOnce(Option<&Path>) -> Result<Content>,
) -> Result<()> {
    match writable(call, typed)? {
        (path, Zone::Worktree) => {
            let (before, content) = (files::read(&path)?, edit(Some(&*path).filter(|it| it.exists()))?);
            ensure!(files::replace(&path, before.as_deref(), content.as_ref())?, "{typed} was changed meanwhile");
            Ok(())
        }
        (path, _) => call.tell(crate::notebook::rewrite(&call.notebook().await?, &path, edit)?),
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
    if let Zone::Vault(path) = zone {
        let is_own = |page: Page| !page.is_outside && !page.note.body.contains(vault::MARK);
        return path.is_dir() || Vault::open(workspace).and_then(|vault| vault.read(path)).is_ok_and(is_own);
    }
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
            let is_own = path.to_str().is_some_and(is_own_name);
            is_own || ["prompts", "skills"].iter().any(|folder| path.starts_with(folder))
        }
    }
}
