//! `/v1`: crab as a model for programs that speak OpenAI's chat format.

use std::convert::Infallible;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use axum::Json;
use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::sse::{Event as Sent, KeepAlive};
use axum::response::{IntoResponse, Response, Sse};
use crab_model::Progress;
use crab_store::config::{Job, Offer};
use crab_store::memory::title;
use crab_store::secret::MASK;
use crab_store::session::{API_CHANNEL, Conversation, Event, Incoming, Log, Outcome, new_id};
use crab_store::text;
use serde::Deserialize;
use serde_json::{Value, json};

use super::fault::Fault;
use super::guard::{bears, header, let_in, read_body};
use super::rates::Door;
use super::resent::{Found, History};
use super::site::{Site, apart};
use super::talk::{MAX_UPLOAD_BYTES, Talking, Upload, compose, latest};

const MODEL: &str = "crab";
const WITHDRAWN: &str = "\n\n(That answer broke off. I am starting again.)";

/// In the form that OpenAI's clients show.
pub struct Refusal(pub Fault);

impl<E: Into<anyhow::Error>> From<E> for Refusal {
    fn from(error: E) -> Self {
        Self(Fault::of(error.into(), StatusCode::SERVICE_UNAVAILABLE))
    }
}

impl Refusal {
    fn body(&self) -> Value {
        let Fault(status, message) = &self.0;
        let kind = if status.is_server_error() { "server_error" } else { "invalid_request_error" };
        json!({ "error": { "message": message, "type": kind, "param": null, "code": null } })
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.0.0, Json(self.body())).into_response()
    }
}

/// What else a request sets, such as a temperature or tools, is crab's own business.
#[derive(Deserialize)]
struct Asked {
    model: Option<String>,
    messages: Vec<Message>,
    stream: Option<bool>,
    #[serde(default)]
    stream_options: Value,
    user: Option<String>,
}

#[derive(Deserialize)]
struct Message {
    role: String,
    /// A text, or a list of parts.
    #[serde(default)]
    content: Value,
}

impl Message {
    fn parts(&self) -> impl Iterator<Item = &Value> {
        self.content.as_array().into_iter().flatten()
    }

    fn text(&self) -> String {
        let texts = self.content.as_str().into_iter().chain(self.parts().filter_map(|part| part["text"].as_str()));
        texts.collect::<Vec<_>>().join("\n")
    }

    fn files(&self) -> impl Iterator<Item = Upload> {
        self.parts().filter(|part| part["text"].is_null()).map(|part| {
            let sound = || {
                let [format, data] = ["format", "data"].map(|key| part["input_audio"][key].as_str());
                Some(format!("data:audio/{};base64,{}", format?, data?))
            };
            let places = [&part["image_url"]["url"], &part["image_url"], &part["file"]["file_data"]];
            let data = places.into_iter().find_map(Value::as_str).map(String::from).or_else(sound);
            Upload {
                name: part["file"]["filename"].as_str().map(String::from),
                data: data.unwrap_or_default(),
                is_spoken: false,
            }
        })
    }
}

pub fn admit(site: &Site, headers: &HeaderMap) -> Result<(), Fault> {
    let refusal = "That is not the token that web.token names in config.yaml.";
    let_in(site, Door::Api, site.token.as_ref().filter(|token| bears(headers, token)), refusal)
}

fn model(name: &str) -> Result<Value, Fault> {
    let unknown = || Fault::missing(format!("There is no model `{name}` here. The only one is `{MODEL}`."));
    (name == MODEL)
        .then(|| json!({ "id": MODEL, "object": "model", "created": 0, "owned_by": MODEL }))
        .ok_or_else(unknown)
}

pub async fn models(name: Option<Path<String>>) -> Result<Json<Value>, Refusal> {
    Ok(Json(match name {
        Some(Path(name)) => model(&name)?,
        None => json!({ "object": "list", "data": [model(MODEL)?] }),
    }))
}

