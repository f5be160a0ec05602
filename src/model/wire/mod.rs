//! Models behind HTTP. A format is a way to write the request and a way to read each event of the answer.

mod anthropic;
mod draft;
mod errors;
mod gemini;
mod http;
mod ollama;
mod openai;
mod responses;
mod transcribe;

use std::ops::ControlFlow;

use serde_json::{Value, json};

use draft::{Draft, DraftCall};
pub use http::is_nearby;
pub use transcribe::{Recording, transcribe};

use super::{Message, Model, ModelError, Profile, Progress, Reply, Request, Watch, schema};
use crate::config::{Home, NamedModel, ProviderKind, Service, Vendor};
use crate::mutex::lock;

/// Stands where a vendor refuses to be sent nothing.
const NOTHING: &str = "(empty)";
/// Fields that a server may refuse by name, and that a request can do without.
const DISPENSABLE: [&str; 4] = ["stream_options", "temperature", "reasoning_effort", "think"];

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

    async fn exchange(&self, body: &Value, watch: Watch<'_>) -> Result<Reply, ModelError> {
        let mut draft = Draft::default();
        let read = |event: &Value| {
            let before = draft.text.len();
            (self.format.read)(&mut draft, event);
            watch(Progress::Text(draft.text.split_at(before).1.into()));
            if draft.last { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        let streamed = self.endpoint.post(body, read).await;
        match streamed {
            // Only the count of tokens can follow the reason for stopping.
            Ok(_) | Err(ModelError::Passing { .. }) if draft.stopped => draft.finish(),
            Ok(http::End::Marked) => draft.finish(),
            Ok(http::End::Closed) => Err(ModelError::passing("its answer broke off")),
            Err(error) => Err(error),
        }
    }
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
            let result = self.exchange(&body, watch).await;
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
