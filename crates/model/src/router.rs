//! Which model gets a job, and who comes next.

use std::collections::{HashMap, VecDeque};
use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use super::patience::Place;
use super::retry::Retry;
use super::route::Route;
use super::wire::transcribe;
use super::{Asking, ModelError, Profile, Progress, Recording, Reply, Request, Spending, Trouble, Watch};
use crab_store::clock::Clock;
use crab_store::config::{Config, Home, Job, Price};
use crab_store::mutex::lock;
use crab_store::workspace::Workspace;

/// Learning has no time limit of its own, so its models may be silent for this long.
const SILENCE_IN_LEARNING: Duration = Duration::from_mins(15);

/// Writes the prompt. It is called once for each model tried, so that each gets one that suits it.
pub type Build<'a> = &'a (dyn Fn(&Profile) -> Result<Request, ModelError> + Send + Sync);

#[derive(Debug)]
pub struct Answer<T> {
    pub value: T,
    /// Who answered.
    pub profile: Profile,
}

/// `error` is of the most hopeful kind met, and its text names each model tried and its cause.
#[derive(Debug, thiserror::Error)]
#[error("{error}")]
pub struct Failure {
    pub error: ModelError,
    /// The model that the kind of error came from.
    pub profile: Option<Profile>,
}

pub struct Router {
    config: Config,
    home: Home,
    workspace: Workspace,
    clock: Clock,
    program: PathBuf,
    routes: Mutex<HashMap<String, Arc<Route>>>,
    spending: Spending,
}

impl Router {
    /// `program` is the crab binary, which runs the built-in model. Nothing is opened until a call needs it.
    pub fn new(config: &Config, home: &Home, workspace: &Workspace, clock: &Clock, program: PathBuf) -> Self {
        Self {
            config: config.clone(),
            home: home.clone(),
            workspace: workspace.clone(),
            clock: clock.clone(),
            program,
            routes: Mutex::default(),
            spending: Spending::new(&config.budget, workspace, clock),
        }
    }

    pub fn spending(&self) -> &Spending {
        &self.spending
    }

    /// The models of a job, in order and never none. `chosen`, from `/model`, replaces the job's list.
    pub fn profiles(&self, job: Job, chosen: Option<&str>) -> Result<Vec<Profile>, ModelError> {
        Ok(self.routes(job, chosen)?.iter().map(|route| route.profile()).collect())
    }

    /// What a job's first model charges. Nothing if it must be paid for at an unknown price.
    pub fn price(&self, job: Job) -> Result<Option<Price>, ModelError> {
        Ok(self.routes(job, None)?[0].billing.price(0))
    }

    /// An overflow comes back at once, so that the caller can shorten the prompt and call again.
    pub async fn call(
        &self,
        job: Job,
        chosen: Option<&str>,
        build: Build<'_>,
        watch: Watch<'_>,
    ) -> Result<Answer<Reply>, Failure> {
        self.attempt(job, chosen, watch, |model| async move { model.complete(build(&model.profile)?).await }).await
    }

    /// An answer that is whole and parses as `T`.
    pub async fn structured<T: DeserializeOwned + JsonSchema>(
        &self,
        job: Job,
        build: Build<'_>,
        watch: Watch<'_>,
    ) -> Result<Answer<T>, Failure> {
        self.attempt(job, None, watch, |model| async move { Ok(model.structured(build(&model.profile)?).await?.value) })
            .await
    }

    /// Work of several calls, all to one model. If one fails, the next model starts the work afresh.
    pub async fn attempt<'a, T, Work: Future<Output = Result<T, ModelError>>>(
        &'a self,
        job: Job,
        chosen: Option<&str>,
        watch: Watch<'a>,
        work: impl Fn(Asking<'a>) -> Work,
    ) -> Result<Answer<T>, Failure> {
        let workspace = &self.workspace;
        let ask = |route: Arc<Route>, place| {
            work(Asking { profile: route.profile(), router: self, workspace, job, route, place, watch })
        };
        self.first_answer(job, chosen, watch, ask).await
    }

    /// The reply's text is what was said.
    pub async fn transcribe(&self, recording: &Recording, watch: Watch<'_>) -> Result<Answer<Reply>, Failure> {
        self.first_answer(Job::Transcribe, None, watch, |route, place| async move {
            let (route, patience) = (&*route, route.patience(place, recording.tokens()).first);
            let ask = || async move {
                self.spending.check(route)?;
                let meter = self.spending.meter(Job::Transcribe, route).start(recording.tokens());
                let reply = transcribe(&self.config, &self.home, &route.profile().id, recording, patience).await;
                meter.finish(&reply).await;
                reply
            };
            self.retry(Job::Transcribe, route, watch).persist(ask).await
        })
        .await
    }

