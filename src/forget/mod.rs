//! Erasing a phrase or a note, and what was made from it, from everything that the home holds.
//!
//! A [`Survey`] finds the `sources`, follows their `lineage`, and searches the `files` and crab's own `copies`. What it
//! finds is a list for the owner to choose from, and a [`Plan`]. Attachments and the like are blanked first. The rest
//! is recorded as an erasure and then carried out, so a run that is cut short either finds the same again or is
//! finished from its record.

mod copies;
mod files;
mod findings;
mod learned;
mod lineage;
mod logs;
mod phrases;
mod plan;
mod sources;
mod stream;
mod syntax;
mod view;
mod words;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::{Result, ensure};

pub use findings::{Answer, Choice, Findings, numbers};
pub use plan::Plan;

use crate::notebook::Memory;
use crab_store::Store;
use crab_store::config::UsageError;
use crab_store::memory::{Note, title};
use lineage::Lineage;
use phrases::Phrases;
use sources::Source;
use words::{Local, Words};

struct Survey<'a> {
    store: &'a Store,
    memory: &'a Memory,
    /// Every file in the workspace.
    paths: Vec<PathBuf>,
    findings: Findings,
    words: Words,
    local: Local,
    /// Sentences of the items that the owner keeps.
    spared: Vec<String>,
    /// The notes that are deleted.
    notes: Vec<Note>,
    /// By a message's key, the words too short to look for everywhere that such a note took from it.
    quoted: BTreeMap<String, Vec<String>>,
    /// By their keys.
    sources: BTreeMap<String, Source>,
    /// The keys of the messages that the owner keeps, or whose answer they keep.
    kept_turns: BTreeSet<String>,
    /// The files in which the sources were spoken.
    recordings: BTreeSet<PathBuf>,
    /// The ids of the changes that go whole.
    changes: BTreeSet<String>,
    /// By session, whether an entry that stands in the journal goes.
    sections: BTreeMap<String, bool>,
    lineage: Lineage,
}

impl Survey<'_> {
    /// What is looked for in the copies that crab makes for itself.
    fn in_copies(&self) -> Words {
        let Words { phrases, names } = self.words.and(self.local.distinctive());
        Words { phrases: phrases.sparing(&self.spared), names }
    }
}

/// Finds what would go. Changes nothing but a cache.
pub async fn survey<'a>(memory: &'a Memory, choice: &Choice) -> Result<Plan<'a>> {
    let is_telling = Phrases::new([title::link_target(&choice.text)]).is_telling();
    ensure!(is_telling, UsageError("name a note, or give at least three letters to forget".into()));
    // It may hold a file that has been deleted by hand, which no search would find.
    crate::notebook::forget_mirror(&memory.store.home)?;
    let mut survey = Survey {
        store: &memory.store,
        memory,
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
    };
    survey.find_notes();
    survey.find_messages();
    survey.spare_kept_pages();
    survey.follow_lineage();
    Plan::of(survey).await
}

/// Blanks `text` in what is written anew while it is still known.
pub fn censor(text: &str) -> impl Fn(&str) -> String + Sync + use<> {
    let phrases = Phrases::new([title::link_target(text)]);
    move |written| phrases.blank(written)
}
