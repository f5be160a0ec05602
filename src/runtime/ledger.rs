//! The record of what the schedule has done, read when it is first needed.

use std::sync::{Arc, Mutex};

use anyhow::Result;
use crab_store::Store;
use crab_store::mutex::lock;

use crate::schedule::Ledger;

pub struct HeldLedger {
    pub(super) store: Arc<Store>,
    pub(super) ledger: Mutex<Option<Ledger>>,
}

impl HeldLedger {
    pub fn with<T>(&self, work: impl FnOnce(&mut Ledger) -> Result<T>) -> Result<T> {
        let mut held = lock(&self.ledger);
        let ledger = held.take().map_or_else(|| Ledger::load(&self.store.workspace), Ok)?;
        work(held.insert(ledger))
    }

    /// Nothing is recorded while `change` runs, and the files are then read again.
    pub fn set_aside<T>(&self, change: impl FnOnce() -> T) -> T {
        let mut held = lock(&self.ledger);
        *held = None;
        change()
    }
}
