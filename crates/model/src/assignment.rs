//! One job given to one model. Every request is made here: within the budget, metered, and tried again if need be.

use std::sync::Arc;
use std::time::Duration;

use crab_store::clock::Clock;
use crab_store::config::Job;
use crab_store::text::tokens;

use super::meter::Meter;
use super::patience::Place;
use super::route::Route;
use super::{Billed, ModelError, Progress, Recording, Reply, Request, Spending, Trouble, Usage, Watch};

const BACKOFF: [Duration; 3] = [Duration::from_millis(500), Duration::from_secs(1), Duration::from_secs(2)];
/// Told to wait longer than this, the router goes on to the next model.
const LONGEST_WAIT: Duration = Duration::from_secs(30);
/// No new try starts once the earlier ones have taken this long.
const LONGEST_TRYING: Duration = Duration::from_mins(2);
/// A request is to blame when it has failed this often right after another was answered.
const PROOFS: usize = 2;

pub struct Assignment<'a> {
    pub job: Job,
    pub route: Arc<Route>,
    pub place: Place,
    pub spending: &'a Spending,
    pub clock: &'a Clock,
    pub watch: Watch<'a>,
}

impl Assignment<'_> {
    /// What would fail in the same way for ever comes back as rejected, so that nothing waits behind it.
    pub async fn chat(&self, request: Request, watch: Watch<'_>) -> Result<Reply, ModelError> {
        let is_background = !matches!(self.job, Job::Chat | Job::Compact);
        let request =
            &Request { is_background, patience: self.route.patience(self.place, request.tokens()), ..request };
        let mut result = self.persist(|| self.chat_once(request, watch)).await;
        if self.job.is_learning() {
            return result;
        }
        let broke_down = |result: &Result<_, ModelError>| result.as_ref().is_err_and(|it| it.is(Trouble::Breakdown));
        for _ in 0..PROOFS {
            if !broke_down(&result) || self.chat_once(&request.greeting(), &|_| ()).await.is_err() {
                return result;
            }
            result = self.chat_once(request, watch).await;
        }
        result.map_err(|error| match error.is(Trouble::Breakdown) {
            true => ModelError::Rejected(format!("it answers other requests, and fails on this one: {error}")),
            false => error,
        })
    }

    async fn chat_once(&self, request: &Request, watch: Watch<'_>) -> Result<Reply, ModelError> {
        self.check_budget()?;
        self.route.adapter.complete(request, &|tokens| self.meter(tokens), watch).await
    }

    pub async fn transcribe(self, recording: &Recording) -> Result<String, ModelError> {
        self.perform(recording.tokens(), || self.route.model.transcribe(recording, self.watch)).await
    }

    pub async fn embed(self, texts: &[&str], is_background: bool) -> Result<Vec<Vec<f32>>, ModelError> {
        self.perform(texts.iter().map(|text| tokens(text)).sum(), || self.route.model.embed(texts, is_background)).await
    }

    pub async fn rerank(self, query: &str, texts: &[&str]) -> Result<Vec<f32>, ModelError> {
        let pairs = texts.iter().map(|text| tokens(query) + tokens(text));
        self.perform(pairs.sum(), || self.route.model.rerank(query, texts)).await
    }

    /// A request of about so many `tokens`, whose answer comes whole.
    async fn perform<T, Asked: Future<Output = Result<Billed<T>, ModelError>>>(
        &self,
        tokens: usize,
        ask: impl Fn() -> Asked,
    ) -> Result<T, ModelError> {
        // It may have a download and half an hour of sound before it, and cannot fall silent as a server can.
        let is_patient = self.job == Job::Transcribe && self.route.is_builtin();
        let patience =
            if is_patient { std::time::Duration::MAX } else { self.route.patience(self.place, tokens).first };
        let once = || async {
            self.check_budget()?;
            let mut meter = self.meter(tokens);
            // It costs nothing, and a search should not write to the workspace.
            if self.route.is_builtin() {
                meter.waive();
            }
            match tokio::time::timeout(patience, ask()).await.unwrap_or_else(|_| Err(ModelError::silence(patience))) {
                Ok(Billed { value, usage, written }) if value.is_ok() || usage != Usage::default() => {
                    meter.answered(usage, written, value.is_ok()).await;
                    value
                }
                failed => failed.and_then(|billed| billed.value).inspect_err(|error| meter.failed(error)),
            }
        };
        self.persist(once).await
    }

    fn check_budget(&self) -> Result<(), ModelError> {
        self.spending.check(&*self.route.model, &self.route.billing)
    }

    fn meter(&self, tokens: usize) -> Meter<'_> {
        Meter::start(self.spending, self.job, &*self.route.model, &self.route.billing, tokens)
    }

    /// Asks until the model answers or its errors stop being worth the wait.
    async fn persist<T, Asked: Future<Output = Result<T, ModelError>>>(
        &self,
        ask: impl Fn() -> Asked,
    ) -> Result<T, ModelError> {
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
