//! Bringing in what another assistant knew. A reader for each source runs in the command, and hands
//! [`Batch`]es of bounded size to the writer, which may be a gateway.

mod archive;
mod batch;
mod chats;
mod database;
mod export;
mod exposure;
mod jobs;
mod lines;
mod markdown;
mod people;
mod reader;
mod sessions;
mod skipped;
pub mod sources;
mod transcripts;
mod wrappers;

use std::path::Path;
use std::sync::{Arc, LazyLock};

use anyhow::Result;
use crab_store::Store;
use crab_store::session::{Log, OPEN_FOLDER};
use serde::{Deserialize, Serialize};

pub use batch::{Batch, Chat, Message};
pub use chats::{Plan, store};
pub use people::{Claim, Names, People};
pub use reader::{Form, Reader, Source};
pub use skipped::Skipped;

use crate::notebook::{self, Added, Memory, Notebook, PagePlan};

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Report {
    pub sessions: usize,
    pub messages: usize,
    /// Messages that an earlier import brought.
    pub known: usize,
    /// Those of them that held a program's words, or lacked what was pasted.
    pub corrected: usize,
    pub pages: Added,
    pub people: People,
}

impl Report {
    fn of(plan: &Plan, pages: Added) -> Self {
        let Plan { messages, known, corrected, .. } = *plan;
        Self { sessions: plan.new.len(), messages, known, corrected, pages, people: plan.people.clone() }
    }
}

/// What [`run`] would do. It only reads.
pub fn preview(store: &Store, batch: Batch) -> Result<(Plan, Report)> {
    let plan = Plan::of(&store.workspace, batch.chats, &store.masker, &store.clock)?;
    let pages = if batch.pages.is_empty() { Added::default() } else { PagePlan::of(store, batch.pages)?.added };
    let report = Report::of(&plan, pages);
    Ok((plan, report))
}

/// Writes a batch and indexes it, for the holder of the writer's lock.
pub async fn run(memory: Arc<Memory>, batch: Batch) -> Result<Report> {
    // The allocator keeps freed memory for each thread, so batches on changing threads would add up.
    static WORKER: LazyLock<rayon::ThreadPool> =
        LazyLock::new(|| rayon::ThreadPoolBuilder::new().num_threads(1).build().expect("a thread"));
    let runtime = tokio::runtime::Handle::current();
    let work = move || {
        let (Store { workspace, masker, clock, .. }, index) = (&*memory.store, &memory.index);
        let notebook = runtime.block_on(Notebook::open(&memory))?.in_run(&batch.run);
        let plan = Plan::of(workspace, batch.chats, masker, clock)?;
        notebook::expect_sessions(&notebook, &plan.new)?;
        plan.write()?;
        let pages =
            if batch.pages.is_empty() { Added::default() } else { notebook::add_pages(&notebook, batch.pages)? };
        for session in &batch.claim.sessions {
            let mut log = Log::find(workspace, session)?;
            if let Some(event) = batch.claim.event(&log) {
                log.append(log.last_activity(), [event])?;
            }
        }
        for session in &batch.to_learn {
            let mut log = Log::find(workspace, session)?;
            if !log.is_learned() && log.path() == Log::finished_path(workspace, session) {
                log.move_to(workspace.path(format!("{OPEN_FOLDER}/{session}.jsonl")))?;
            }
        }
        index.touch(Path::new("sessions"));
        index.refresh(&|_, _| ())?;
        Ok(Report::of(&plan, pages))
    };
    tokio::task::spawn_blocking(|| WORKER.install(work)).await?
}
