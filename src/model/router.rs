//! Which model gets a job, how often it is tried, and who comes next.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use super::route::Route;
use super::{Asking, ModelError, Profile, Progress, Recording, Reply, Request, Spending, Watch};
use crate::clock::Clock;
use crate::config::{Config, Home, Job};
use crate::mutex::lock;
use crate::workspace::Workspace;

const BACKOFF: [Duration; 3] = [Duration::from_millis(500), Duration::from_secs(1), Duration::from_secs(2)];
/// Told to wait longer than this, the router goes on to the next model.
const LONGEST_WAIT: Duration = Duration::from_secs(30);
/// A model is not asked again in a call on which it has already spent this long.
const PATIENCE: Duration = Duration::from_mins(4);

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
    pub fn price(&self, job: Job) -> Result<Option<crate::config::Price>, ModelError> {
        let route = &self.routes(job, None)?[0];
        Ok(route.price.or((!route.paid).then_some(crate::config::Price { input: 0.0, output: 0.0, cached: None })))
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
        let asking =
            |route: Arc<Route>| Asking { profile: route.profile(), router: self, workspace, job, route, watch };
        self.first_answer(job, chosen, watch, |route| work(asking(route))).await
    }

    /// The reply's text is what was said.
    pub async fn transcribe(&self, recording: &Recording, watch: Watch<'_>) -> Result<Answer<Reply>, Failure> {
        self.first_answer(Job::Transcribe, None, watch, |route| async move {
            let mut backoff = BACKOFF.into_iter();
            loop {
                self.spending.check(&route)?;
                let meter = self.spending.meter(Job::Transcribe, &route).start(&Request::default());
                let reply = super::wire::transcribe(&self.config, &self.home, &route.profile().id, recording).await;
                meter.finish(reply.as_ref().ok());
                match (reply, backoff.next()) {
                    (Err(ModelError::Passing { retry_after, .. }), Some(wait)) if retry_after <= Some(LONGEST_WAIT) => {
                        self.clock.pause(wait.max(retry_after.unwrap_or_default())).await
                    }
                    (settled, _) => return settled,
                }
            }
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
        ask: impl Fn(Arc<Route>) -> Asked,
    ) -> Result<Answer<T>, Failure> {
        let mut failed: Vec<(Arc<Route>, ModelError)> = Vec::new();
        for route in self.routes(job, chosen).map_err(|error| Failure { error, profile: None })? {
            let error = match ask(route.clone()).await {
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
            let overflowed = matches!(error, ModelError::Overflow(_));
            failed.push((route, error));
            if overflowed {
                break;
            }
        }
        let causes: Vec<_> = failed.iter().map(|(route, error)| format!("{}: {error}", route.profile().id)).collect();
        let (route, error) = failed.into_iter().min_by_key(|(_, error)| gloom(error)).expect("a list is never empty");
        Err(Failure { error: error.reworded(causes.join("; ")), profile: Some(route.profile()) })
    }

    /// Asks one model until it answers or its errors stop being worth the wait.
    pub(super) async fn persist(
        &self,
        job: Job,
        route: &Route,
        request: &Request,
        watch: Watch<'_>,
    ) -> Result<Reply, ModelError> {
        route.check_rested(self.clock.now())?;
        let start = self.clock.now();
        let mut backoff = BACKOFF.into_iter();
        loop {
            self.spending.check(route)?;
            let meter = || self.spending.meter(job, route);
            let (cause, retry_after) = match route.adapter.complete(request, &meter, watch).await {
                Err(ModelError::Passing { cause, retry_after }) => (cause, retry_after),
                settled => return settled,
            };
            let usual = backoff.next().filter(|_| self.clock.now() < start + PATIENCE);
            match usual.map(|usual| usual.max(retry_after.unwrap_or_default())).filter(|wait| *wait <= LONGEST_WAIT) {
                Some(wait) => {
                    watch(Progress::Status(format!("trying {} again: {cause}", route.profile().id)));
                    self.clock.pause(wait).await;
                }
                None => {
                    if let Some(wait) = retry_after.filter(|wait| *wait > LONGEST_WAIT) {
                        route.rest(self.clock.now() + wait, &cause);
                    }
                    return Err(ModelError::Passing { cause, retry_after });
                }
            }
        }
    }
}

/// The lower, the sooner the same message may yet be answered.
fn gloom(error: &ModelError) -> (u8, Option<Duration>) {
    match error {
        ModelError::Overflow(_) => (0, None),
        ModelError::Passing { retry_after, .. } => (1, *retry_after),
        ModelError::Unavailable(_) => (2, None),
        ModelError::Rejected(_) => (3, None),
    }
}
