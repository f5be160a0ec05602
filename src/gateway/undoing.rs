//! Undoing while sessions are open.

use anyhow::Result;

use super::core::Core;
use crab_store::mutex::lock;
use crab_store::session::{Incoming, Log};

impl Core {
    pub(super) async fn undo(&self, id: Option<&str>, asked_by: Option<&Incoming>) -> Result<String> {
        // A command is obeyed again after a crash, and must then know its own work.
        let run = asked_by.map_or_else(crate::notebook::new_change_id, |message| format!("undo-{}", message.id));
        let receipt = crate::notebook::undo(&self.notebook().await?.in_run(&run), id);
        // An import that was undone owes no more learning.
        let is_gone =
            |log: &Log| log.closed() == Some(crab_store::session::CloseReason::Imported) && !log.path().exists();
        lock(&self.sessions).retain(|session| !is_gone(&session.log()));
        receipt
    }
}
