//! An open log that a turn, a channel and learning all append to.

use std::fs::File;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard};

use anyhow::{Result, ensure};

use super::{Conversation, Event, Log, copies};
use crate::clock::Clock;
use crate::mutex::lock;
use crate::workspace::Workspace;

#[derive(Clone)]
pub struct Session {
    pub id: String,
    pub conversation: Conversation,
    shared: Arc<Shared>,
}

struct Shared {
    log: Mutex<Log>,
    /// How many entries the log had when it was taken up.
    inherited: usize,
    workspace: Workspace,
    clock: Clock,
    on_change: Box<dyn Fn(&Path) + Send + Sync>,
}

impl Session {
    pub fn new(
        log: Log,
        workspace: &Workspace,
        clock: &Clock,
        on_change: impl Fn(&Path) + Send + Sync + 'static,
    ) -> Self {
        let (id, conversation) = (log.id().to_owned(), log.header.conversation.clone());
        let inherited = log.entries().len();
        let (log, workspace, clock) = (Mutex::new(log), workspace.clone(), clock.clone());
        Self {
            id,
            conversation,
            shared: Arc::new(Shared { log, inherited, workspace, clock, on_change: Box::new(on_change) }),
        }
    }

    /// Not to be held across an `await` or an `append`.
    pub fn log(&self) -> MutexGuard<'_, Log> {
        lock(&self.shared.log)
    }

    /// Whether the message was in the log before this writer took that up.
    pub fn has_inherited(&self, message: &str) -> bool {
        self.log().arrival(message).is_some_and(|at| at < self.shared.inherited)
    }

    /// Nothing while anything else holds the session.
    pub fn into_log(self) -> Option<Log> {
        Arc::into_inner(self.shared)?.log.into_inner().ok()
    }

    /// Takes in what another home or a sync has done to the file.
    pub fn refresh(&self) -> Result<()> {
        let (Shared { workspace, clock, on_change, .. }, mut log) = (&*self.shared, self.log());
        if copies::refresh(&mut log, workspace, clock.now())? {
            on_change(log.path());
        }
        Ok(())
    }

    /// Fails if another home has taken the session over, which then does what is owed.
    pub fn append(&self, events: impl IntoIterator<Item = Event>) -> Result<()> {
        self.append_if(|_| true, events).map(drop)
    }

    /// The same, if `holds` for the log as it is on disk. Returns whether it did.
    pub fn append_if(&self, holds: impl Fn(&Log) -> bool, events: impl IntoIterator<Item = Event>) -> Result<bool> {
        let events: Vec<Event> = events.into_iter().collect();
        let (Shared { workspace, clock, on_change, .. }, mut log) = (&*self.shared, self.log());
        // Keeps out a second home on this very folder. A file system that cannot lock does without.
        let held = File::open(log.path()).inspect(|file| drop(file.lock()));
        if held.is_err() {
            workspace.ensure_present()?;
        }
        copies::refresh(&mut log, workspace, clock.now())?;
        let is_anyones = |event: &Event| matches!(event, Event::Adopted { .. } | Event::Delivered { .. });
        ensure!(
            log.home() == workspace.home_id() || events.iter().any(is_anyones),
            "another home has taken over session {}",
            self.id
        );
        if !holds(&log) {
            return Ok(false);
        }
        log.append(clock.now(), events)?;
        log.stamp = held.and_then(|file| file.metadata()).or_else(|_| log.path().metadata()).ok().map(Into::into);
        on_change(log.path());
        Ok(true)
    }
}
