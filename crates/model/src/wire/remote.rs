//! A model at a provider, spoken to in one of the formats.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use crab_store::config::{Home, Job, NamedModel, Service, Vendor};
use crab_store::net::is_nearby;
use serde_json::Value;

use super::draft::Draft;
use super::errors::Fault;
use super::http::{Address, End, Endpoint};
use super::json::{merge, without_nulls};
use super::refusals::{self, Remedy};
use super::{silent_overflow, tasks};
use crate::lessons::{DAY, HOUR, Lesson, Lessons};
use crate::wordings::Meaning;
use crate::{
    Billed, Model, ModelError, Patience, Profile, Progress, Recording, Reply, Request, Trouble, Watch, schema,
};

/// Of one request, each after a refusal that taught something.
const MOST_RESENDS: usize = 8;
/// A smaller context than this is not believed, since no prompt would be left.
const LEAST_CONTEXT: usize = 1024;
/// How long the count of tokens is waited for once the answer is whole.
const WAIT_FOR_COUNT: Duration = Duration::from_secs(10);

/// A way to write a chat request, and a way to read each event of the answer.
pub struct Format {
    pub address: Address,
    /// Where its servers list their models.
    pub models: Address,
    pub write: fn(&Remote, &Request) -> Value,
    pub read: fn(&mut Draft, &Value),
    /// Whether `write` places the owner's `options` itself. If not, they are laid over what it wrote.
    pub places_options: bool,
    /// Whether its servers may also transcribe, embed and rerank, as [`tasks`] asks.
    pub takes_tasks: bool,
    /// Where it embeds as OpenAI does.
    pub embeddings: Option<Address>,
}

pub struct Remote {
    format: &'static Format,
    endpoint: Endpoint,
    pub vendor: &'static Vendor,
    /// The model's name at the provider.
    pub name: String,
    pub settings: NamedModel,
    /// As configured, whatever has been learned since.
    pub profile: Profile,
    lessons: Arc<Lessons>,
    is_nearby: bool,
}

impl Remote {
    pub fn new(
        format: &'static Format,
        service: Service,
        named: &NamedModel,
        profile: Profile,
        lessons: Arc<Lessons>,
        home: &Home,
    ) -> Self {
        let name = named.model.split_once('/').unwrap_or_default().1.to_owned();
        let is_nearby = is_nearby(&service.url);
        let (vendor, endpoint) = (service.vendor, Endpoint::new(service, &format.address, &name, home));
        Self { format, endpoint, vendor, name, settings: named.clone(), profile, lessons, is_nearby }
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

    /// `room` is for the answer to this one request.
    fn body(&self, request: &Request, lessons: &[Lesson], room: usize) -> Value {
        let learned = lessons.iter().filter_map(|lesson| match lesson {
            Lesson::Answer(most) => Some(*most),
            Lesson::Context(_) => Some(self.profile().max_tokens),
            _ => None,
        });
        let most = learned.fold(room, usize::min);
        // Written anew, since a budget for thinking is a share of the limit.
        let lowered = (most < self.limit(request)).then(|| Request { max_tokens: Some(most), ..request.clone() });
        let mut body = without_nulls((self.format.write)(self, lowered.as_ref().unwrap_or(request)));
        if !self.format.places_options {
            merge(&mut body, self.settings.options.clone().into());
        }
        refusals::apply(lessons, most, &mut body);
        body
    }

    fn learn_context(&self, tokens: Option<usize>) {
        if let Some(tokens) = tokens.map(|it| it.max(LEAST_CONTEXT)).filter(|it| *it < self.profile().context) {
            self.lessons.learn(Lesson::Context(tokens), if self.is_nearby { HOUR } else { DAY });
        }
    }

    /// The reply, failed if its counts show that the context was full.
    async fn unless_overflowed(&self, request: &Request, body: &Value, draft: Draft) -> Reply {
        let (is_from_ollama, mut reply) = (draft.is_from_ollama, draft.finish(None));
        let signs = match is_from_ollama {
            true => silent_overflow::at_ollama(&self.endpoint, &self.name, request, &reply).await,
            false => silent_overflow::elsewhere(request, &reply, refusals::limit_in(body), self.profile().context),
        };
        self.learn_context(signs.context);
        if signs.overflowed {
            let size = signs.context.map(|tokens| format!(" of {tokens} tokens")).unwrap_or_default();
            reply
                .failure
                .get_or_insert(ModelError::Overflow(format!("the prompt does not fit the server's context{size}")));
        }
        reply
    }

    /// The answer, if it began, and what ended it early.
    async fn exchange(&self, body: &Value, patience: Patience, watch: Watch<'_>) -> (Option<Draft>, Option<Fault>) {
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
            error = silence => Err(error.into()),
        };
        let failure = match streamed {
            // Only the count of tokens can follow the reason for stopping.
            Ok(_) | Err(Fault { error: ModelError::Passing { .. }, .. }) if draft.stopped => None,
            Ok(End::Marked) => None,
            Ok(End::Closed) => Some(Trouble::Breakdown.error("its answer broke off").into()),
            Err(error) => Some(error),
        };
        (has_begun.then_some(draft), failure)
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
        let Some(context) = self.lessons.context() else { return self.profile.clone() };
        let share = if self.settings.max_tokens.is_some() { 2 } else { 4 };
        Profile { context, max_tokens: self.profile.max_tokens.min(context / share), ..self.profile.clone() }
    }

