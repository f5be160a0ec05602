//! Knowing a message that a channel sends again after its session has finished.

use std::collections::HashSet;
use std::sync::Mutex;

use anyhow::Result;
use crab_store::mutex::lock;
use crab_store::session::{HOOK, Incoming, Log};
use crab_store::workspace::{Record, StateLog, Workspace, month};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

#[derive(Serialize, Deserialize)]
struct SeenId {
    id: String,
}

/// The ids of finished sessions' messages, filed under the time they were written. A repeat of any
/// age is thus known from one month's file.
pub(super) struct Seen {
    log: StateLog<SeenId>,
    /// The month that was last looked at.
    cache: Mutex<Option<(String, HashSet<Fingerprint>)>>,
}

/// A fifth of the memory that an id takes, and as sure.
type Fingerprint = [u8; 16];

fn fingerprint(id: &str) -> Fingerprint {
    let digest = Sha256::digest(id);
    std::array::from_fn(|at| digest[at])
}

/// Only a channel that says when a message was written can send it twice, and a webhook, whose deliveries have no time.
fn filed_under(id: &str, written: Option<Timestamp>) -> Option<Timestamp> {
    written.or(id.starts_with(HOOK).then_some(Timestamp::UNIX_EPOCH))
}

impl Seen {
    pub fn new(workspace: &Workspace) -> Self {
        Self { log: StateLog::new(workspace, "seen"), cache: Mutex::default() }
    }

    pub fn contains(&self, message: &Incoming) -> Result<bool> {
        let Some(written) = filed_under(&message.id, message.written) else { return Ok(false) };
        let month = month(written);
        let mut cache = lock(&self.cache);
        if cache.as_ref().is_none_or(|(cached, _)| *cached != month) {
            *cache =
                Some((month, self.log.month_of(written)?.iter().map(|record| fingerprint(&record.value.id)).collect()));
        }
        Ok(cache.as_ref().is_some_and(|(_, ids)| ids.contains(&fingerprint(&message.id))))
    }

    pub fn record(&self, log: &Log) -> Result<()> {
        let ids = log.messages().flat_map(|(_, message)| {
            message.joined.iter().map(|part| (&part.id, part.written)).chain([(&message.id, message.written)])
        });
        let records = ids.filter_map(|(id, written)| {
            Some(Record { time: filed_under(id, written)?, value: SeenId { id: id.clone() } })
        });
        let records: Vec<_> = records.collect();
        let mut cache = lock(&self.cache);
        if let Some((cached, ids)) = cache.as_mut() {
            let of_that_month = records.iter().filter(|record| month(record.time) == *cached);
            ids.extend(of_that_month.map(|record| fingerprint(&record.value.id)));
        }
        self.log.file_by_time(records)
    }
}
