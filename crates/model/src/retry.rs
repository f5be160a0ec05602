//! Asking one model again, and telling a provider that is down from a request that it cannot answer.

use std::time::Duration;

use super::route::Route;
use super::{ModelError, Progress, Reply, Request, Spending, Trouble, Watch};
use crab_store::clock::Clock;
use crab_store::config::Job;

const BACKOFF: [Duration; 3] = [Duration::from_millis(500), Duration::from_secs(1), Duration::from_secs(2)];
/// Told to wait longer than this, the router goes on to the next model.
const LONGEST_WAIT: Duration = Duration::from_secs(30);
/// No new try starts once the earlier ones have taken this long.
const LONGEST_TRYING: Duration = Duration::from_mins(2);
/// A request is to blame when it has failed this often right after another was answered.
const PROOFS: usize = 2;

pub struct Retry<'a> {
    pub job: Job,
    pub route: &'a Route,
    pub spending: &'a Spending,
    pub clock: &'a Clock,
    pub watch: Watch<'a>,
}

impl Retry<'_> {
    /// What would fail in the same way for ever comes back as rejected, so that nothing waits behind it.
    pub async fn complete(&self, request: &Request) -> Result<Reply, ModelError> {
        let mut result = self.persist(|| self.once(request, self.watch)).await;
        if self.job.is_learning() {
            return result;
        }
        let broke_down = |result: &Result<_, ModelError>| result.as_ref().is_err_and(|it| it.is(Trouble::Breakdown));
        for _ in 0..PROOFS {
            if !broke_down(&result) || self.once(&request.greeting(), &|_| ()).await.is_err() {
                return result;
            }
            result = self.once(request, self.watch).await;
        }
        result.map_err(|error| match error.is(Trouble::Breakdown) {
            true => ModelError::Rejected(format!("it answers other requests, and fails on this one: {error}")),
            false => error,
        })
    }

    async fn once(&self, request: &Request, watch: Watch<'_>) -> Result<Reply, ModelError> {
        self.spending.check(self.route)?;
        self.route.adapter.complete(request, &|| self.spending.meter(self.job, self.route), watch).await
    }

    /// Asks until the model answers or its errors stop being worth the wait.
    pub async fn persist<Asked: Future<Output = Result<Reply, ModelError>>>(
        &self,
        ask: impl Fn() -> Asked,
    ) -> Result<Reply, ModelError> {
        self.route.check_rested(self.clock.now())?;
        let (start, mut backoff, mut was_down) = (std::time::Instant::now(), BACKOFF.into_iter(), false);
        loop {
            let (cause, retry_after, trouble) = match ask().await {
                Err(ModelError::Passing { cause, retry_after, trouble }) if trouble != Trouble::Silence => {
                    (cause, retry_after, trouble)
                }
                settled => return settled,
            };
            let usual = backoff.next().filter(|_| start.elapsed() < LONGEST_TRYING);
            match usual.map(|usual| usual.max(retry_after.unwrap_or_default())).filter(|wait| *wait <= LONGEST_WAIT) {
                Some(wait) => {
                    (self.watch)(Progress::Status(format!("trying {} again: {cause}", self.route.profile().id)));
                    self.clock.pause(wait).await;
                    was_down = trouble == Trouble::Outage;
                }
                // One slip at the end of an outage proves nothing.
                None if trouble == Trouble::Blunder && !was_down => return Err(ModelError::Rejected(cause)),
                None => {
                    if let Some(wait) = retry_after.filter(|wait| *wait > LONGEST_WAIT) {
                        self.route.rest(self.clock.now(), wait, &cause);
                    }
                    return Err(ModelError::Passing { cause, retry_after, trouble });
                }
            }
        }
    }
}