    async fn complete(&self, request: &Request, watch: Watch<'_>) -> Result<Reply, ModelError> {
        let (mut tried, mut room, mut resends) = (Vec::<(Lesson, Duration)>::new(), usize::MAX, 0..MOST_RESENDS);
        loop {
            let lessons = [self.lessons.all(), tried.iter().map(|(lesson, _)| lesson.clone()).collect()].concat();
            let body = self.body(request, &lessons, room);
            let (draft, fault) = self.exchange(&body, request.patience, watch).await;
            let Some(fault) = fault else {
                for (lesson, lasting) in tried {
                    tracing::warn!("{} refused a request, so crab {lesson}", self.profile.id);
                    self.lessons.learn(lesson, lasting);
                }
                return Ok(self.unless_overflowed(request, &body, draft.unwrap_or_default()).await);
            };
            if let ModelError::Overflow(_) = fault.error {
                self.learn_context(fault.words.number(Meaning::Holds, "most"));
            }
            let may_resend = draft.as_ref().is_none_or(Draft::is_blank) && resends.next().is_some();
            match may_resend.then(|| refusals::remedy(&fault, request, &body)).flatten() {
                Some(Remedy::Fit(tokens)) => room = tokens,
                // Neither name will do.
                Some(Remedy::Try(Lesson::OtherLimitName, lasting)) if lessons.contains(&Lesson::OtherLimitName) => {
                    tried.push((Lesson::NoLimit, lasting));
                }
                Some(Remedy::Try(lesson, lasting)) => tried.push((lesson, lasting)),
                None => return draft.map(|draft| draft.finish(Some(fault.error.clone()))).ok_or(fault.error),
            }
        }
    }

    async fn transcribe(&self, recording: &Recording, _: Watch<'_>) -> Result<Billed<String>, ModelError> {
        tasks::transcribe(self.endpoint_for(Job::Transcribe)?, &self.name, recording).await
    }

    async fn embed(&self, texts: &[&str], _: bool) -> Result<Billed<Vec<Vec<f32>>>, ModelError> {
        let address = self.format.embeddings.as_ref().ok_or(ModelError::cannot(Job::Embed))?;
        tasks::embed(&self.endpoint.at(address), &self.name, texts).await
    }

    async fn rerank(&self, query: &str, texts: &[&str]) -> Result<Billed<Vec<f32>>, ModelError> {
        tasks::rerank(self.endpoint_for(Job::Rerank)?, &self.name, query, texts).await
    }
}
