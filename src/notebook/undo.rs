//! Taking back a change, or a whole run of them, without touching what the owner did since.

use std::collections::HashSet;

use anyhow::{Context, Result, ensure};
use crab_store::memory::{Kind, Note, Status};
use crab_store::workspace::{Record, Workspace, stem};

use super::events::{NOTIFY, undo_event};
use super::import::undo_import;
use super::names::is_linked;
use super::review::await_review;
use super::{Change, Edit, Notebook, Op, all_changes, changes, kept};

/// `id` names a change or a run. Without one it is the last run that has not been undone.
///
/// Done again in the same run, it finishes what it began and takes back nothing else.
pub async fn undo(notebook: &Notebook<'_>, id: Option<&str>) -> Result<String> {
    let (may_notify, id) = (id.is_some_and(|id| id.ends_with(NOTIFY)), id.map(|id| id.trim_end_matches(NOTIFY)));
    let all = all_changes(notebook.workspace)?;
    let (begun, before): (Vec<&Change>, Vec<_>) = all.iter().partition(|it| Some(&it.run) == notebook.run.as_ref());
    // One that had to be left is passed over, and can be tried again by its id.
    let undoing =
        before.iter().filter_map(|change| if id.is_some() { change.takes_back() } else { change.undoes.as_ref() });
    let undone: HashSet<&String> = undoing.chain(begun.iter().flat_map(|change| &change.undoes)).collect();
    let standing = || all.iter().rev().filter(|change| change.undoes.is_none() && !undone.contains(&change.id));
    let first = begun.first().and_then(|begun| all.iter().find(|change| Some(&change.id) == begun.undoes.as_ref()));
    let id = match id {
        Some(id) => id,
        None => &first.or_else(|| standing().next()).context("there is nothing to undo")?.run,
    };
    let chosen: Vec<&Change> = standing().filter(|change| change.id == id || change.run == id).collect();
    ensure!(
        !chosen.is_empty() || !begun.is_empty(),
        "`{id}` is no change or run that can be undone; `crab memory log` lists them"
    );
    let (imports, mut chosen): (Vec<&Change>, Vec<_>) = chosen.into_iter().partition(|change| change.is_import());
    // What was learned from imported conversations goes with them.
    let sessions: HashSet<&String> = imports.iter().flat_map(|change| change.imported_sessions()).collect();
    chosen.extend(standing().filter(|change| change.session.as_ref().is_some_and(|its| sessions.contains(its))));
    let mut receipt: Vec<String> = begun.iter().map(|change| change.summary.clone()).collect();
    for change in chosen {
        if let Some(outcome) = undo_event(notebook, change, may_notify).await? {
            receipt.push(outcome);
            continue;
        }
        let (ops, spared) = inverse(notebook, change)?;
        let undoing = change.undone_by(ops);
        if !undoing.ops.is_empty() {
            receipt.push(undoing.summary.clone());
        }
        let is_of_files = change.ops.iter().any(|op| matches!(op.edit, Edit::File { .. }));
        let why = if is_of_files { "afterwards, or its copy is no longer kept" } else { "or linked to afterwards" };
        receipt.extend(spared.iter().map(|name| format!("Left “{name}” as it is, since it was changed {why}")));
        for op in undoing.ops.iter().filter(|op| proposes_again(op)) {
            let note = Note::read(notebook.workspace, &notebook.locate(op)?).ok();
            if let Some(id) = note.as_ref().and_then(Note::id) {
                await_review(notebook, id)?;
            }
        }
        notebook.commit_change(undoing)?;
    }
    if !imports.is_empty() {
        receipt.extend(undo_import(notebook, &imports)?);
    }
    Ok(if receipt.is_empty() { "Nothing of it was left to undo.".into() } else { receipt.join("\n") })
}

/// The latest change that is not itself an undoing.
pub fn last_change(workspace: &Workspace) -> Result<Option<Record<Change>>> {
    changes(workspace).last(|change| change.undoes.is_none())
}

fn proposes_again(op: &Op) -> bool {
    matches!(&op.edit, Edit::Set { after: Some(after), .. } if after.values() == [Status::Proposed.to_string()])
}

/// The ops that take a change back, and the names of the files that they leave alone.
fn inverse(notebook: &Notebook<'_>, change: &Change) -> Result<(Vec<Op>, Vec<String>)> {
    let workspace = notebook.workspace;
    let own: Vec<_> = change.ops.iter().map(|op| notebook.locate(op)).collect::<Result<_>>()?;
    let (mut ops, mut spared) = (Vec::new(), Vec::new());
    for (at, op) in change.ops.iter().enumerate().rev() {
        let (path, edit) = (own[at].clone(), op.edit.inverse());
        if let Edit::File { before, after } = &edit {
            match kept::fits(workspace, &workspace.path(&path), before.as_deref(), after.as_deref()) {
                true => ops.push(Op::at(path, edit)),
                false => spared.push(path.display().to_string()),
            }
            continue;
        }
        let now = workspace.read(&path)?;
        let fits = match &edit {
            Edit::Remove { .. } => {
                // The same change may have gone on to edit the file that it made.
                let is_own_edit =
                    |text: &str| own[at + 1..].contains(&path) && !spared.contains(&stem(&path)) && !text.is_empty();
                (edit.fits(now.as_deref()) || now.as_deref().is_some_and(is_own_edit))
                    && !is_linked(workspace, &path, &own)
            }
            _ => edit.fits(now.as_deref()),
        };
        match fits {
            true => ops.push(Op { path, key: op.key.clone(), edit }),
            false if now.is_some() && !spared.contains(&stem(&path)) => spared.push(stem(&path)),
            false => {}
        }
    }
    // If the new note stays, what it replaced must stay replaced, and whom it links to must stay too.
    let made_note = change.ops.first().is_some_and(|op| {
        matches!(op.edit, Edit::Create { .. }) && Kind::of(&op.path).is_some_and(|kind| Kind::ATOMIC.contains(&kind))
    });
    if made_note && spared.contains(&stem(&own[0])) {
        ops.clear();
    }
    Ok((ops, spared))
}