pub async fn complete(State(site): State<Arc<Site>>, headers: HeaderMap, body: Body) -> Result<Response, Refusal> {
    let body = read_body(&headers, body, MAX_UPLOAD_BYTES).await?;
    let asked: Asked =
        serde_json::from_slice(&body).map_err(|error| Fault::malformed(format!("That is no chat request: {error}")))?;
    model(asked.model.as_deref().unwrap_or(MODEL))?;
    let is_retry = header(&headers, "x-stainless-retry-count").is_some_and(|count| count != "0");
    let (is_streamed, wants_usage) = (asked.stream == Some(true), asked.stream_options["include_usage"] == true);
    let turn = apart(async move || Turn::start(site, asked, is_retry).await).await?;
    if !is_streamed {
        let (mut completion, (parts, usage)) = (turn.head("chat.completion"), turn.end().await?);
        let message = json!({ "role": "assistant", "content": parts.join("\n\n") });
        completion["choices"] = json!([{ "index": 0, "message": message, "finish_reason": "stop" }]);
        completion["usage"] = usage;
        return Ok(Json(completion).into_response());
    }
    let (chunks, mut sent) = tokio::sync::mpsc::unbounded_channel();
    tokio::spawn(async move {
        let send = |data: String| drop(chunks.send(Ok::<_, Infallible>(Sent::default().data(data))));
        match turn.stream(wants_usage, |chunk| send(chunk.to_string())).await {
            Ok(()) => send("[DONE]".into()),
            Err(error) => send(Refusal::from(error).body().to_string()),
        }
    });
    let events = futures_util::stream::poll_fn(move |context| sent.poll_recv(context));
    Ok(([("x-accel-buffering", "no")], Sse::new(events).keep_alive(KeepAlive::default())).into_response())
}

struct Turn {
    site: Arc<Site>,
    message: String,
    talking: Option<Talking>,
    /// Its words are passed on as they come. Not so a repeat's, whose start was missed, nor a small model's, which
    /// are checked once they are whole.
    is_live: bool,
    /// The session that a repeat was found in.
    earlier: Option<String>,
}

impl Turn {
    async fn start(site: Arc<Site>, Asked { messages, user, .. }: Asked, is_retry: bool) -> Result<Self> {
        let (store, is_users) = (site.store(), |message: &&Message| message.role == "user");
        let answered = messages.iter().rposition(|it| ["assistant", "tool"].contains(&it.role.as_str()));
        let (before, after) = messages.split_at(answered.map_or(0, |at| at + 1));
        let last = after.iter().rfind(is_users).context(Fault::malformed("The last message must be the user's."))?;
        let waiting = after.iter().filter(is_users).map(Message::text).collect();
        let answered = before.iter().rfind(is_users).map(Message::text);
        let history = History { answered, waiting, files: last.files().collect(), is_retry };
        let chat = user.filter(|user| !user.trim().is_empty()).map(|user| title::from_text(&store.masker.mask(&user)));
        let conversation = Conversation::new(API_CHANNEL, chat.as_deref().unwrap_or("local"));

        let admitting = site.admitting.lock().await;
        let log = latest(store, &conversation);
        let (message, earlier) = match history.find_in(log.as_ref(), store) {
            Found::Repeat(message) => (message.clone(), log.as_ref().map(|log| log.id().to_owned())),
            Found::New(text) => {
                let is_astray = before.last().is_some_and(|read| !is_last_answer(log.as_ref(), &read.text()));
                (Incoming { is_astray, ..compose(store, &new_id(), &text, history.files).await? }, None)
            }
        };
        let models = site.client.router.profiles(Job::Chat, log.as_ref().and_then(|log| log.chosen_model()));
        let is_live = earlier.is_none() && models.is_ok_and(|models| models[0].tools == Offer::Listed);
        // A repeat that has its answer needs no turn, and its session may have finished.
        let (id, is_answered) = (message.id.clone(), log.is_some_and(|log| log.outcome(&message.id).is_some()));
        let talking = if is_answered { None } else { Some(Talking::start(&site.client, conversation, message).await?) };
        drop(admitting);
        Ok(Self { site, message: id, talking, is_live, earlier })
    }

