//! What has been found so far, which each step of the search reads and adds to.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use crab_recall::note_key;
use crab_store::Store;
use crab_store::memory::{Kind, Note, Origin};
use crab_store::workspace::is_litter;
use serde_json::Value;

use super::findings::excerpt_at;
use super::lineage::Lineage;
use super::logs::{RawLog, calls, said};
use super::view::folded;
use super::words::{Local, Words};
use super::{Choice, Findings, files};
use crate::notebook::Memory;
use crate::tool::{Catalog, Role};

/// A message that loses words.
pub struct Source {
    pub before: String,
    pub after: String,
    /// It only asks to forget, so it is no item, and no later answer draws on it.
    pub is_request: bool,
    /// What else is blanked in it.
    pub more: Vec<String>,
}

pub struct Survey<'a> {
    pub store: &'a Store,
    pub memory: &'a Memory,
    pub catalog: &'a Catalog,
    /// Every file in the workspace.
    pub paths: Vec<PathBuf>,
    pub findings: Findings,
    pub words: Words,
    pub local: Local,
    /// Sentences of the items that the owner keeps.
    pub spared: Vec<String>,
    /// The notes that are deleted.
    pub notes: Vec<Note>,
    /// By a message's key, the words too short to look for everywhere that such a note took from it.
    pub quoted: BTreeMap<String, Vec<String>>,
    /// By their keys.
    pub sources: BTreeMap<String, Source>,
    /// The keys of the messages that the owner keeps, or whose answer they keep.
    pub kept_turns: BTreeSet<String>,
    /// The files in which the words were heard or seen.
    pub recordings: BTreeSet<PathBuf>,
    /// The ids of the changes that go whole.
    pub changes: BTreeSet<String>,
    /// By session, whether an entry that stands in the journal goes.
    pub sections: BTreeMap<String, bool>,
    pub lineage: Lineage,
}

impl<'a> Survey<'a> {
    pub fn new(memory: &'a Memory, catalog: &'a Catalog, choice: &Choice) -> Self {
        Self {
            store: &memory.store,
            memory,
            catalog,
            paths: files::all(&memory.store.workspace),
            findings: Findings { choice: Choice { items: Vec::new(), ..choice.clone() }, ..Findings::default() },
            words: Words::default(),
            local: Local::default(),
            spared: Vec::new(),
            notes: Vec::new(),
            quoted: BTreeMap::new(),
            sources: BTreeMap::new(),
            kept_turns: BTreeSet::new(),
            recordings: BTreeSet::new(),
            changes: BTreeSet::new(),
            sections: BTreeMap::new(),
            lineage: Lineage::default(),
        }
    }

    /// What is looked for in the copies that crab makes for itself.
    pub fn in_copies(&self) -> Words {
        let Words { phrases, names } = self.words.and(self.local.distinctive());
        Words { phrases: phrases.sparing(&self.spared), names }
    }

    pub fn session_logs(&self) -> impl Iterator<Item = RawLog> + use<> {
        let workspace = self.store.workspace.clone();
        let paths = self.paths.clone().into_iter().filter(|it| it.starts_with("sessions") && files::is_log(it));
        paths.filter_map(move |path| RawLog::read(&workspace, &path))
    }

    /// Those that crab reads, and that are small enough to hold.
    pub fn all_notes(&self) -> impl Iterator<Item = Note> + use<> {
        let workspace = self.store.workspace.clone();
        let is_read = |path: &PathBuf| !path.iter().any(|part| is_litter(&part.to_string_lossy()));
        let paths = self.paths.clone().into_iter().filter(is_read);
        paths.filter_map(move |path| Some(Note::parse(&path, Kind::of(&path)?, &files::page(&workspace, &path)?.0)))
    }

    pub fn offer_deletion(&mut self, note: Note) -> bool {
        let is_new = self.notes.iter().all(|gone| gone.path != note.path);
        let says = Some(&note.body).filter(|body| folded(body) != folded(&note.name()) && !body.is_empty());
        let what = says.map_or("deleted".into(), |body| format!("deleted, {}", excerpt_at(body, None)));
        let goes = is_new && self.findings.offer(&note.path.display().to_string(), &what);
        if goes {
            self.findings.is_outside |= note.kind == Kind::Knowledge || note.origin() == Origin::Outside;
            self.words.names.push(note.name());
            self.notes.push(note);
        }
        goes
    }

    /// A note without an id is known by its path.
    pub fn is_deleted(&self, path: &str, key: &str) -> bool {
        self.notes.iter().any(|note| note_key(note) == key || note.path == Path::new(path))
    }

    pub fn asks_to_forget(&self, turn: &[&Value]) -> bool {
        let is_command = turn.first().is_some_and(|message| message["kind"] == "command");
        let words = said(turn).to_lowercase();
        (is_command && (words.starts_with("/forget") || !words.starts_with('/')))
            || calls(turn.iter().copied()).any(|call| self.catalog.role(call.tool()) == Some(Role::Forgets))
    }
}
