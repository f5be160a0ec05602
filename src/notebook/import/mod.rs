//! Adding another assistant's notes, reminders and skills: a change for each, all in one run.

mod page;
mod plan;
mod undo;

use std::collections::{HashMap, HashSet};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub use page::{Page, Place, SkillFile};
pub use plan::{Added, PagePlan};

use super::people::HISTORY;
use super::{BLANK, Change, Edit, Notebook, Op, changes, new_change_id};
use crab_store::memory::{Origin, Property, set_property};
use crab_store::session::Log;
use crab_store::text;
use crab_store::workspace::{StateLog, stem};
use page::{mapped, relinked};

const RUN: &str = "import-";

/// A line of `state/imports`: every change of this run has been made.
#[derive(Serialize, Deserialize)]
struct Finished {
    run: String,
}

pub fn new_import_run() -> String {
    format!("{RUN}{}", text::random_id(5))
}

impl Change {
    pub(super) fn is_import(&self) -> bool {
        self.run.starts_with(RUN)
    }

    pub(super) fn imported_sessions(&self) -> impl Iterator<Item = &String> {
        self.ops.iter().filter_map(|op| if let Edit::Import { session } = &op.edit { Some(session) } else { None })
    }

    /// Also true of a change that lost only a word.
    fn is_forgotten(&self) -> bool {
        serde_json::to_string(self).is_ok_and(|logged| logged.contains(BLANK))
    }
}

impl Notebook<'_> {
    /// Notes these sessions down, before they are written, so that `undo` can find them.
    pub fn expect_sessions(&self, logs: &[Log]) -> Result<()> {
        let root = self.store.workspace.root();
        let op = |log: &Log| Op {
            path: log.path().strip_prefix(root).unwrap_or(log.path()).into(),
            key: None,
            edit: Edit::Import { session: log.id().into() },
        };
        let summary = format!("Imported: {}", text::count(logs.len(), "session"));
        if !logs.is_empty() {
            self.log(Change { id: new_change_id(), summary, ops: logs.iter().map(op).collect(), ..Change::default() })?;
        }
        Ok(())
    }

    pub fn add_pages(&self, pages: Vec<Page>) -> Result<Added> {
        let store = self.store;
        let finished = StateLog::<Finished>::new(&store.workspace, "imports");
        let mut seen: HashSet<String> = finished.since(Timestamp::MIN)?.into_iter().map(|it| it.value.run).collect();
        let finish = |run: &str| finished.append(store.clock.now(), Finished { run: run.into() });
        // A run that was cut short may have logged its last change and not made it.
        for change in changes(&store.workspace).since(Timestamp::MIN)?.into_iter().rev().map(|record| record.value) {
            let is_undone = change.takes_back().map(|undone| seen.insert(undone.clone()));
            if is_undone.is_none() && change.is_import() && seen.insert(change.run.clone()) {
                if !seen.contains(&change.id) && !change.is_forgotten() {
                    self.edit_files(&change)?;
                }
                finish(&change.run)?;
            }
        }
        let PagePlan { new, paths, added } = PagePlan::of(store, pages)?;
        for (id, path, page) in &new {
            let ops = self.ops(id, path, page, &paths)?;
            self.edit_files(&self.log(Change {
                id: id.clone(),
                summary: page.summary(),
                ops,
                ..Change::default()
            })?)?;
            let Place::Skill(files) = &page.place else { continue };
            for program in files.iter().filter(|file| file.is_program) {
                let program = store.workspace.path(path.with_file_name(&program.path));
                std::fs::set_permissions(program, PermissionsExt::from_mode(0o700))?;
            }
        }
        self.run.as_deref().filter(|_| !new.is_empty()).map(finish).transpose()?;
        Ok(added)
    }

    fn ops(&self, id: &str, path: &Path, page: &Page, paths: &HashMap<String, PathBuf>) -> Result<Vec<Op>> {
        let body = relinked(&page.body, paths);
        let create = |path: PathBuf, text| Op { path, key: None, edit: Edit::Create { text } };
        let present = self.store.workspace.read(path)?;
        let lines = match (&page.place, present) {
            (Place::Skill(files), _) => {
                // A skill is called what its folder is, and that may have got a number.
                let name = Property::text(stem(path.parent().unwrap_or(path)));
                let is_renamed = name != Property::text(&page.title);
                let text = set_property(&page.body, "name", Some(&name)).ok().filter(|_| is_renamed);
                let others = files.iter().map(|file| create(path.with_file_name(&file.path), file.text.clone()));
                return Ok([create(path.into(), text.unwrap_or(page.body.clone()))]
                    .into_iter()
                    .chain(others)
                    .collect());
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
                return Ok(vec![Op {
                    key,
                    ..create(path.into(), format!("---\n{}\n---\n{body}\n", front.join("\n")))
                }]);
            }
        };
        Ok(vec![Op::lines(path, None, Some(lines))])
    }
}
