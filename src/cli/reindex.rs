//! `crab memory reindex`.

use anyhow::Result;
use crab_store::config::Job;

use super::asking::ask;
use super::screen::{Screen, tell};
use crate::api::{self, Client, Interrupted};
use crate::meaning::catch_up;
use crate::runtime::with_progress;

/// The vectors are made without the writer's lock, so that no turn waits for them.
pub async fn run(client: &Client) -> Result<()> {
    ask(client, api::Reindex).await?;
    let (sender, mut progress) = tokio::sync::mpsc::unbounded_channel();
    let (mut screen, watch) = (Screen::new(), |progress| drop(sender.send(progress)));
    let caught_up = tokio::select! {
        done = with_progress(&mut progress, &mut screen, catch_up(&client.memory.meaning.models, true, &watch)) => done,
        _ = tokio::signal::ctrl_c() => return Err(Interrupted.into()),
    };
    drop(screen);
    let is_asked_for = Job::OF_RECALL.into_iter().any(|job| client.store.config.jobs.is_set(job));
    match caught_up.map_err(|error| error.context("keywords are indexed, but recall by meaning is not ready")) {
        // An owner who never named these models may simply be offline.
        Err(error) if !is_asked_for => tell(&format!("{error:#}")),
        other => other?,
    }
    Ok(())
}
