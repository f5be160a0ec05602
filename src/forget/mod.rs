//! Erasing a phrase or a note, and what was made from it, from everything that the home holds.
//!
//! A [`Survey`] finds the `sources`, follows them into `answers` and what was `learned`, and searches the `files` and
//! crab's own `copies`. What it finds is a list for the owner to choose from, and a [`Plan`]. Attachments and the like
//! are blanked first. The rest is recorded as an erasure and then carried out, so a run that is cut short either finds
//! the same again or is finished from its record.

mod answers;
mod copies;
mod files;
mod findings;
mod learned;
mod lineage;
mod logs;
mod phrases;
mod plan;
mod servers;
mod sources;
mod stream;
mod survey;
mod syntax;
mod vault;
mod view;
mod words;

use anyhow::{Result, ensure};
use crab_store::config::UsageError;
use crab_store::memory::title;

use crate::notebook::Memory;
use crate::tool::Catalog;
use phrases::Phrases;
use survey::Survey;

pub use findings::{Answer, Choice, Findings, numbers};
pub use plan::Plan;

/// Finds what would go. Changes nothing but a cache.
pub async fn survey<'a>(memory: &'a Memory, catalog: &'a Catalog, choice: &Choice) -> Result<Plan<'a>> {
    let is_telling = Phrases::new([title::link_target(&choice.text)]).is_telling();
    ensure!(is_telling, UsageError("name a note, or give at least three letters to forget".into()));
    // It may hold a file that has been deleted by hand, which no search would find.
    crate::notebook::forget_mirror(&memory.store.home)?;
    let mut survey = Survey::new(memory, catalog, choice);
    sources::find_notes(&mut survey);
    sources::find_messages(&mut survey);
    sources::spare_kept_pages(&mut survey);
    answers::follow(&mut survey);
    vault::look(&mut survey);
    servers::look(&mut survey).await;
    let worktrees = memory.store.home.worktree("").read_dir().into_iter().flatten().flatten();
    survey.findings.unsearched.extend(worktrees.map(|it| it.path().display().to_string()));
    Plan::of(survey).await
}

/// Blanks `text` in what is written anew while it is still known.
pub fn censor(text: &str) -> impl Fn(&str) -> String + Sync + use<> {
    let phrases = Phrases::new([title::link_target(text)]);
    move |written| phrases.blank(written)
}
