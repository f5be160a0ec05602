//! Which of the homes that share a workspace serves its channels.

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::core::Core;
use crate::services::Services;
use crab_store::session::Conversation;
use crab_store::workspace::StateLog;

#[derive(Serialize, Deserialize)]
struct Serving {
    home: String,
}

fn serving_log(services: &Services) -> StateLog<Serving> {
    StateLog::new(&services.store.workspace, "serving")
}

/// The home that serves the workspace, if there is one and it is not this one.
pub(super) fn other_home(services: &Services) -> Result<Option<String>> {
    Ok(serving_log(services)
        .last(|_| true)?
        .map(|last| last.value.home)
        .filter(|home| home != services.store.home.id()))
}

impl Core {
    /// A home that has never served takes over. One that was taken over from needs `take_over`.
    pub(super) fn claim(&self, take_over: bool) -> Result<()> {
        let (log, home) = (serving_log(&self.services), self.services.store.home.id());
        let last = log.last(|_| true)?;
        self.gather_finished();
        if last.as_ref().is_some_and(|last| last.value.home == home) {
            return self.adopt(|log| log.header.conversation != Conversation::terminal());
        }
        let has_served = log.last(|serving| serving.home == home)?.is_some();
        ensure!(
            take_over || !has_served,
            "another home has taken over this workspace; to serve it from here again, run `crab gateway --take-over`"
        );
        log.append(self.services.store.clock.now(), Serving { home: home.into() })?;
        self.adopt(|log| {
            log.header.conversation != Conversation::terminal()
                || last.as_ref().is_some_and(|last| last.value.home == log.home())
        })
    }

    /// A gateway checks this before each thing that it does, so that two homes do not both answer.
    pub(super) fn ensure_serving(&self) -> Result<()> {
        let is_replaced = self.is_gateway && other_home(&self.services)?.is_some();
        ensure!(!is_replaced, "another home has taken over this workspace, so this gateway stops");
        Ok(())
    }
}
