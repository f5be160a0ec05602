//! A model at a provider, spoken to in one of the formats.

use std::ops::ControlFlow;
use std::sync::Mutex;
use std::time::Duration;

use crab_store::config::{Home, Job, NamedModel, Service, Vendor};
use crab_store::mutex::lock;
use serde_json::Value;

use super::draft::Draft;
use super::http::{Address, End, Endpoint};
use super::json::{merge, without_nulls};
use super::tasks;
use crate::{
    Billed, Model, ModelError, Patience, Profile, Progress, Recording, Reply, Request, Trouble, Watch, schema,
};

/// Fields that a server may refuse by name, and that a request can do without.
const DISPENSABLE: [&str; 4] = ["stream_options", "temperature", "reasoning_effort", "think"];
/// How long the count of tokens is waited for once the answer is whole.
const WAIT_FOR_COUNT: Duration = Duration::from_secs(10);

/// A way to write a chat request, and a way to read each event of the answer.
pub struct Format {
    pub address: Address,
    pub write: fn(&Remote, &Request) -> Value,
    pub read: fn(&mut Draft, &Value),
    /// Whether `write` places the owner's `options` itself. If not, they are laid over what it wrote.
    pub places_options: bool,
    /// Whether its servers may also transcribe, embed and rerank, as [`tasks`] asks.
    pub takes_tasks: bool,
}

pub struct Remote {
    format: &'static Format,
    endpoint: Endpoint,
    pub vendor: &'static Vendor,
    /// The model's name at the provider.
    pub name: String,
    pub settings: NamedModel,
    pub profile: Profile,
    refused_fields: Mutex<Vec<&'static str>>,
}

impl Remote {
    pub fn new(format: &'static Format, service: Service, named: &NamedModel, profile: Profile, home: &Home) -> Self {
        let name = named.model.split_once('/').unwrap_or_default().1.to_owned();
        let (vendor, endpoint) = (service.vendor, Endpoint::new(service, &format.address, &name, home));
        Self { format, endpoint, vendor, name, settings: named.clone(), profile, refused_fields: Mutex::default() }
    }

    fn endpoint_for(&self, job: Job) -> Result<&Endpoint, ModelError> {
        if self.format.takes_tasks { Ok(&self.endpoint) } else { Err(ModelError::cannot(job)) }
    }

    pub fn limit(&self, request: &Request) -> usize {
        request.max_tokens.unwrap_or(self.profile.max_tokens)
    }

    pub fn effort(&self) -> Option<&str> {
        self.settings.reasoning.as_deref()
    }

    /// The effort as a share of the output limit, for models that are told a number of tokens.
    pub fn thinking_budget(&self, request: &Request) -> usize {
        let eighths = match self.effort() {
            None | Some("none") => 0,
            Some("minimal" | "low") => 1,
            Some("medium") => 3,
            Some(_) => 6,
        };
        self.limit(request) / 8 * eighths
    }

    /// The request's schema, without what this vendor refuses.
    pub fn schema(&self, request: &Request) -> Option<Value> {
        let mut json = request.schema.as_ref()?.json.clone();
        schema::demote(&mut json, self.vendor.refused_keywords);
        Some(json)
    }

    async fn exchange(&self, body: &Value, patience: Patience, watch: Watch<'_>) -> Result<Reply, ModelError> {
        let (mut draft, mut has_begun) = (Draft::default(), false);
        let (allowed, mut renewed) = tokio::sync::watch::channel(patience.first);
        let read = |event: &Value| {
            let (before, had_stopped) = (draft.text.len(), draft.stopped);
            (self.format.read)(&mut draft, event);
            has_begun = true;
            let (more, is_piece) = (draft.text.split_at(before).1, has_words(event));
            if is_piece || !more.is_empty() {
                watch(Progress::Text(more.into()));
            }
            if is_piece || draft.stopped != had_stopped {
                allowed.send_replace(if draft.stopped { patience.next.min(WAIT_FOR_COUNT) } else { patience.next });
            }
            if draft.last { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        let silence = async {
            loop {
                let limit = *renewed.borrow_and_update();
                if tokio::time::timeout(limit, renewed.changed()).await.is_err() {
                    return ModelError::silence(limit);
                }
            }
        };
        let streamed = tokio::select! {
            biased;
            end = self.endpoint.ask(|client, url| client.post(url).json(body), read) => end,
            error = silence => Err(error),
        };
        let failure = match streamed {
            // Only the count of tokens can follow the reason for stopping.
            Ok(_) | Err(ModelError::Passing { .. }) if draft.stopped => None,
            Ok(End::Marked) => None,
            Ok(End::Closed) => Some(Trouble::Breakdown.error("its answer broke off")),
            Err(error) => Some(error),
        };
        match failure {
            Some(error) if !has_begun => Err(error),
            failure => Ok(draft.finish(failure)),
        }
    }
}

/// Whether an event holds a piece of the answer, its reasoning or a call, in any format. A keep-alive does not.
fn has_words(event: &Value) -> bool {
    const PIECES: [&str; 10] = [
        "content",
        "text",
        "delta",
        "thinking",
        "reasoning",
        "reasoning_content",
        "encrypted_content",
        "summary",
        "arguments",
        "partial_json",
    ];
    match event {
        Value::Array(items) => items.iter().any(has_words),
        Value::Object(fields) => fields.iter().any(|(key, value)| match value {
            Value::String(text) => PIECES.contains(&key.as_str()) && !text.trim().is_empty(),
            // That is the request, recited.
            _ if key == "response" => false,
            _ => key == "functionCall" || key == "function" && value["arguments"].is_object() || has_words(value),
        }),
        _ => false,
    }
}

#[async_trait::async_trait]
impl Model for Remote {
    fn profile(&self) -> Profile {
        self.profile.clone()
    }

    async fn complete(&self, request: &Request, watch: Watch<'_>) -> Result<Reply, ModelError> {
        let mut body = without_nulls((self.format.write)(self, request));
        if !self.format.places_options {
            merge(&mut body, self.settings.options.clone().into());
        }
        loop {
            merge(&mut body, lock(&self.refused_fields).iter().map(|field| (*field, Value::Null)).collect());
            let result = self.exchange(&body, request.patience, watch).await;
            let Err(ModelError::Rejected(cause)) = &result else { return result };
            let refused = DISPENSABLE.into_iter().find(|field| cause.contains(field) && body.get(field).is_some());
            let Some(field) = refused else { return result };
            tracing::warn!("{} refuses `{field}`, so it is left out", self.profile.id);
            lock(&self.refused_fields).push(field);
        }
    }

    async fn transcribe(&self, recording: &Recording) -> Result<Billed<String>, ModelError> {
        tasks::transcribe(self.endpoint_for(Job::Transcribe)?, &self.name, recording).await
    }

    async fn embed(&self, texts: &[&str]) -> Result<Billed<Vec<Vec<f32>>>, ModelError> {
        tasks::embed(self.endpoint_for(Job::Embed)?, &self.name, texts).await
    }

    async fn rerank(&self, query: &str, texts: &[&str]) -> Result<Billed<Vec<f32>>, ModelError> {
        tasks::rerank(self.endpoint_for(Job::Rerank)?, &self.name, query, texts).await
    }
}
