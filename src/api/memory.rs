//! The requests that search and change memory. An answer that is text is the receipt.

use anyhow::Result;
use crab_model::Router;
use crab_recall::{Hit, Query};
use crab_store::memory::Draft;
use serde::{Deserialize, Serialize};

use super::request::{Caller, Request};
use crate::forget::{Choice, Findings};
use crate::import::{self, Batch, Report};
use crate::notebook::{Memory, Relation, Saved};
use crate::runtime::Runtime;

#[derive(Serialize, Deserialize)]
pub struct Search(pub Query);

impl Request for Search {
    type Answer = Vec<Hit>;

    async fn answer(self, runtime: &Runtime, _: Caller<'_>) -> Result<Vec<Hit>> {
        runtime.memory.search(&self.0).await
    }

    async fn read(&self, memory: &Memory, _: &Router) -> Result<Option<Vec<Hit>>> {
        memory.search(&self.0).await.map(Some)
    }
}

/// Saves a statement as a note.
#[derive(Serialize, Deserialize)]
pub struct Save(pub Draft);

impl Request for Save {
    type Answer = Saved;

    async fn answer(self, runtime: &Runtime, _: Caller<'_>) -> Result<Saved> {
        crate::notebook::save(&runtime.keeper.notebook().await?, &self.0, &[], &Relation::New)
    }
}

/// Keeps a document whole.
#[derive(Serialize, Deserialize)]
pub struct Keep(pub Draft);

impl Request for Keep {
    type Answer = Saved;

    async fn answer(self, runtime: &Runtime, _: Caller<'_>) -> Result<Saved> {
        crate::notebook::keep(&runtime.keeper.notebook().await?, &self.0)
    }
}

/// Takes back the change with this id, or the last one.
#[derive(Serialize, Deserialize)]
pub struct Undo(pub Option<String>);

impl Request for Undo {
    type Answer = String;

    async fn answer(self, runtime: &Runtime, _: Caller<'_>) -> Result<String> {
        runtime.keeper.undo(self.0.as_deref(), None).await
    }
}

#[derive(Serialize, Deserialize)]
pub struct Review {
    pub name: String,
    pub accept: bool,
}

impl Request for Review {
    type Answer = String;

    async fn answer(self, runtime: &Runtime, _: Caller<'_>) -> Result<String> {
        crate::notebook::review(&runtime.keeper.notebook().await?, &self.name, self.accept)
    }
}

/// Erases nothing, and answers with nothing, if the choice `is_shown` and more would go than it lists.
#[derive(Serialize, Deserialize)]
pub struct Forget {
    pub choice: Choice,
    pub is_shown: bool,
}

impl Request for Forget {
    type Answer = Option<Findings>;

    async fn answer(self, runtime: &Runtime, _: Caller<'_>) -> Result<Option<Findings>> {
        runtime.keeper.forget(&self.choice, self.is_shown).await
    }
}

/// Has the journal written again without the text that was forgotten.
#[derive(Serialize, Deserialize)]
pub struct RewriteJournal(pub String);

impl Request for RewriteJournal {
    type Answer = ();

    async fn answer(self, runtime: &Runtime, _: Caller<'_>) -> Result<()> {
        runtime.learner.rewrite_journal(&self.0).await
    }
}

/// Makes the index again from the files. The vectors of texts that are unchanged are kept.
#[derive(Serialize, Deserialize)]
pub struct Reindex;

impl Request for Reindex {
    type Answer = ();

    async fn answer(self, runtime: &Runtime, _: Caller<'_>) -> Result<()> {
        let memory = runtime.memory.clone();
        tokio::task::spawn_blocking(move || memory.index.rebuild(&*memory.on_reindex)).await?
    }
}

#[derive(Serialize, Deserialize)]
pub struct Import(pub Batch);

impl Request for Import {
    type Answer = Report;

    async fn answer(self, runtime: &Runtime, _: Caller<'_>) -> Result<Report> {
        import::run(runtime.memory.clone(), self.0).await
    }
}
