//! `crab pause`: no model is called and no tool runs until `crab resume`. What arrives is kept.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::core::Core;
use crab_store::workspace::{StateLog, Workspace};

pub(super) const PAUSED: &str = "crab is paused until /resume or `crab resume`.";

#[derive(Serialize, Deserialize)]
struct Switch {
    paused: bool,
}

fn log(workspace: &Workspace) -> StateLog<Switch> {
    StateLog::new(workspace, "pause")
}

pub(super) fn was_paused(workspace: &Workspace) -> Result<bool> {
    Ok(log(workspace).last(|_| true)?.is_some_and(|last| last.value.paused))
}

impl Core {
    pub(super) fn is_paused(&self) -> bool {
        *self.paused.borrow()
    }

    /// Returns the receipt.
    pub(super) fn set_paused(&self, paused: bool) -> Result<String> {
        log(&self.services.store.workspace).append(self.services.store.clock.now(), Switch { paused })?;
        self.paused.send_replace(paused);
        if paused {
            self.tools.stop_servers();
        }
        self.changed.notify_one();
        self.timetable.changed.notify_one();
        let receipt = if paused {
            "Paused. Messages are kept, and plain reminders still come, until /resume."
        } else {
            "Resumed."
        };
        Ok(receipt.into())
    }

    /// Drops `work` the moment that crab is paused. It stays owed in its log.
    pub(super) async fn unless_paused<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let mut paused = self.paused.subscribe();
        tokio::select! {
            biased;
            _ = paused.wait_for(|paused| *paused) => None,
            done = work => Some(done),
        }
    }
}
