//! Adding another assistant's notes, reminders and skills: a change for each, all in one run.

mod earlier;
mod page;
mod plan;
mod spending;
mod undo;

use std::collections::{HashMap, HashSet};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use crab_store::memory::{Origin, Property, set_property};
use crab_store::session::Log;
use crab_store::text;
use crab_store::workspace::{StateLog, Workspace, stem};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::people::HISTORY;
use super::review::await_review;
use super::{Change, Edit, Notebook, Op, all_changes, new_change_id};
use page::{mapped, relinked};
use plan::NewPage;

pub use page::{Page, Place, SkillFile};
pub use plan::{Added, PagePlan};
pub use spending::SPENDS;
pub(super) use undo::undo_import;

/// A line of `state/imports`: every change of this run has been made.
#[derive(Serialize, Deserialize)]
struct Finished {
    run: String,
}

/// Notes these sessions down, before they are written, so that `undo` can find them.
pub fn expect_sessions(notebook: &Notebook<'_>, logs: &[Log]) -> Result<()> {
    if !logs.is_empty() {
        let op = |log: &Log| {
            let path = log.path().strip_prefix(notebook.workspace.root()).unwrap_or(log.path());
            Op::at(path, Edit::Import { session: log.id().into() })
        };
        let summary = format!("Imported: {}", text::count(logs.len(), "session"));
        notebook.log(Change::new(&new_change_id(), summary, logs.iter().map(op).collect()))?;
    }
    Ok(())
}

pub fn add_pages(notebook: &Notebook<'_>, pages: Vec<Page>) -> Result<Added> {
    let store = &*notebook.memory.store;
    let finished = StateLog::<Finished>::new(&store.workspace, "imports");
    let mut seen: HashSet<String> = finished.since(Timestamp::MIN)?.into_iter().map(|it| it.value.run).collect();
    let finish = |run: &str| finished.append(store.clock.now(), Finished { run: run.into() });
    // A run that was cut short may have logged its last change and not made it.
    for change in all_changes(&store.workspace)?.into_iter().rev() {
        let is_undone = change.takes_back().map(|undone| seen.insert(undone.clone()));
        if is_undone.is_none() && change.is_import() && seen.insert(change.run.clone()) {
            if !seen.contains(&change.id) && !change.is_forgotten() {
                notebook.edit_files(&change)?;
            }
            finish(&change.run)?;
        }
    }
    let PagePlan { new, pauses, paths, added } = PagePlan::of(store, pages)?;
    let has_changes = !new.is_empty() || !pauses.is_empty();
    for pause in pauses {
        notebook.commit_new(format!("Paused: {}", stem(&pause.path)), vec![pause])?;
    }
    for NewPage { id, path, summary, page } in &new {
        if page.text("status").as_deref() == Some("proposed") {
            await_review(notebook, id)?;
        }
        let ops = ops(notebook.workspace, id, path, page, &paths)?;
        notebook.edit_files(&notebook.log(Change::new(id, summary.clone(), ops))?)?;
        let Place::Skill(files) = &page.place else { continue };
        for program in files.iter().filter(|file| file.is_program) {
            let program = store.workspace.path(path.with_file_name(&program.path));
            std::fs::set_permissions(program, PermissionsExt::from_mode(0o700))?;
        }
    }
    notebook.run.as_deref().filter(|_| has_changes).map(finish).transpose()?;
    Ok(added)
}

fn ops(workspace: &Workspace, id: &str, path: &Path, page: &Page, paths: &HashMap<String, PathBuf>) -> Result<Vec<Op>> {
    let body = relinked(&page.body, paths);
    let create = |path: PathBuf, text| Op::at(path, Edit::Create { text });
    let present = workspace.read(path)?;
    let lines = match (&page.place, present) {
        (Place::Skill(files), _) => {
            // A skill is called what its folder is, and that may have got a number.
            let name = Property::text(stem(path.parent().unwrap_or(path)));
            let is_renamed = name != Property::text(&page.title);
            let text = set_property(&page.body, "name", Some(&name)).ok().filter(|_| is_renamed);
            let others = files.iter().map(|file| create(path.with_file_name(&file.path), file.text.clone()));
            return Ok([create(path.into(), text.unwrap_or(page.body.clone()))].into_iter().chain(others).collect());
        }
        (Place::Contact, Some(text)) if text.lines().any(|line| line.trim() == HISTORY) => body,
        (Place::Contact, _) => format!("\n{HISTORY}\n{body}"),
        (Place::Identity(_), _) | (Place::Journal(_), Some(_)) => format!("\n{body}"),
        (place, _) => {
            let own = [("id", id), ("type", &page.noun()), ("origin", &Origin::Import.to_string())]
                .map(|(name, value)| Property::text(value).lines(name));
            let more =
                page.properties.iter().map(|(name, value)| mapped(value, |text| relinked(text, paths)).lines(name));
            let front: Vec<String> = own.into_iter().chain(more).flatten().collect();
            let key = (!matches!(place, Place::Reminder { .. })).then(|| format!("note:{id}"));
            return Ok(vec![Op { key, ..create(path.into(), format!("---\n{}\n---\n{body}\n", front.join("\n"))) }]);
        }
    };
    Ok(vec![Op::lines(path, None, Some(lines))])
}
