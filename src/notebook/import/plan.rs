//! Which pages are new, and where each goes.
//!
//! The log of changes is the record of what came before. A change's id starts with a hash of where
//! its page came from, never of what it says, so forgetting leaves nothing to guess from.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use crab_recall::digest;
use crab_store::Store;
use crab_store::memory::erasure::Erasures;
use crab_store::memory::{Kind, title, tombstone};
use crab_store::text;
use crab_store::vault::journal_page;
use crab_store::workspace::Workspace;
use serde::{Deserialize, Serialize};

use super::earlier::{Earlier, earlier, wording};
use super::spending::{SPENDS, running_unasked};
use super::{Page, Place};
use crate::notebook::names::{take_name, taken_names};
use crate::notebook::{Edit, Op, all_changes};

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Added {
    /// By what they are called.
    pub new: BTreeMap<String, usize>,
    pub known: usize,
    /// How many wait for review, since they may retell something that was forgotten. They are not among `new`.
    pub proposed: usize,
    /// Where each stands that is, or cannot be told from, something that was forgotten.
    pub withheld: Vec<String>,
    /// The jobs that wait to be started, by the reason.
    pub paused: BTreeMap<String, Vec<PathBuf>>,
}

pub(super) struct NewPage {
    pub id: String,
    pub path: PathBuf,
    /// That of the page as the source has it, by which it is known again.
    pub summary: String,
    pub page: Page,
}

#[derive(Default)]
pub struct PagePlan {
    pub(super) new: Vec<NewPage>,
    /// They pause the jobs that an earlier import of this source set running.
    pub(super) pauses: Vec<Op>,
    /// The file of every note, new or not, by what the source calls it.
    pub(super) paths: HashMap<String, PathBuf>,
    pub added: Added,
}

impl PagePlan {
    pub fn of(store: &Store, pages: Vec<Page>) -> Result<Self> {
        let workspace = &store.workspace;
        let (changes, erasures) = (all_changes(workspace)?, Erasures::of(workspace));
        let (mut plan, mut earlier) = (Self::default(), earlier(workspace, &changes));
        let (mut runs, mut counts) = (HashSet::new(), HashMap::<String, usize>::new());
        let mut taken = taken_names(workspace, workspace.files_in("reminders", "md"));
        let mut people = HashMap::<String, PathBuf>::new();
        for mut page in pages {
            page.mask(&store.masker);
            let (origin, wording) =
                (format!("i{:012x}", digest(&page.key) as u64 >> 16), wording(&page.summary(), &page.body));
            let before = earlier.entry(origin.clone()).or_default();
            let id = format!("{origin}-{}", before.len() + 1);
            runs.extend(before.first().into_iter().chain(before.last()).map(|it| it.run.clone()));
            if page.is_left_out {
                continue;
            }
            let number = *counts.entry(page.from.clone()).and_modify(|number| *number += 1).or_insert(1);
            let place = if page.has_id { page.from.clone() } else { format!("entry {number} of {}", page.from) };
            // Words that are still in the log were not the ones forgotten. Any others may be.
            let is_cleared = !page.has_id && before.iter().any(|it| it.wording == wording && !it.is_forgotten);
            let forgotten: Vec<&Earlier> = before.iter().filter(|it| it.is_forgotten && !is_cleared).collect();
            let is_doubtful = !forgotten.is_empty() && !matches!(page.place, Place::Skill(_));
            let (summary, proposal) = (page.summary(), is_doubtful.then(|| page.proposed()));
            let is_forgotten = forgotten.iter().any(|it| page.has_id || it.may_be(&page, &erasures));
            if is_forgotten || matches!(proposal, Some(None)) || tombstone::exists(workspace, &id) {
                plan.added.withheld.push(place);
                continue;
            }
            page = proposal.flatten().unwrap_or(page);
            let is_it = |it: &&mut Earlier| !it.is_undone && !it.is_matched && (page.has_id || it.wording == wording);
            let known = before.iter_mut().find(is_it);
            let mut is_new = known.is_none();
            let path = match known {
                Some(known) => {
                    known.is_matched = true;
                    Some(known.path.clone())
                }
                None if matches!(page.place, Place::Contact) => people.get(&text::normalize(&page.title)).cloned(),
                None => Some(free_path(workspace, &page, &mut taken)),
            };
            let Some(path) = path else {
                plan.added.withheld.push(place);
                continue;
            };
            if matches!(page.place, Place::Identity(_) | Place::Journal(_) | Place::Contact) {
                // Lines that are there already would not be this run's to take back.
                let lines = Edit::Lines { before: None, after: Some(page.body.clone()) };
                is_new = is_new && lines.fits(workspace.read(&path)?.as_deref());
            } else if !matches!(page.place, Place::Skill(_)) {
                for name in [&page.title].into_iter().chain(&page.old_name) {
                    plan.paths.entry(text::normalize(name)).or_insert(path.clone());
                }
            }
            if matches!(page.place, Place::Note(Kind::Person)) {
                people.insert(text::normalize(&page.title), path.clone());
            }
            if is_new {
                before.push(Earlier { wording, path: path.clone(), is_matched: true, ..Earlier::default() });
                match is_doubtful {
                    true => plan.added.proposed += 1,
                    false => *plan.added.new.entry(page.noun()).or_default() += 1,
                }
                if let Some(reason) = page.text("reason").filter(|_| page.text("status").as_deref() == Some("paused")) {
                    plan.added.paused.entry(reason).or_default().push(path.clone());
                }
                plan.new.push(NewPage { id, path, summary, page });
            } else {
                plan.added.known += 1;
            }
        }
        plan.pauses = running_unasked(workspace, &changes, &runs);
        for op in &plan.pauses {
            plan.added.paused.entry(SPENDS.into()).or_default().push(op.path.clone());
        }
        Ok(plan)
    }
}

fn free_path(workspace: &Workspace, page: &Page, taken: &mut HashSet<String>) -> PathBuf {
    let folder = match &page.place {
        Place::Identity(path) => return path.clone(),
        Place::Journal(day) => return journal_page(workspace, *day),
        Place::Skill(_) => {
            let first = format!("skills/{}", title::from_text(&page.title));
            let mut folders = [first.clone()].into_iter().chain((2..).map(|number| format!("{first}-{number}")));
            let free = folders.find(|it| !workspace.path(it).exists() && taken.insert(text::normalize(it)));
            return Path::new(&free.unwrap_or_default()).join("SKILL.md");
        }
        Place::Note(kind) => kind.folder(),
        Place::Contact => Kind::Person.folder(),
        Place::Reminder { is_over: false } => "reminders",
        Place::Reminder { is_over: true } => "reminders/done",
    };
    take_name(taken, folder, &page.title)
}
