//! Which model gets a job, and who comes next.

use std::collections::{HashMap, VecDeque};
use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crab_store::clock::Clock;
use crab_store::config::{Config, Home, Job, Price};
use crab_store::mutex::lock;
use crab_store::workspace::Workspace;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use super::assignment::Assignment;
use super::patience::Place;
use super::route::Route;
use super::{Asking, ModelError, Profile, Progress, Recording, Reply, Request, Spending, Trouble, Watch};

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
    /// By name. Transcribe, embed and rerank have routes of their own, and the other jobs share chat's.
    routes: Mutex<HashMap<(String, Job), Arc<Route>>>,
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

    /// What crab does differently for a model because of its provider's refusals, each as "leaves out temperature".
    pub fn lessons(&self, name: &str) -> Vec<String> {
        let routes = self.routes(Job::Chat, Some(name)).unwrap_or_default();
        routes.iter().flat_map(|route| &route.lessons).flat_map(|it| it.all()).map(|it| it.to_string()).collect()
    }

    pub(super) fn forget_lessons(&self, name: &str) {
        let routes = self.routes(Job::Chat, Some(name)).unwrap_or_default();
        routes.iter().flat_map(|route| &route.lessons).for_each(|lessons| lessons.forget());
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
        let ask =
            |assignment: Assignment<'a>| work(Asking { profile: assignment.route.profile(), workspace, assignment });
        self.first_answer(job, chosen, watch, ask).await
    }

    pub async fn transcribe(&self, recording: &Recording, watch: Watch<'_>) -> Result<Answer<String>, Failure> {
        self.first_answer(Job::Transcribe, None, watch, |to| to.transcribe(recording)).await
    }

    /// Downloads the built-in models of embed or rerank, unless they are here.
    pub async fn fetch(&self, job: Job, watch: Watch<'_>) -> Result<(), ModelError> {
        for route in self.routes(job, None)? {
            route.model.fetch(watch).await?;
        }
        Ok(())
    }

    /// A vector for each text. It compares only with those of the same model, which the answer names. Work that
    /// `is_background` gives way to all else on the machine.
    pub async fn embed(&self, texts: &[&str], is_background: bool) -> Result<Answer<Vec<Vec<f32>>>, Failure> {
        self.first_answer(Job::Embed, None, &|_| (), |to| to.embed(texts, is_background)).await
    }

    /// A score for each text: the higher, the better it answers the query.
    pub async fn rerank(&self, query: &str, texts: &[&str]) -> Result<Answer<Vec<f32>>, Failure> {
        self.first_answer(Job::Rerank, None, &|_| (), |to| to.rerank(query, texts)).await
    }

    /// Whether any model of a job answers at all. It asks the least that can be asked, with nothing of the owner's.
    pub async fn probe<'a>(&'a self, job: Job, chosen: Option<&str>) -> Result<(), Failure> {
        let ask = |to: Assignment<'a>| async move {
            match job {
                Job::Transcribe => to.transcribe(&Recording::silence()).await.map(drop),
                _ => to.chat(Request::default().greeting(), to.watch).await.map(drop),
            }
        };
        self.first_answer(job, chosen, &|_| (), ask).await.map(drop)
    }

    fn routes(&self, job: Job, chosen: Option<&str>) -> Result<Vec<Arc<Route>>, ModelError> {
        let names = chosen.map_or_else(|| self.config.jobs.models(job), |name| vec![name.to_owned()]);
        if names.is_empty() {
            let cause = format!("no model is set for it; name one as jobs.{job} in config.yaml");
            return Err(ModelError::Unavailable(cause));
        }
        let mut routes = lock(&self.routes);
        let route = |name: String| {
            let key = (name, if job.suits_chat_models() { Job::Chat } else { job });
            if !routes.contains_key(&key) {
                let Self { config, home, workspace, clock, program, .. } = self;
                let route = Route::new((&key.0, key.1), config, home, workspace, clock, program);
                routes.insert(key.clone(), Arc::new(route.map_err(|fault| ModelError::Unavailable(fault.0))?));
            }
            Ok(routes[&key].clone())
        };
        names.into_iter().map(route).collect()
    }

    /// The path of every job: its models are asked in turn until one answers.
    async fn first_answer<'a, T, Asked: Future<Output = Result<T, ModelError>>>(
        &'a self,
        job: Job,
        chosen: Option<&str>,
        watch: Watch<'a>,
        ask: impl Fn(Assignment<'a>) -> Asked,
    ) -> Result<Answer<T>, Failure> {
        let mut routes = self.routes(job, chosen).map_err(|error| Failure { error, profile: None })?;
        // Or each step of a turn would wait for the same silent model.
        routes.sort_by_cached_key(|route| route.was_just_silent(self.clock.now()));
        let (mut waiting, mut failed) = (VecDeque::from(routes), Vec::<(Arc<Route>, ModelError)>::new());
        // A turn that reaches its time limit is over, where one that finds no model stays owed.
        let time = if job.is_learning() { SILENCE_IN_LEARNING } else { self.config.session.max_time * 3 / 4 };
        let (mut time_left, mut hurried) = (time, None);
        let mut may_refit = job.is_learning();
        while let Some(route) = waiting.pop_front() {
            failed.retain(|(other, _)| !Arc::ptr_eq(other, &route));
            let (start, place) = (Instant::now(), Place { models_after: waiting.len() as u32, time_left });
            let (spending, clock, room) = (&self.spending, &self.clock, route.profile().room());
            let result = ask(Assignment { job, route: route.clone(), place, spending, clock, watch }).await;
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
                // Learning has nothing to compact, but cuts its work to the context that has just come to light.
                match route.profile().room() < room && std::mem::take(&mut may_refit) {
                    true => waiting.push_front(route.clone()),
                    false => waiting.clear(),
                }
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
