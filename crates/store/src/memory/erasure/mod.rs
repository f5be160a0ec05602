//! What each forgetting took out, as ids and positions: `state/erasures`. This is a stored format.
//!
//! Forgetting writes the record first and then carries it out. Carrying it out again finishes it after a crash, and
//! blanks whatever stale copy a sync has put back. It holds neither the words nor a hash of them.

mod cut;
mod entries;
mod page;
mod sweep;

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use anyhow::Result;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

pub use cut::{Cut, Spans, blank, merged};
pub use entries::{Blanks, Erase, Turns, entries, entry_key, is_answer};
pub use page::{Page, Restored};
pub use sweep::{Sweep, is_leftover, is_swept, move_aside, remove_with_target};

use super::properties::FrontMatter;
use super::{Kind, journal};
use crate::mutex::lock;
use crate::workspace::{Workspace, files, jsonl};

pub const FOLDER: &str = "state/erasures";
/// Copies of files that tools changed or deleted.
pub const KEPT_FOLDER: &str = "state/kept";

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Erasure {
    format: u32,
    id: String,
    /// Each finds text as the one before it left it.
    order: usize,
    /// By a session's id, or by a folder under `state/`.
    pub logs: BTreeMap<String, Blanks>,
    pub pages: Vec<Page>,
    /// The sessions whose section of the journal goes, each with the lengths of the lines that crab wrote there.
    pub journal: BTreeMap<String, Vec<usize>>,
    /// Names in [`KEPT_FOLDER`].
    pub kept: BTreeSet<String>,
}

impl Erasure {
    pub fn record(self, workspace: &Workspace) -> Result<()> {
        let order = Erasures::of(workspace).0.last().map_or(0, |last| last.order + 1);
        let erasure = Self { format: jsonl::FORMAT, id: format!("e{}", crate::text::random_id(6)), order, ..self };
        files::create(&workspace.path(format!("{FOLDER}/{}.jsonl", erasure.id)), jsonl::encode(&[erasure])?).map(drop)
    }
}

/// Whether a file's name is `original`, with whatever a sync tool adds.
fn is_copy_of(name: &str, original: &str) -> bool {
    name.strip_prefix(original).is_some_and(|rest| !rest.starts_with(char::is_alphanumeric))
}

/// All of a workspace's, oldest first.
#[derive(Clone, Default)]
pub struct Erasures(Arc<Vec<Erasure>>);

impl Erasures {
    /// Reading any note asks for them, so they are read again only when their folder lists other files.
    pub fn of(workspace: &Workspace) -> Self {
        type Listing = BTreeSet<OsString>;
        static LAST_READ: Mutex<Option<(PathBuf, Listing, Erasures)>> = Mutex::new(None);
        let folder = workspace.path(FOLDER);
        let Ok(files) = std::fs::read_dir(&folder) else { return Self::default() };
        let mut names: Listing = files.flatten().map(|file| file.file_name()).collect();
        names.retain(|name| !crate::workspace::is_litter(&name.to_string_lossy()));
        let mut last = lock(&LAST_READ);
        if let Some((_, _, known)) = last.as_ref().filter(|(its, listed, _)| *its == folder && *listed == names) {
            return known.clone();
        }
        let read = |name: &OsString| {
            let path = folder.join(name);
            Some(jsonl::parse::<Erasure, IgnoredAny>(&path, &std::fs::read(&path).ok()?).ok()?.0)
        };
        let mut all: Vec<Erasure> = names.iter().filter_map(read).collect();
        all.sort_by_key(|erasure| erasure.order);
        let all = Self(Arc::new(all));
        // One that a sync is still writing is read again.
        *last = (all.0.len() == names.len()).then(|| (folder, names, all.clone()));
        all
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// How many took a session's section out of the journal.
    pub fn of_journal(&self, session: &str) -> usize {
        self.0.iter().filter(|erasure| erasure.journal.contains_key(session)).count()
    }

    pub fn journal_sessions(&self) -> BTreeSet<&String> {
        self.0.iter().flat_map(|erasure| erasure.journal.keys()).collect()
    }

    /// Whether the answer to a message is erased, as it was written or will be.
    pub fn has_turn(&self, session: &str, message: &str) -> bool {
        self.0.iter().filter_map(|erasure| erasure.logs.get(session)).any(|blanks| blanks.turns.contains(message))
    }

    pub fn has_deleted(&self, id: &str) -> bool {
        self.0.iter().flat_map(|erasure| &erasure.pages).any(|page| page.is_deletion_of(id))
    }

    /// The outlines that they keep of Markdown files.
    pub fn pages(&self) -> impl Iterator<Item = &Page> {
        self.0.iter().flat_map(|erasure| &erasure.pages)
    }

    /// What they blank in the log at a path in the workspace, under whatever name a sync gave it.
    fn in_log<'a>(&'a self, path: &'a Path) -> impl Iterator<Item = &'a Blanks> {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let is_it = move |log: &String| match path.starts_with("sessions") {
            true => is_copy_of(&name, log),
            false => path.starts_with(log),
        };
        self.0.iter().flat_map(|erasure| &erasure.logs).filter(move |(log, _)| is_it(log)).map(|(_, blanks)| blanks)
    }

    pub fn name_log(&self, path: &Path) -> bool {
        self.in_log(path).next().is_some()
    }

    /// A log's text without what was forgotten, if it holds any of that.
    pub fn log_without(&self, path: &Path, text: &str) -> Option<String> {
        entries::without(text, self.in_log(path))
    }

    /// Nothing if no erasure is about this file.
    pub fn restored(&self, path: &Path, text: &str, saved: impl FnOnce() -> i64) -> Option<Restored> {
        let front = (self.count() > 0).then(|| FrontMatter::read(text))?;
        let sections = if Kind::of(path) == Some(Kind::Journal) { journal::sections(text) } else { Vec::new() };
        let sessions: Vec<&String> = sections.iter().filter_map(|section| section.session.as_ref()).collect();
        let is_about = |erasure: &Erasure| {
            erasure.pages.iter().any(|page| page.is_about(path, front.text("id")))
                || sessions.iter().any(|session| erasure.journal.contains_key(*session))
        };
        self.0.iter().any(is_about).then_some(())?;

        let (mut file, saved) = (Restored { path: path.into(), text: Some(text.into()) }, saved());
        for (at, erasure) in self.0.iter().enumerate() {
            let mut has_old_section = false;
            for (session, lengths) in erasure.journal.iter().filter(|(session, _)| sessions.contains(session)) {
                let round = self.0[..=at].iter().filter(|earlier| earlier.journal.contains_key(session)).count();
                let cleared = file.text.as_ref().and_then(|page| journal::cleared(page, session, round, lengths));
                has_old_section |= cleared.is_some();
                file.text = cleared.or(file.text);
            }
            page::restore(&erasure.id, &erasure.pages, &mut file, saved, has_old_section);
        }
        Some(file)
    }
}
