//! What every request is.

use anyhow::Result;
use crab_model::Router;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio_util::sync::CancellationToken;

use crate::notebook::Memory;
use crate::runtime::{Listener, Runtime};

/// Only the table in `routes` gives this, so no request can be left out of it.
pub trait Routed {
    const PATH: &'static str;
}

pub trait Request: Routed + Serialize + DeserializeOwned + Send + Sync + 'static {
    type Answer: Serialize + DeserializeOwned + Send;

    fn answer(self, runtime: &Runtime, caller: Caller<'_>) -> impl Future<Output = Result<Self::Answer>> + Send;

    /// The answer when no gateway runs, for a request that only reads and so need not wait for the writer's lock.
    fn read(&self, _: &Memory, _: &Router) -> impl Future<Output = Result<Option<Self::Answer>>> + Send {
        async { Ok(None) }
    }
}

/// Whoever waits for the answer.
pub struct Caller<'a> {
    pub listener: &'a mut dyn Listener,
    pub stop: &'a CancellationToken,
}

#[derive(Debug, thiserror::Error)]
#[error("interrupted")]
pub struct Interrupted;

pub async fn unless_stopped<T>(stop: &CancellationToken, work: impl Future<Output = Result<T>>) -> Result<T> {
    stop.run_until_cancelled(work).await.unwrap_or(Err(Interrupted.into()))
}

/// Answers a request, and puts away the sessions that it has finished.
pub async fn handle<R: Request>(request: R, runtime: &Runtime, caller: Caller<'_>) -> Result<R::Answer> {
    let answer = Box::pin(request.answer(runtime, caller)).await?;
    if let Err(error) = runtime.sessions.shelve_finished() {
        tracing::warn!("a finished session stays in sessions/open for now: {error:#}");
    }
    Ok(answer)
}
