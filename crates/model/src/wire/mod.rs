//! Models behind HTTP. A format is a way to write the request and a way to read each event of the answer.

mod anthropic;
mod draft;
mod errors;
mod gemini;
mod http;
mod ollama;
mod openai;
mod price_list;
mod responses;
mod transcribe;

use std::ops::ControlFlow;
use std::time::Duration;

use serde_json::{Value, json};

use draft::{Draft, DraftCall};
pub use http::is_nearby;
pub use price_list::PriceList;
pub use transcribe::{Recording, transcribe};

use super::{Message, Model, ModelError, Patience, Profile, Progress, Reply, Request, Trouble, Watch, schema};
use crab_store::config::{Home, NamedModel, ProviderKind, Service, Vendor};
use crab_store::mutex::lock;

/// Stands where a vendor refuses to be sent nothing.
const NOTHING: &str = "(empty)";
/// Fields that a server may refuse by name, and that a request can do without.
const DISPENSABLE: [&str; 4] = ["stream_options", "temperature", "reasoning_effort", "think"];
/// How long the count of tokens is waited for once the answer is whole.
const WAIT_FOR_COUNT: Duration = Duration::from_secs(10);

struct Format {
    /// From the path of the configured URL and the model's name.
    path: fn(&str, &str) -> String,
    /// The header that carries the key, and what precedes the key in it.
    key_header: (&'static str, &'static str),
    headers: &'static [(&'static str, &'static str)],
    write: fn(&Remote, &Request) -> Value,
    read: fn(&mut Draft, &Value),
}

pub struct Remote {
    format: &'static Format,
    vendor: &'static Vendor,
    endpoint: http::Endpoint,
    /// The model's name at the provider.
    name: String,
    settings: NamedModel,
    profile: Profile,
    refused_fields: std::sync::Mutex<Vec<&'static str>>,
}

impl Remote {
    pub fn new(name: &str, settings: &NamedModel, profile: &Profile, service: Service, home: &Home) -> Self {
        let format = match service.vendor.kind {
            ProviderKind::OpenAi if service.usual_url && service.vendor.name == "openai" && openai::reasons(name) => {
                &responses::FORMAT
            }
            ProviderKind::OpenAi => &openai::FORMAT,
            ProviderKind::Responses => &responses::FORMAT,
            ProviderKind::Anthropic => &anthropic::FORMAT,
            ProviderKind::Gemini => &gemini::FORMAT,
            ProviderKind::Ollama => &ollama::FORMAT,
        };
        Self {
            format,
            vendor: service.vendor,
            endpoint: http::Endpoint::new(service, format, name, home),
            name: name.into(),
            settings: settings.clone(),
            profile: profile.clone(),
            refused_fields: std::sync::Mutex::default(),
        }
    }

    fn limit(&self, request: &Request) -> usize {
        request.max_tokens.unwrap_or(self.profile.max_tokens)
    }

    fn effort(&self) -> Option<&str> {
        self.settings.reasoning.as_deref()
    }

    /// The effort as a share of the output limit, for models that are told a number of tokens.
    fn thinking_budget(&self, request: &Request) -> usize {
        let eighths = match self.effort() {
            None | Some("none") => 0,
            Some("minimal" | "low") => 1,
            Some("medium") => 3,
            Some(_) => 6,
        };
        self.limit(request) / 8 * eighths
    }

    /// The request's schema, without what this vendor refuses.
    fn schema(&self, request: &Request) -> Option<Value> {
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
                    return errors::silence(limit);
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
            Ok(http::End::Marked) => None,
            Ok(http::End::Closed) => Some(Trouble::Breakdown.error("its answer broke off")),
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

/// US dollars, where a provider's count of tokens comes with them.
fn cost(usage: &Value) -> Option<f64> {
    let told = [&usage["cost"], &usage["cost"]["total_cost"], &usage["estimated_cost"]];
    let cost =
        told.into_iter().find_map(Value::as_f64).or_else(|| Some(usage["cost_in_usd_ticks"].as_f64()? / 1e10))?;
    // With the owner's own key behind it, OpenRouter's cost is only its fee.
    let upstream = usage["cost_details"]["upstream_inference_cost"].as_f64().filter(|_| usage["is_byok"] == true);
    Some(cost + upstream.unwrap_or_default()).filter(|cost| *cost >= 0.0)
}

#[async_trait::async_trait]
impl Model for Remote {
    async fn complete(&self, request: &Request, watch: Watch<'_>) -> Result<Reply, ModelError> {
        let mut body = without_nulls((self.format.write)(self, request));
        if self.vendor.kind != ProviderKind::Ollama {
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
}

/// Lays `patch` over `target`. A null takes a field away, so formats write one for what is not set.
fn merge(target: &mut Value, patch: Value) {
    match (target, patch) {
        (Value::Object(target), Value::Object(patch)) => {
            for (key, value) in patch {
                match value {
                    Value::Null => drop(target.shift_remove(&key)),
                    value => merge(target.entry(key).or_insert(json!({})), value),
                }
            }
        }
        (target, patch) => *target = patch,
    }
}

/// The history as every vendor takes it, whoever wrote it: it starts and ends on the user's side, no
/// message is empty, and each call has a legal id and name, and an object for its arguments.
fn history(request: &Request) -> Vec<Message> {
    let legal = |name: &mut String| {
        let plain =
            name.chars().map(|letter| if letter.is_ascii_alphanumeric() || letter == '-' { letter } else { '_' });
        *name = plain.take(64).collect();
    };
    let mut messages = request.messages.clone();
    messages.retain(|message| {
        !matches!(message, Message::Assistant { text, calls, .. } if text.trim().is_empty() && calls.is_empty())
    });
    for message in &mut messages {
        match message {
            Message::User { text, .. } | Message::Result { text, .. } if text.trim().is_empty() => {
                *text = NOTHING.into()
            }
            _ => {}
        }
        match message {
            Message::Assistant { calls, .. } => calls.iter_mut().for_each(|call| {
                [&mut call.id, &mut call.name].into_iter().for_each(legal);
                if !call.arguments.is_object() {
                    call.arguments = json!({});
                }
            }),
            Message::Result { call, name, .. } => [call, name].into_iter().for_each(legal),
            Message::User { .. } => {}
        }
    }
    if !matches!(messages.first(), Some(Message::User { .. })) {
        messages.insert(0, Message::user(NOTHING));
    }
    if matches!(messages.last(), Some(Message::Assistant { .. })) {
        messages.push(Message::user(NOTHING));
    }
    messages
}

/// The messages as parts, with neighbours from one side joined. True marks the model's side.
fn turns(history: &[Message], parts: fn(&Message) -> Vec<Value>) -> Vec<(bool, Vec<Value>)> {
    let by_model = |message: &Message| matches!(message, Message::Assistant { .. });
    let runs = history.chunk_by(|one, next| by_model(one) == by_model(next));
    runs.map(|run| (by_model(&run[0]), run.iter().flat_map(parts).collect())).collect()
}

fn without_nulls(fields: Value) -> Value {
    let mut object = json!({});
    merge(&mut object, fields);
    object
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn number(value: &Value) -> u64 {
    value.as_u64().unwrap_or_default().min(u32::MAX.into())
}

/// Null for an empty list, which vendors refuse.
fn list(items: impl IntoIterator<Item = Value>) -> Value {
    Some(Vec::from_iter(items)).filter(|items| !items.is_empty()).into()
}

/// Adds a fragment to a string that is being streamed.
fn extend(whole: &mut Value, fragment: &str) {
    match whole {
        Value::String(whole) => whole.push_str(fragment),
        _ => *whole = fragment.into(),
    }
}
