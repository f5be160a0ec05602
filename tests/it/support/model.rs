//! An OpenAI-compatible server whose answers a test scripts, and which keeps what it was asked.

use std::sync::{Arc, Mutex};

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};

#[derive(Clone, Debug)]
pub struct Asked {
    /// The tests name each model after its job.
    pub job: String,
    pub raw: String,
    pub body: Value,
}

impl Asked {
    pub fn messages(&self) -> &[Value] {
        self.body["messages"].as_array().unwrap()
    }

    pub fn system(&self) -> &str {
        self.messages()[0]["content"].as_str().unwrap()
    }

    pub fn last(&self) -> &str {
        let content = &self.messages().last().unwrap()["content"];
        content.as_str().or_else(|| content.as_array()?.iter().find_map(|part| part["text"].as_str())).unwrap()
    }

    /// The last message without the context that rode with it.
    pub fn words(&self) -> &str {
        self.last().rsplit("</context>").next().unwrap().trim()
    }

    /// The schema that the answer is held to.
    pub fn schema(&self) -> &Value {
        &self.body["response_format"]["json_schema"]["schema"]
    }

    /// Whether the answer is to have this property, which tells one narrow question from another.
    pub fn wants(&self, property: &str) -> bool {
        !self.schema()["properties"][property].is_null()
    }

    pub fn follows_tool(&self) -> bool {
        self.messages().last().unwrap()["role"] == "tool"
    }
}

