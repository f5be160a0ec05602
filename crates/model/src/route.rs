//! A name in the configuration, made into a model with its limits and its price.

use std::ops::Range;
use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use crab_store::clock::Clock;
use crab_store::config::{Config, GENERIC, Home, Job, NamedModel, UsageError};
use crab_store::mutex::lock;
use crab_store::net::is_nearby;
use crab_store::workspace::Workspace;
use jiff::Timestamp;

use super::adapter::Adapter;
use super::builtin::{Builtin, Encoder, Host, Speech};
use super::command::Command;
use super::lessons::{Lack, Lessons};
use super::patience::{Pace, Place};
use super::prices::Billing;
use super::wire::{self, Remote};
use super::{Model, ModelError, Patience, Profile, Trouble, names};

/// For this long, a model that fell silent is asked only when the others have failed.
const LAST_AFTER_SILENCE: Duration = Duration::from_mins(2);
/// Billions of parameters below which a model counts as small.
const SMALL_BELOW: f64 = 7.0;
const CODING_CONTEXT: usize = 128_000;

pub struct Route {
    pub model: Arc<dyn Model>,
    pub adapter: Adapter,
    pub billing: Billing,
    /// Only a server refuses things.
    pub lessons: Option<Arc<Lessons>>,
    pace: Pace,
    /// Whether the owner has heard that another model stands in for this one.
    pub failure_told: AtomicBool,
    resting: Mutex<Option<(Range<Timestamp>, String)>>,
    /// When its latest request ended, and where it stood then, if that was in silence.
    silence: Mutex<Option<(Timestamp, Place)>>,
}

impl Route {
    pub fn new(
        (name, job): (&str, Job),
        config: &Config,
        home: &Home,
        workspace: &Workspace,
        clock: &Clock,
        program: &Path,
    ) -> Result<Self, UsageError> {
        let mut named = config.model(name)?;
        let whole_name = named.model.clone();
        let (provider, id) = whole_name.split_once('/').unwrap_or((&whole_name, ""));
        if provider == "builtin" {
            let host = Host::here(program, home);
            let model: Arc<dyn Model> = match job {
                Job::Embed | Job::Rerank => Arc::new(Encoder::on(&named, job, host)),
                Job::Transcribe => Arc::new(Speech::on(&named, host)),
                _ => Arc::new(Builtin::on(&named, host)),
            };
            let adapter = Adapter::new(model.clone(), workspace, [Lack::Tools], None);
            return Ok(Self::of(model, adapter, Billing::default(), None, Pace::default()));
        }
        if let Some(program) = config.providers.program(provider)? {
            let usual_context = if program.preset.is_some() { CODING_CONTEXT } else { GENERIC.context };
            let profile = profile(&named, usual_context, true)?;
            let model = Arc::new(Command::new(program, &named, profile, home, workspace));
            let lacks = [Lack::Tools, Lack::Schemas].into_iter().chain(model.is_blind().then_some(Lack::Images));
            let adapter = Adapter::new(model.clone(), workspace, lacks, None);
            let pace = Pace { set: named.patience, thinks: true, is_nearby: false };
            return Ok(Self::of(model, adapter, Billing::default(), None, pace));
        }
        let service = config.providers.service(provider)?;
        // Told to stop, such a model thinks in its answer instead.
        named.reasoning.take_if(|effort| effort == "none" && service.vendor.always_thinks(id));
        let thinks = match named.reasoning.as_deref() {
            Some(effort) => effort != "none",
            None => names::thinks(id),
        };
        let usual_context = service.vendor.context.min(if service.usual_url { usize::MAX } else { GENERIC.context });
        let profile = profile(&named, usual_context, thinks)?;
        let relayed = service.vendor.relays(id);
        let billing = Billing::new(id, named.price, &service, relayed, home);
        let pace = Pace { set: named.patience, thinks, is_nearby: is_nearby(&service.url) && !relayed };
        let lacks = [(relayed || !service.vendor.schemas).then_some(Lack::Schemas), thinks.then_some(Lack::Brevity)];
        let lessons = Arc::new(Lessons::new(&service, &named, home, clock));
        let model = Arc::new(Remote::new(wire::format(&service, id), service, &named, profile, lessons.clone(), home));
        let adapter = Adapter::new(model.clone(), workspace, lacks.into_iter().flatten(), Some(lessons.clone()));
        Ok(Self::of(model, adapter, billing, Some(lessons), pace))
    }

    fn of(
        model: Arc<dyn Model>,
        adapter: Adapter,
        billing: Billing,
        lessons: Option<Arc<Lessons>>,
        pace: Pace,
    ) -> Self {
        let (failure_told, resting, silence) = Default::default();
        Self { model, adapter, billing, lessons, pace, failure_told, resting, silence }
    }

    /// Asked for each time, since a call may show a smaller context, or which weights the built-in model runs.
    pub fn profile(&self) -> Profile {
        self.model.profile()
    }

    pub fn is_builtin(&self) -> bool {
        self.profile().id.starts_with("builtin/")
    }

    pub fn patience(&self, place: Place, prompt_tokens: usize) -> Patience {
        let was_too_slow = lock(&self.silence).is_some_and(|(_, then)| then.models_after == 0);
        self.pace.patience(place, prompt_tokens, was_too_slow)
    }

    pub fn set_silence(&self, silence: Option<(Timestamp, Place)>) {
        *lock(&self.silence) = silence;
    }

    pub fn was_just_silent(&self, now: Timestamp) -> bool {
        lock(&self.silence).is_some_and(|(then, _)| (then..then + LAST_AFTER_SILENCE).contains(&now))
    }

    /// Leaves the provider alone for as long as it asked. A clock that goes back ends the rest.
    pub fn rest(&self, now: Timestamp, length: Duration, cause: &str) {
        *lock(&self.resting) = Some((now..now + length, cause.into()));
    }

    pub fn check_rested(&self, now: Timestamp) -> Result<(), ModelError> {
        match lock(&self.resting).clone() {
            Some((rest, cause)) if rest.contains(&now) => {
                let retry_after = rest.end.duration_since(now).try_into().ok();
                Err(ModelError::Passing { cause, retry_after, trouble: Trouble::Outage })
            }
            _ => Ok(()),
        }
    }
}

fn profile(named: &NamedModel, usual_context: usize, thinks: bool) -> Result<Profile, UsageError> {
    let num_ctx = named.options.get("num_ctx").and_then(|size| usize::try_from(size.as_u64()?).ok());
    let context = named.context.or(num_ctx).unwrap_or(usual_context);
    let max_tokens = named.max_tokens.unwrap_or((context / 4).min(if thinks { 16_384 } else { 8192 }));
    if max_tokens >= context {
        return Err(UsageError(format!("{}: max_tokens fills the context of {context}; set `context`", named.model)));
    }
    let is_small = names::billions(&named.model).is_some_and(|size| size < SMALL_BELOW);
    Ok(Profile::new(named.model.clone(), context, max_tokens, named, is_small))
}
