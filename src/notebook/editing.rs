//! What the owner changes in a note that they are looking at.

use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use crab_recall::OWNERS_PAGE;
use crab_store::memory::{Kind, Note, Property, title};
use crab_store::secret::MASK;
use crab_store::text;
use crab_store::vault::{Vault, is_note};
use crab_store::workspace::{Workspace, is_litter};
use sha2::{Digest, Sha256};

use super::names::free_path;
use super::splice::Splice;
use super::supersede::ensure_editable;
use super::{Edit, Notebook, Op, Saved};

const CHANGED: &str = "The note has been changed since you opened it, so your edit was not saved. \
                       Your text is still here. Open the note again to see what it says now.";

/// The note at a path that the owner gave, if that is one of crab's or one that it may read in the vault.
pub fn note_at(workspace: &Workspace, path: &Path) -> Result<Note> {
    let missing = || format!("There is no note at {}. It may have been renamed or forgotten.", path.display());
    ensure!(is_note(path) && workspace.path(path).is_file(), missing());
    if path.is_absolute() {
        let vault = Vault::open(workspace).ok().filter(|vault| vault.admits(path)).with_context(missing)?;
        return Ok(vault.read(path)?.note);
    } else if path == OWNERS_PAGE {
        return Ok(Note::parse(path, Kind::Knowledge, &text::read(&workspace.path(path))?));
    }
    let is_plain = |part| matches!(part, Component::Normal(name) if !is_litter(&name.to_string_lossy()));
    ensure!(path.components().all(is_plain) && Kind::of(path).is_some(), missing());
    Some(Note::read(workspace, path)?).filter(|note| !note.is_forgotten).with_context(missing)
}

/// Differs once the text of a note's file has changed.
pub fn version_of(text: &str) -> String {
    hex::encode(Sha256::digest(text))
}

/// Replaces what follows the properties, unless the file is no longer that `version`.
pub fn edit_body(notebook: &Notebook<'_>, note: &Note, version: &str, body: &str) -> Result<Saved> {
    let (workspace, body) = (notebook.workspace, text::with_lf(body));
    let saved = text::read(&workspace.path(&note.path))?;
    ensure!(version_of(&saved) == version, CHANGED);
    let masker = &notebook.memory.store.masker;
    let secrets = |text: &str| masker.mask_prose(&text.replace(MASK, "\n")).matches(MASK).count();
    ensure!(secrets(&body) <= secrets(&note.body), "That holds a password or key, and those are never kept in notes.");
    let old = text::with_lf(&saved);
    let head: String = old.lines().take(note.body_line()).flat_map(|line| [line, "\n"]).collect();
    let rest = old.get(head.len()..).unwrap_or_default();
    // The white space around the body stays as it is.
    let (above, below) = rest.split_once(&note.body).filter(|_| !note.body.is_empty()).unwrap_or_default();
    let typed = body.trim_start_matches('\n').trim_end();
    let above = if typed.starts_with([' ', '\t']) { above.trim_end_matches([' ', '\t']) } else { above };
    let new = format!("{head}{above}{typed}{below}");
    let Some(splice) = Splice::between(&old, &new) else {
        return Ok(Saved { path: note.path.clone(), receipt: "Nothing was changed.".into() });
    };
    let edited = splice.made_in(&saved).unwrap_or(new.clone());
    let (path, ops) = match new_path(notebook, note, &body)? {
        Some(path) => {
            let create = Op::at(&path, Edit::Create { text: edited });
            (path, vec![create, Op::at(&note.path, Edit::Remove { text: saved })])
        }
        None => (note.path.clone(), vec![Op::on(note, Edit::Splice(splice))]),
    };
    let receipt = notebook.commit_new(format!("Edited: {}", note.name()), ops)?;
    ensure!(text::with_lf(&text::read(&workspace.path(&path))?).lines().eq(new.lines()), CHANGED);
    Ok(Saved { path, receipt })
}

/// A title that only repeats the text follows it, unless that would break a link.
fn new_path(notebook: &Notebook<'_>, note: &Note, body: &str) -> Result<Option<PathBuf>> {
    let (name, wanted) = (text::normalize(&note.name()), title::from_text(body));
    let follows = Kind::ATOMIC.contains(&note.kind)
        && !body.trim().is_empty()
        && name == text::normalize(&title::from_text(&note.body))
        && name != text::normalize(&wanted)
        && !notebook.memory.index.is_linked(&note.name())?;
    let free = follows.then(|| free_path(notebook.workspace, note.kind, &wanted, &[]));
    Ok(free.map(|free| note.path.with_file_name(free.file_name().unwrap_or_default())))
}

/// Returns the receipt.
pub fn pin(notebook: &Notebook<'_>, note: &Note, is_pinned: bool) -> Result<String> {
    ensure!(Kind::of(&note.path).is_some(), "Only crab's own notes can be pinned.");
    ensure_editable(note)?;
    let ops = Op::set(note, "pinned", Property::Checkbox(is_pinned)).into_iter().collect();
    notebook.commit_new(format!("{}: {}", if is_pinned { "Pinned" } else { "Unpinned" }, note.name()), ops)
}