    fn routes(&self, job: Job, chosen: Option<&str>) -> Result<Vec<Arc<Route>>, ModelError> {
        let names = chosen.map_or_else(|| self.config.jobs.models(job), |name| vec![name.to_owned()]);
        if names.is_empty() {
            return Err(ModelError::Unavailable(format!(
                "no model is set for it; name one as jobs.{job} in config.yaml"
            )));
        }
        let mut routes = lock(&self.routes);
        let route = |name: String| {
            if !routes.contains_key(&name) {
                let route = Route::new(&name, &self.config, &self.home, &self.workspace, &self.program);
                routes.insert(name.clone(), Arc::new(route.map_err(|fault| ModelError::Unavailable(fault.0))?));
            }
            Ok(routes[&name].clone())
        };
        names.into_iter().map(route).collect()
    }

    async fn first_answer<T, Asked: Future<Output = Result<T, ModelError>>>(
        &self,
        job: Job,
        chosen: Option<&str>,
        watch: Watch<'_>,
        ask: impl Fn(Arc<Route>, Place) -> Asked,
    ) -> Result<Answer<T>, Failure> {
        let mut routes = self.routes(job, chosen).map_err(|error| Failure { error, profile: None })?;
        // Or each step of a turn would wait for the same silent model.
        routes.sort_by_cached_key(|route| route.was_just_silent(self.clock.now()));
        let (mut waiting, mut failed) = (VecDeque::from(routes), Vec::<(Arc<Route>, ModelError)>::new());
        // A turn that reaches its time limit is over, where one that finds no model stays owed.
        let time = if job.is_learning() { SILENCE_IN_LEARNING } else { self.config.session.max_time * 3 / 4 };
        let (mut time_left, mut hurried) = (time, None);
        while let Some(route) = waiting.pop_front() {
            failed.retain(|(other, _)| !Arc::ptr_eq(other, &route));
            let (start, place) = (Instant::now(), Place { models_after: waiting.len() as u32, time_left });
            let result = ask(route.clone(), place).await;
            let was_silent = result.as_ref().is_err_and(|error| error.is(Trouble::Silence));
            route.set_silence(was_silent.then(|| (self.clock.now(), place)));
            let error = match result {
                Ok(value) => {
                    route.failure_told.store(false, Relaxed);
                    for (other, error) in failed.iter().filter(|(other, _)| !other.failure_told.swap(true, Relaxed)) {
                        let (stand_in, absent) = (route.profile().id, other.profile().id);
                        let stand_in = if stand_in == absent { "The next model".into() } else { stand_in };
                        watch(Progress::Notice(format!("{stand_in} is standing in for {absent}: {error}")));
                    }
                    return Ok(Answer { value, profile: route.profile() });
                }
                Err(error) => error,
            };
            if was_silent {
                time_left = time_left.saturating_sub(start.elapsed()).max(time / 10);
                hurried = hurried.or_else(|| (!waiting.is_empty()).then(|| route.clone()));
            } else if matches!(error, ModelError::Overflow(_)) {
                waiting.clear();
            } else if waiting.is_empty() {
                // It was hurried for the sake of models that turned out not to work.
                waiting.extend(hurried.take());
            }
            failed.push((route, error));
        }
        let causes: Vec<_> = failed.iter().map(|(route, error)| format!("{}: {error}", route.profile().id)).collect();
        let (route, error) = failed.into_iter().min_by_key(|(_, error)| gloom(error)).expect("a list is never empty");
        Err(Failure { error: error.reworded(causes.join("; ")), profile: Some(route.profile()) })
    }

    pub(super) fn retry<'a>(&'a self, job: Job, route: &'a Route, watch: Watch<'a>) -> Retry<'a> {
        Retry { job, route, spending: &self.spending, clock: &self.clock, watch }
    }
}

/// The lower, the sooner the same message may yet be answered, or the next one. A model that rejects this message
/// can answer the next, which should not wait for another's key or budget.
fn gloom(error: &ModelError) -> (u8, Option<Duration>) {
    match error {
        ModelError::Overflow(_) => (0, None),
        ModelError::Passing { retry_after, .. } => (1, *retry_after),
        ModelError::Rejected(_) => (2, None),
        ModelError::Unavailable(_) => (3, None),
    }
}