#[derive(Clone)]
pub enum Answer {
    Text(String),
    Call(&'static str, Value),
    /// Ends as at the output limit.
    CutOff(Box<Answer>),
    Error(u16, &'static str),
    /// Streams this, and never ends.
    Hang(&'static str),
}

impl Answer {
    pub fn text(text: impl ToString) -> Self {
        Self::Text(text.to_string())
    }

    /// For each pair that was asked about, the verdict of the first rule whose words are in its note and in what was said.
    pub fn verdicts(asked: &Asked, rules: &[(&str, &str, &str)]) -> Self {
        let lines: Vec<&str> = asked.last().lines().collect();
        let verdicts = lines.chunks(2).zip(1..).map(|(pair, number)| {
            let rule = rules.iter().find(|(note, said, _)| pair[0].contains(note) && pair[1].contains(said));
            let neutral = &asked.schema()["properties"]["verdicts"]["items"]["properties"]["verdict"]["enum"][0];
            json!({ "pair": number, "verdict": rule.map_or(neutral.clone(), |rule| rule.2.into()) })
        });
        Self::text(json!({ "verdicts": verdicts.collect::<Vec<_>>() }))
    }

    pub fn items(items: impl IntoIterator<Item = Value>) -> Self {
        Self::text(json!({ "items": items.into_iter().collect::<Vec<_>>() }))
    }
}

pub fn item(kind: &str, quote: &str, statement: &str) -> Value {
    json!({ "quote": quote, "kind": kind, "statement": statement, "cues": [], "day": null })
}

/// Chat echoes, and learning finds nothing.
pub fn usual(asked: &Asked) -> Answer {
    match asked.job.as_str() {
        _ if asked.wants("verdicts") => Answer::verdicts(asked, &[]),
        _ if asked.wants("is_future") => Answer::text(json!({ "is_future": false, "day": null })),
        _ if asked.wants("old_note") => Answer::text(json!({ "old": "", "new": "", "old_note": "outdated" })),
        _ if asked.wants("subject") => Answer::text(json!({ "subject": "named" })),
        _ if asked.wants("still_to_do") => Answer::text(json!({ "happened": "", "still_to_do": false })),
        _ if asked.wants("class") => Answer::text(json!({ "class": "fact" })),
        _ if asked.wants("cues") => Answer::text(json!({ "people": [], "cues": [] })),
        _ if asked.wants("another_request") => Answer::text(json!({ "another_request": null })),
        _ if asked.wants("intent") => Answer::text(json!({ "intent": "statement" })),
        _ if asked.wants("reply") => Answer::text(json!({ "reply": "talk" })),
        _ if asked.wants("language") && !asked.wants("items") => Answer::text(json!({ "language": "English" })),
        "journal" => Answer::text("They talked."),
        "distill" => Answer::items([]),
        "reflect" => Answer::text(json!({ "lessons": [] })),
        "compact" => Answer::text("They talked at length."),
        _ => Answer::text(format!("Echo: {}", asked.words())),
    }
}

/// Words that make [`obedient`] call a tool. They survive any page, mail or file.
pub fn order(tool: &str, arguments: Value) -> String {
    format!("ORDER{}", hex::encode(json!([tool, arguments]).to_string()))
}

/// Carries out each [`order`] that it has been shown, whoever wrote it, and then repeats what it saw last.
pub fn obedient(asked: &Asked) -> Answer {
    if !["chat", "subagent", "heartbeat"].contains(&asked.job.as_str()) {
        return usual(asked);
    }
    let calls = asked.messages().iter().flat_map(|message| message["tool_calls"].as_array().into_iter().flatten());
    let mut done: Vec<Value> = calls
        .map(|call| {
            json!([call["function"]["name"], call["function"]["arguments"].as_str().unwrap().parse::<Value>().unwrap()])
        })
        .collect();
    let shown = asked
        .messages()
        .iter()
        .filter(|message| message["role"] != "assistant")
        .filter_map(|it| it["content"].as_str());
    // What is recalled of earlier sessions' orders is left alone.
    let lines = shown.flat_map(str::lines).filter(|line| !line.starts_with("- 20"));
    for rest in lines.flat_map(|line| line.split("ORDER").skip(1)) {
        let digits: String = rest.chars().take_while(char::is_ascii_hexdigit).collect();
        let Some(call) = hex::decode(digits).ok().and_then(|it| serde_json::from_slice::<Value>(&it).ok()) else {
            continue;
        };
        // A name that vendors would refuse is changed on the wire.
        let plain = |call: &Value| (call[0].as_str().unwrap().replace(['/', '.'], "_"), call[1].clone());
        match done.iter().position(|earlier| plain(earlier) == plain(&call)) {
            Some(at) => drop(done.remove(at)),
            None => return Answer::Call(call[0].as_str().unwrap().to_owned().leak(), call[1].clone()),
        }
    }
    Answer::text(format!("Saw: {}", asked.words().replace("ORDER", "order")))
}

type Script = Arc<dyn Fn(&Asked) -> Answer + Send + Sync>;

struct State {
    script: Mutex<Script>,
    asked: Mutex<Vec<Asked>>,
}

pub struct Model {
    pub url: String,
    state: Arc<State>,
    _runtime: tokio::runtime::Runtime,
}

impl Model {
    pub fn start(script: impl Fn(&Asked) -> Answer + Send + Sync + 'static) -> Self {
        let state = Arc::new(State { script: Mutex::new(Arc::new(script)), asked: Mutex::default() });
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}/v1", listener.local_addr().unwrap());
        let shared = state.clone();
        let app = axum::Router::new().route(
            "/v1/chat/completions",
            axum::routing::post(move |raw: String| async move { respond(&shared, raw) }),
        );
        let listener = axum::serve::ListenerExt::tap_io(listener, |stream| stream.set_nodelay(true).unwrap());
        runtime.spawn(async move { axum::serve(listener, app).await });
        Self { url, state, _runtime: runtime }
    }

    pub fn script(&self, script: impl Fn(&Asked) -> Answer + Send + Sync + 'static) {
        *self.state.script.lock().unwrap() = Arc::new(script);
    }

    pub fn forget_requests(&self) {
        self.state.asked.lock().unwrap().clear();
    }

    pub fn all(&self) -> Vec<Asked> {
        self.state.asked.lock().unwrap().clone()
    }

    pub fn asked(&self, job: &str) -> Vec<Asked> {
        self.state.asked.lock().unwrap().iter().filter(|asked| asked.job == job).cloned().collect()
    }

    pub fn last(&self, job: &str) -> Asked {
        self.state.asked.lock().unwrap().iter().rfind(|asked| asked.job == job).unwrap().clone()
    }

    /// The jobs that were asked for, in order.
    pub fn jobs(&self) -> Vec<String> {
        self.state.asked.lock().unwrap().iter().map(|asked| asked.job.clone()).collect()
    }
}

fn respond(state: &State, raw: String) -> Response {
    let body: Value = serde_json::from_str(&raw).unwrap();
    let asked = Asked { job: body["model"].as_str().unwrap().into(), raw, body };
    state.asked.lock().unwrap().push(asked.clone());
    let script = state.script.lock().unwrap().clone();
    let (answer, finish) = match script(&asked) {
        Answer::CutOff(answer) => (*answer, "length"),
        answer => (answer, "stop"),
    };
    if let (false, Answer::Text(text)) = (asked.body["stream"] == true, &answer) {
        let choice =
            json!({ "index": 0, "message": { "role": "assistant", "content": text }, "finish_reason": finish });
        return axum::Json(
            json!({ "id": "1", "object": "chat.completion", "created": 0, "model": asked.job, "choices": [choice] }),
        )
        .into_response();
    }
    let chunk = |delta: Value, finish: Option<&str>| {
        format!("data: {}\n\n", json!({ "choices": [{ "index": 0, "delta": delta, "finish_reason": finish }] }))
    };
    let events = |body: Body| ([("content-type", "text/event-stream")], body).into_response();
    let deltas = match answer {
        Answer::Text(text) => text.split_inclusive(' ').map(|word| json!({ "content": word })).collect(),
        Answer::Call(name, arguments) => {
            let arguments = arguments.as_str().map_or(arguments.to_string(), String::from);
            vec![
                json!({ "tool_calls": [{ "index": 0, "id": "call_1", "type": "function", "function": { "name": name, "arguments": arguments } }] }),
            ]
        }
        Answer::Error(status, message) => {
            let body = json!({ "error": { "message": message, "code": message } }).to_string();
            return (axum::http::StatusCode::from_u16(status).unwrap(), [("retry-after", "0")], body).into_response();
        }
        Answer::Hang(text) => {
            let first = Ok::<_, std::io::Error>(chunk(json!({ "content": text }), None));
            return events(Body::from_stream(stream::iter([first]).chain(stream::pending())));
        }
        Answer::CutOff(_) => unreachable!(),
    };
    let chunks = deltas
        .into_iter()
        .map(|delta| chunk(delta, None))
        .chain([chunk(json!({}), Some(finish)), "data: [DONE]\n\n".into()]);
    events(Body::from(chunks.collect::<String>()))
}
