//! A loopback server that checks each request as its vendor would, and then follows a script.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use axum::body::Body;
use axum::http::{HeaderMap, Uri};
use axum::response::Response;
use futures_util::{StreamExt, stream};
use serde_json::Value;

use super::{dialects, rules};

pub const KEY: &str = "stand-in-key-of-no-known-shape";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Wire {
    Generic,
    OpenAi,
    DeepSeek,
    OpenRouter,
    Groq,
    Responses,
    Anthropic,
    Gemini,
    Ollama,
}

impl Wire {
    pub const ALL: [Self; 9] = {
        use Wire::*;
        [Generic, OpenAi, DeepSeek, OpenRouter, Groq, Responses, Anthropic, Gemini, Ollama]
    };

    pub fn model(self) -> &'static str {
        match self {
            Self::Generic => "work/big",
            Self::OpenAi => "openai/gpt-5.6",
            Self::DeepSeek => "deepseek/deepseek-v4-flash",
            Self::OpenRouter => "openrouter/anthropic/claude-opus-5.5",
            Self::Groq => "groq/llama-3.3-70b-versatile",
            Self::Responses => "azure/gpt-5.6",
            Self::Anthropic => "anthropic/claude-opus-5-5",
            Self::Gemini => "gemini/gemini-3-pro",
            Self::Ollama => "ollama/qwen3:8b",
        }
    }
}

/// An answer. It always reports 1,000 tokens in, 600 of them cached where the vendor counts that, and 50 out.
#[derive(Clone, Debug, Default)]
pub struct Said {
    pub text: String,
    /// The arguments of calls to `weather`.
    pub calls: Vec<Value>,
    pub cut_off: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    Busy,
    RateLimit {
        seconds: u32,
    },
    Quota,
    Key,
    Overflow,
    /// Some text, then an error event under status 200.
    InStream,
    /// Some text, then the connection is cut.
    Cut,
    /// Some text, then an orderly end of the body.
    Short,
    /// Some text, then nothing for ever.
    Hang,
}

#[derive(Clone, Debug)]
pub enum Step {
    Say(Said),
    Fail(Fault),
    /// Status, a header, and the body.
    Raw(u16, (&'static str, String), String),
}

impl Step {
    pub fn json(status: u16, body: Value) -> Self {
        Self::Raw(status, ("content-type", "application/json".into()), format!("{body:#}"))
    }
}

#[derive(Default)]
struct State {
    script: VecDeque<Step>,
    requests: Vec<Value>,
    refusals: Vec<String>,
    models: Value,
    listings: usize,
}

pub struct StandIn {
    pub wire: Wire,
    pub url: String,
    state: Arc<Mutex<State>>,
}

impl StandIn {
    pub async fn start(wire: Wire, script: impl IntoIterator<Item = Step>) -> Self {
        let state = Arc::new(Mutex::new(State { script: script.into_iter().collect(), ..State::default() }));
        let shared = state.clone();
        let serve = move |uri: Uri, headers: HeaderMap, body: String| async move {
            let mut state = shared.lock().unwrap();
            if uri.path() == "/v1/models" {
                state.listings += 1;
                return respond(wire, Step::json(200, serde_json::json!({"data": state.models})), &Value::Null);
            }
            if uri.path() == "/api/ps" {
                let loaded = serde_json::json!({"models": [{"name": "big:latest", "context_length": 4096}]});
                return respond(wire, Step::json(200, loaded), &Value::Null);
            }
            let body: Value = serde_json::from_str(&body).unwrap();
            state.requests.push(body.clone());
            let step = match rules::check(wire, &uri.to_string(), &headers, &body) {
                Ok(()) => state.script.pop_front().unwrap_or(Step::Fail(Fault::Busy)),
                Err(refusal) => {
                    state.refusals.push(refusal.clone());
                    Step::json(400, serde_json::json!({"error": {"message": refusal}}))
                }
            };
            respond(wire, step, &body)
        };
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(serve)).into_future());
        Self { wire, url, state }
    }

    /// Its entry under `providers`.
    pub fn entry(&self) -> String {
        let (kind, path) = match self.wire {
            Wire::Anthropic => ("anthropic", ""),
            Wire::Gemini => ("gemini", "/"),
            Wire::Ollama => ("ollama", ""),
            Wire::Responses => ("responses", "/v1"),
            _ => ("openai", "/v1/"),
        };
        format!("{{ kind: {kind}, url: \"{}{path}\", key: \"file:key\" }}", self.url)
    }

    pub fn then(&self, steps: impl IntoIterator<Item = Step>) {
        self.state.lock().unwrap().script.extend(steps);
    }

    pub fn list_models(&self, models: Value) {
        self.state.lock().unwrap().models = models;
    }

    /// How often its models were asked for.
    pub fn listings(&self) -> usize {
        self.state.lock().unwrap().listings
    }

    pub fn requests(&self) -> Vec<Value> {
        self.state.lock().unwrap().requests.clone()
    }

    /// Refusals that are not taken fail the test, even if crab found a way round them.
    pub fn take_refusals(&self) -> Vec<String> {
        std::mem::take(&mut self.state.lock().unwrap().refusals)
    }
}

impl Drop for StandIn {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            assert_eq!(self.take_refusals(), [""; 0], "{:?}", self.wire);
        }
    }
}

fn respond(wire: Wire, step: Step, request: &Value) -> Response {
    let (events, fault) = match step {
        Step::Raw(status, (name, value), body) => {
            return Response::builder().status(status).header(name, value).body(body.into()).unwrap();
        }
        Step::Say(said) => (dialects::answer(wire, &said, request), None),
        Step::Fail(fault @ (Fault::InStream | Fault::Cut | Fault::Short | Fault::Hang)) => {
            let mut events =
                dialects::answer(wire, &Said { text: "Half an answer".into(), ..Said::default() }, request);
            events.truncate(events.iter().position(|event| event.to_string().contains("Hal")).unwrap() + 1);
            events.extend((fault == Fault::InStream).then(|| dialects::late_error(wire)));
            (events, Some(fault))
        }
        Step::Fail(fault) => {
            let (status, body) = dialects::error(wire, fault);
            let mut response = respond(wire, Step::json(status, body), request);
            if let (Fault::RateLimit { seconds }, false) = (fault, wire == Wire::Gemini) {
                response.headers_mut().insert("retry-after", seconds.into());
            }
            return response;
        }
    };
    let frame = |event: &Value| match (wire, event["type"].as_str()) {
        (Wire::Ollama, _) => format!("{event}\n"),
        (Wire::Gemini, _) => format!("data: {event}\r\n\r\n"),
        (_, Some(kind)) => format!("event: {kind}\ndata: {event}\n\n"),
        _ => format!(": keep-alive\n\ndata: {}\n\n", event.as_str().map_or_else(|| event.to_string(), String::from)),
    };
    // Small chunks, so that characters and events are split.
    let bytes = events.iter().map(frame).collect::<String>().into_bytes();
    let chunks: Vec<_> = bytes.chunks(29).map(|chunk| Ok(chunk.to_vec())).collect();
    let end = stream::once(async move {
        // Lets what came before be sent.
        tokio::task::yield_now().await;
        match fault {
            Some(Fault::Cut) => Err(std::io::Error::other("cut")),
            Some(Fault::Hang) => std::future::pending().await,
            _ => Ok(Vec::new()),
        }
    });
    let kind = if wire == Wire::Ollama { "application/x-ndjson" } else { "text/event-stream" };
    Response::builder().header("content-type", kind).body(Body::from_stream(stream::iter(chunks).chain(end))).unwrap()
}
