//! Knowing a message that a channel sends again after its session has finished.

use std::collections::HashSet;
use std::sync::Mutex;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::mutex::lock;
use crate::session::{Incoming, Log};
use crate::workspace::{Record, StateLog, Workspace};

#[derive(Serialize, Deserialize)]
struct SeenId {
    id: String,
}

/// The ids of finished sessions' messages, filed under the time they were written. A repeat of any
/// age is thus known from one month's file.
pub(super) struct Seen {
    log: StateLog<SeenId>,
    /// The month that was last looked at.
    cache: Mutex<Option<(String, HashSet<String>)>>,
}

impl Seen {
    pub fn new(workspace: &Workspace) -> Self {
        Self { log: StateLog::new(workspace, "seen"), cache: Mutex::default() }
    }

    /// Only a channel that says when a message was written can send it twice.
    pub fn contains(&self, message: &Incoming) -> Result<bool> {
        let Some(written) = message.written else { return Ok(false) };
        let month = written.strftime("%Y-%m").to_string();
        let mut cache = lock(&self.cache);
        if cache.as_ref().is_none_or(|(cached, _)| *cached != month) {
            *cache = Some((month, self.log.month_of(written)?.into_iter().map(|record| record.value.id).collect()));
        }
        Ok(cache.as_ref().is_some_and(|(_, ids)| ids.contains(&message.id)))
    }

    pub fn record(&self, log: &Log) -> Result<()> {
        let records = log.messages().filter_map(|(_, message)| {
            Some(Record { time: message.written?, value: SeenId { id: message.id.clone() } })
        });
        self.log.append_all(records.collect())?;
        *lock(&self.cache) = None;
        Ok(())
    }
}
