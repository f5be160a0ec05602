//! What a gateway looks for now and then, since no log of its own tells of it.

use std::time::Duration;

use anyhow::Result;
use crab_store::session::Log;

use super::pause::Paused;
use super::{Channels, Keeper, Learner, Serving, Sessions};

const INTERVAL: Duration = Duration::from_secs(20);

/// Takes in what other homes and a sync have done. Ends once another home serves the workspace.
pub async fn look_around(serving: &Serving, sessions: &Sessions, channels: &Channels) -> Result<()> {
    // A home that learned a session cannot send word of it.
    let is_stranded =
        |log: &Log| log.is_learned() && log.owes_delivery() && channels.has_remote(&log.header.conversation.channel);
    loop {
        serving.ensure_not_replaced()?;
        if let Err(error) = sessions.adopt(is_stranded) {
            tracing::warn!("{error:#}");
        }
        sessions.changed.notify_one();
        super::heap::trim();
        tokio::time::sleep(INTERVAL).await;
    }
}

/// Finishes changes to memory, and forgetting, that a crash cut short.
pub async fn finish_changes(keeper: &Keeper, learner: &Learner) -> Result<()> {
    loop {
        let finish = async {
            drop(keeper.notebook().await?);
            learner.rewrite_journal("").await
        };
        if let Some(error) = finish.await.err().filter(|error| !error.is::<Paused>()) {
            let cause = format!("{error:#}");
            tracing::warn!("finishing a change to memory failed: {}", cause.lines().next().unwrap_or_default());
        }
        tokio::time::sleep(INTERVAL).await;
        while !crate::notebook::has_unfinished(&keeper.memory) {
            tokio::time::sleep(INTERVAL).await;
        }
    }
}
