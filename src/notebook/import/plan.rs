//! Which pages are new, and where each goes.
//!
//! The log of changes is the record of what came before. A change's id starts with a hash of where
//! its page came from, never of what it says, so forgetting leaves nothing to guess from.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use crab_recall::digest;
use crab_store::Store;
use crab_store::memory::{Kind, journal, split_front_matter, title, tombstone};
use crab_store::text;
use crab_store::workspace::Workspace;
use serde::{Deserialize, Serialize};

use super::page::LINK;
use super::{Page, Place};
use crate::notebook::names::{take_name, taken_names};
use crate::notebook::people::HISTORY;
use crate::notebook::{Change, Edit, all_changes};

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Added {
    /// By what they are called.
    pub new: BTreeMap<String, usize>,
    pub known: usize,
    /// Left out since they are, or cannot be told from, something that was forgotten.
    pub withheld: usize,
}

#[derive(Default)]
pub struct PagePlan {
    /// Each with its id and its file.
    pub(super) new: Vec<(String, PathBuf, Page)>,
    /// The file of every note, new or not, by what the source calls it.
    pub(super) paths: HashMap<String, PathBuf>,
    pub added: Added,
}

/// What an earlier import made of a page.
#[derive(Default)]
struct Earlier {
    wording: String,
    path: PathBuf,
    is_undone: bool,
    is_forgotten: bool,
    is_matched: bool,
}

impl PagePlan {
    pub fn of(store: &Store, pages: Vec<Page>) -> Result<Self> {
        let workspace = &store.workspace;
        let (mut plan, mut earlier) = (Self::default(), earlier(workspace)?);
        let mut taken = taken_names(workspace, workspace.files_in("reminders", "md"));
        let mut people = HashMap::<String, PathBuf>::new();
        for mut page in pages {
            page.mask(&store.masker);
            let (origin, wording) =
                (format!("i{:012x}", digest(&page.key) as u64 >> 16), wording(&page.summary(), &page.body));
            let before = earlier.entry(origin.clone()).or_default();
            let id = format!("{origin}-{}", before.len() + 1);
            // Words that are still in the log were not the ones forgotten. Any others may be.
            let is_cleared = !page.has_id && before.iter().any(|it| it.wording == wording && !it.is_forgotten);
            let is_suspect = !is_cleared && before.iter().any(|it| it.is_forgotten);
            let is_it = |it: &&mut Earlier| !it.is_undone && !it.is_matched && (page.has_id || it.wording == wording);
            let known = before.iter_mut().find(is_it);
            if is_suspect || tombstone::exists(workspace, &id) {
                plan.added.withheld += 1;
                continue;
            }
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
                plan.added.withheld += 1;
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
                *plan.added.new.entry(page.noun()).or_default() += 1;
                plan.new.push((id, path, page));
            } else {
                plan.added.known += 1;
            }
        }
        Ok(plan)
    }
}

/// By the start of their ids.
fn earlier(workspace: &Workspace) -> Result<HashMap<String, Vec<Earlier>>> {
    let all = all_changes(workspace)?;
    let undone: HashSet<&String> = all.iter().filter_map(Change::takes_back).collect();
    let mut earlier = HashMap::<String, Vec<Earlier>>::new();
    for change in all.iter().filter(|change| change.is_import()) {
        let Some((origin, _)) = change.id.split_once('-') else { continue };
        let text = match change.ops.first().map(|op| &op.edit) {
            Some(Edit::Create { text }) => split_front_matter(text).1,
            Some(Edit::Lines { after: Some(text), .. }) => text,
            _ => "",
        };
        earlier.entry(origin.into()).or_default().push(Earlier {
            wording: wording(&change.summary, text),
            path: change.ops.first().map(|op| op.path.clone()).unwrap_or_default(),
            is_undone: undone.contains(&change.id),
            is_forgotten: change.is_forgotten() || tombstone::exists(workspace, &change.id),
            is_matched: false,
        });
    }
    Ok(earlier)
}

/// A page's words, without what importing changes in them.
fn wording(summary: &str, body: &str) -> String {
    let body = LINK.replace_all(split_front_matter(body).1, "").replace(HISTORY, "");
    text::one_line(&format!("{summary} {body}"))
}

fn free_path(workspace: &Workspace, page: &Page, taken: &mut HashSet<String>) -> PathBuf {
    let folder = match &page.place {
        Place::Identity(path) => return path.clone(),
        Place::Journal(day) => return journal::path(*day),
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
