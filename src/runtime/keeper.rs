//! Changing memory while sessions are open.

use std::sync::Arc;

use anyhow::Result;
use crab_store::session::{CloseReason, Incoming, Log, OPEN_FOLDER, Session};

use super::{HeldLedger, Lanes, Sessions};
use crate::forget::{self, Choice, Findings};
use crate::notebook::{Memory, Notebook, new_change_id};

const SURVEYS: usize = 3;

pub struct Keeper {
    pub memory: Arc<Memory>,
    pub(super) sessions: Arc<Sessions>,
    pub(super) lanes: Arc<Lanes>,
    pub(super) ledger: Arc<HeldLedger>,
    /// Learning takes one session at a time, so that each sees the notes of the one before.
    pub(super) learning: tokio::sync::Mutex<()>,
}

impl Keeper {
    /// The notebook, once it has caught up with what the owner did to the files.
    pub async fn notebook(&self) -> Result<Notebook<'_>> {
        let notebook = Notebook::open(&self.memory).await?;
        crate::notebook::settle(&notebook, |erase| self.with_logs_held(erase))?;
        Ok(notebook)
    }

    pub async fn undo(&self, id: Option<&str>, asked_by: Option<&Incoming>) -> Result<String> {
        // A command is obeyed again after a crash, and must then know its own work.
        let run = asked_by.map_or_else(new_change_id, |message| format!("undo-{}", message.id));
        let receipt = crate::notebook::undo(&self.notebook().await?.in_run(&run), id).await;
        // An import that was undone owes no more learning.
        let is_gone = |log: &Log| log.closed() == Some(CloseReason::Imported) && !log.path().exists();
        self.sessions.retain(|session| !is_gone(&session.log()));
        receipt
    }

    /// Erases nothing if `is_shown` and there is more than the choice lists. Waits for turns and learning under way,
    /// since they could write the words again.
    pub async fn forget(&self, choice: &Choice, is_shown: bool) -> Result<Option<Findings>> {
        let _learning = self.learning.lock().await;
        let _turns = self.lanes.claim_all().await;
        let notebook = Notebook::open(&self.memory).await?;
        self.with_logs_held(|| crate::notebook::keep_forgotten(&notebook))?;
        // Another home may answer or learn while large files are searched, and what it writes must be seen too.
        let mut attempts = 1..SURVEYS;
        let plan = loop {
            let before = self.bytes_logged();
            let plan = forget::survey(&self.memory, &crate::tool::CATALOG, choice).await?;
            if before == self.bytes_logged() || attempts.next().is_none() {
                break plan;
            }
        };
        (!is_shown || plan.is_within(choice)).then(|| self.with_logs_held(|| plan.erase(&notebook))).transpose()
    }

    fn bytes_logged(&self) -> u64 {
        let workspace = &self.memory.store.workspace;
        let logs = [OPEN_FOLDER, "state/changes"].into_iter().flat_map(|folder| workspace.files_in(folder, "jsonl"));
        logs.filter_map(|log| Some(workspace.path(log).metadata().ok()?.len())).sum()
    }

    /// Nothing is appended while `blank` runs, and what is held of the logs is then read again.
    fn with_logs_held<T>(&self, blank: impl FnOnce() -> Result<T>) -> Result<T> {
        self.ledger.set_aside(|| {
            let held = self.sessions.hold();
            let mut logs: Vec<_> = held.all.iter().map(Session::log).collect();
            let blanked = blank();
            for log in logs.iter_mut().filter(|log| log.path().exists()) {
                **log = Log::read(log.path())?;
            }
            blanked
        })
    }
}
