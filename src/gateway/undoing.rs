//! Undoing while sessions are open.

use anyhow::Result;

use super::core::Core;
use crate::mutex::lock;
use crate::session::{Incoming, Log};

impl Core {
    pub(super) async fn undo(&self, id: Option<&str>, _asked_by: Option<&Incoming>) -> Result<String> {
        let receipt = self.notebook().await?.undo(id);
        // An import that was undone owes no more learning.
        let is_gone = |log: &Log| log.closed() == Some(crate::session::CloseReason::Imported) && !log.path().exists();
        lock(&self.sessions).retain(|session| !is_gone(&session.log()));
        receipt
    }
}
