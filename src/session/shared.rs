//! An open log that a turn, a channel and learning all append to.

use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard};

use anyhow::Result;

use super::{Conversation, Event, Log};
use crate::clock::Clock;
use crate::mutex::lock;

#[derive(Clone)]
pub struct Session {
    pub id: String,
    pub conversation: Conversation,
    log: Arc<Mutex<Log>>,
    clock: Clock,
    on_append: Arc<dyn Fn(&Path) + Send + Sync>,
}

impl Session {
    pub fn new(log: Log, clock: &Clock, on_append: impl Fn(&Path) + Send + Sync + 'static) -> Self {
        let (id, conversation) = (log.id().to_owned(), log.header.conversation.clone());
        Self { id, conversation, log: Arc::new(Mutex::new(log)), clock: clock.clone(), on_append: Arc::new(on_append) }
    }

    /// Not to be held across an `await` or an `append`.
    pub fn log(&self) -> MutexGuard<'_, Log> {
        lock(&self.log)
    }

    pub fn append(&self, events: impl IntoIterator<Item = Event>) -> Result<()> {
        let mut log = self.log();
        log.append(self.clock.now(), events)?;
        (self.on_append)(log.path());
        Ok(())
    }
}