    fn head(&self, object: &str) -> Value {
        let created = self.site.store().clock.now().as_second();
        json!({ "id": format!("chatcmpl-{}", self.message), "object": object, "created": created, "model": MODEL })
    }

    /// All that the owner is told in answer, and an estimate of its tokens.
    async fn end(self) -> Result<(Vec<String>, Value)> {
        let session = if let Some(talking) = self.talking { talking.end().await? } else { None };
        let session = session.or(self.earlier).context("its session has gone")?;
        let log = Log::find(&self.site.store().workspace, &session)?;
        let (parts, total) = (answer(&log, &self.message), log.turn_of(&self.message).map(tokens).sum::<u64>());
        let failed = Fault::new(StatusCode::UNPROCESSABLE_ENTITY, parts.join("\n"));
        ensure!(log.outcome(&self.message) != Some(Outcome::Failed), failed);
        let completion = text::tokens(&parts.concat()) as u64;
        let (prompt, total) = (total.saturating_sub(completion), total.max(completion));
        Ok((parts, json!({ "prompt_tokens": prompt, "completion_tokens": completion, "total_tokens": total })))
    }

    async fn stream(mut self, wants_usage: bool, send: impl Fn(Value)) -> Result<()> {
        let head = self.head("chat.completion.chunk");
        let with = |choices: Value| {
            let mut chunk = head.clone();
            chunk["choices"] = choices;
            chunk
        };
        let delta =
            |delta: Value, end: Option<&str>| send(with(json!([{ "index": 0, "delta": delta, "finish_reason": end }])));
        delta(json!({ "role": "assistant", "content": "" }), None);
        let (mut sent, mut is_paused) = (String::new(), false);
        let say = |sent: &mut String, words: &str, is_apart: bool| {
            let words = format!("{}{words}", if is_apart && !sent.is_empty() { "\n\n" } else { "" });
            delta(json!({ "content": words }), None);
            *sent += &words;
        };
        while let Some(talking) = &mut self.talking
            && let Some(progress) = talking.progress().await
        {
            match progress {
                Progress::Text(more) if self.is_live => say(&mut sent, &more, std::mem::take(&mut is_paused)),
                // What has been sent cannot be taken back.
                Progress::Restart if !sent.is_empty() && !std::mem::replace(&mut is_paused, true) => {
                    say(&mut sent, WITHDRAWN, false)
                }
                _ => is_paused = true,
            }
        }
        let (parts, usage) = self.end().await?;
        let streamed = bare(&sent);
        for part in parts.iter().filter(|part| !part.split(MASK).all(|piece| streamed.contains(&bare(piece)))) {
            say(&mut sent, part, true);
        }
        delta(json!({}), Some("stop"));
        if wants_usage {
            let mut last = with(json!([]));
            last["usage"] = usage;
            send(last);
        }
        Ok(())
    }
}

fn bare(text: &str) -> String {
    text.split_whitespace().collect()
}

/// Whether what an app has shown its user holds crab's last words. Several of its chats may share one conversation.
fn is_last_answer(log: Option<&Log>, shown: &str) -> bool {
    let last = log.and_then(|log| answer(log, &log.messages().next_back()?.1.id).pop());
    last.is_none_or(|last| bare(shown).contains(&bare(&last)))
}

fn tokens(event: &Event) -> u64 {
    if let Event::Assistant(said) = event { said.tokens } else { 0 }
}

/// The model's words and code's, in order. Word that the answer would be late is no part of it.
fn answer(log: &Log, id: &str) -> Vec<String> {
    let (mut current, mut is_stalled, mut parts) = (None, false, Vec::new());
    for event in log.events() {
        match event {
            Event::Turn { message, .. } => current = Some(message.as_str()),
            Event::Assistant(said) if current == Some(id) && !said.text.is_empty() => parts.push(said.text.clone()),
            Event::Notice { text, message, .. } if message.as_deref() == Some(id) && !is_stalled => {
                parts.push(text.clone())
            }
            _ => {}
        }
        is_stalled = matches!(event, Event::Stalled { .. });
    }
    parts
}
