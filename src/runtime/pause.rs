//! `crab pause`: no model is called and no tool runs until `crab resume`. What arrives is kept.

use std::sync::Arc;

use anyhow::Result;
use crab_store::{Store, pause};
use tokio::sync::watch;

use crate::tool::Tools;

#[derive(Debug, thiserror::Error)]
#[error("crab is paused until /resume or `crab resume`.")]
pub struct Paused;

pub struct Pause {
    store: Arc<Store>,
    tools: Arc<Tools>,
    is_on: watch::Sender<bool>,
}

impl Pause {
    pub fn read(store: Arc<Store>, tools: Arc<Tools>) -> Result<Self> {
        Ok(Self { is_on: watch::Sender::new(pause::is_on(&store.workspace)?), store, tools })
    }

    pub fn is_on(&self) -> bool {
        *self.is_on.borrow()
    }

    pub fn watch(&self) -> watch::Receiver<bool> {
        self.is_on.subscribe()
    }

    /// Returns the receipt.
    pub fn set(&self, paused: bool) -> Result<String> {
        pause::set(&self.store.workspace, self.store.clock.now(), paused)?;
        self.is_on.send_replace(paused);
        if !paused {
            return Ok("Resumed.".into());
        }
        self.tools.stop_programs();
        Ok("Paused. Messages are kept, and plain reminders still come, until /resume.".into())
    }

    /// Drops `work` the moment that crab is paused. It stays owed in its log.
    pub async fn guard<T>(&self, work: impl Future<Output = T>) -> Result<T, Paused> {
        let mut is_on = self.watch();
        tokio::select! {
            biased;
            _ = is_on.wait_for(|is_on| *is_on) => Err(Paused),
            done = work => Ok(done),
        }
    }
}
