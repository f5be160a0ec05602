//! Taking back an import. Its notes link to each other, so they are judged together.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use crab_store::memory::{Note, title};
use crab_store::session::{CloseReason, Entry, Event, Incoming, Log, Said};
use crab_store::text::{self, BLANK};
use crab_store::workspace::{Workspace, files, stem};

use crate::notebook::{Change, Edit, Notebook, Op};

/// `changes` are newest first. Returns the lines of the receipt.
pub fn undo_import(notebook: &Notebook<'_>, changes: &[&Change]) -> Result<Vec<String>> {
    let workspace = notebook.workspace;
    let (mut sessions, mut entries, mut spared) = (0, 0, BTreeSet::new());
    let mut take_back = |change: &Change, ops: Vec<Op>, is_possible: bool| {
        let is_page = change.imported_sessions().next().is_none();
        entries += usize::from(is_possible && is_page);
        let stays = |op: &&Op| !is_possible && workspace.path(&op.path).exists();
        spared.extend(ops.first().filter(stays).map(|op| op.path.clone()));
        let undoing = notebook.log(change.undone_by(if is_possible { ops } else { Vec::new() }))?;
        if is_page {
            notebook.edit_files(&undoing)?;
            undoing.ops.iter().for_each(|op| remove_empty_skill_folders(workspace, &op.path));
        }
        anyhow::Ok(())
    };
    let fit = |ops: &[Op]| {
        !ops.is_empty() && ops.iter().all(|op| op.edit.fits(workspace.read(&op.path).ok().flatten().as_deref()))
    };
    // Lines go first, since they may have been added to a page that the same run made.
    let mut made = Vec::new();
    for &change in changes {
        let inverse = |op: &Op| Ok(Op { path: notebook.locate(op)?, key: op.key.clone(), edit: op.edit.inverse() });
        let ops: Vec<Op> = change.ops.iter().map(inverse).collect::<Result<_>>()?;
        match ops.first().map(|op| &op.edit) {
            Some(Edit::Remove { .. }) => made.push((change, ops)),
            Some(Edit::Discard { .. }) => {
                for session in change.imported_sessions() {
                    sessions += usize::from(discard(workspace, session)?);
                }
                take_back(change, ops, true)?;
            }
            _ => take_back(change, ops.clone(), fit(&ops))?,
        }
    }
    let going =
        unlinked(workspace, made.iter().filter(|(_, ops)| fit(ops)).map(|(_, ops)| ops[0].path.clone()).collect());
    for (change, ops) in made {
        let goes = going.contains(&ops[0].path);
        take_back(change, ops, goes)?;
    }
    notebook.memory.index.touch(Path::new("sessions"));
    notebook.memory.index.refresh(&*notebook.memory.on_reindex)?;
    let [sessions, entries] = [text::count(sessions, "session"), text::count(entries, "other item")];
    let left = spared
        .iter()
        .map(|path| format!("Left {} as it is, since it was changed or linked to afterwards", path.display()));
    Ok([format!("Undid the import of {sessions} and {entries}")].into_iter().chain(left).collect())
}

/// Those of `going` to which no note that stays links.
fn unlinked(workspace: &Workspace, mut going: HashSet<PathBuf>) -> HashSet<PathBuf> {
    let named: HashMap<String, PathBuf> = going.iter().map(|it| (text::normalize(&stem(it)), it.clone())).collect();
    let mut staying: Vec<PathBuf> = Note::paths(workspace).filter(|path| !going.contains(path)).collect();
    while let Some(path) = staying.pop() {
        let text = text::read(&workspace.path(path)).unwrap_or_default();
        let linked = title::linked_in(&text).map(text::normalize);
        staying.extend(linked.filter_map(|name| going.take(named.get(&name)?)));
    }
    going
}

/// Removes a session's log, and says whether there was one. An empty log takes its place if ids must
/// stay taken: those of messages that were forgotten, or its own, which names what was learned from it.
fn discard(workspace: &Workspace, session: &str) -> Result<bool> {
    let Ok(log) = Log::find(workspace, session) else { return Ok(false) };
    let blanked = log.entries().iter().filter_map(|Entry { time, event }| {
        let event = match event {
            Event::Message(Incoming { id, text, outside, .. })
                if outside.iter().chain([text]).any(|it| it.contains(BLANK)) =>
            {
                Event::Message(Incoming { id: id.clone(), ..Incoming::default() })
            }
            Event::Assistant(Said { id, text, .. }) if text.contains(BLANK) => {
                Event::Assistant(Said { id: id.clone(), ..Said::default() })
            }
            _ => return None,
        };
        Some(Entry { time: *time, event })
    });
    let mut kept: Vec<Entry> = blanked.collect();
    files::remove(log.path())?;
    if !kept.is_empty() || log.events().any(|event| matches!(event, Event::Learned { .. })) {
        kept.push(Entry { time: log.header.time, event: Event::Closed { reason: CloseReason::Imported } });
        Log::at(Log::finished_path(workspace, session), log.header.clone()).append_entries(kept)?;
    }
    Ok(true)
}

fn remove_empty_skill_folders(workspace: &Workspace, file: &Path) {
    let folders = file.ancestors().skip(1).take_while(|it| it.parent().is_some_and(|up| up.starts_with("skills")));
    folders.for_each(|folder| drop(std::fs::remove_dir(workspace.path(folder))));
}
