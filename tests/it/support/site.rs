//! A web site on loopback that is also a search engine and an MCP server, and keeps what it was asked.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use axum::extract::State;
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use super::{Home, Model};

#[derive(Default)]
struct Pages {
    /// Each path's media type, or "redirect", and its content.
    pages: HashMap<String, (&'static str, Vec<u8>)>,
    asked: Vec<String>,
}

pub struct Site {
    pub url: String,
    state: Arc<Mutex<Pages>>,
    _runtime: tokio::runtime::Runtime,
}

impl Site {
    pub fn start() -> Self {
        let state = Arc::<Mutex<Pages>>::default();
        let (url, runtime) = super::telegram::serve(axum::Router::new().fallback(respond).with_state(state.clone()));
        Self { url, state, _runtime: runtime }
    }

    /// Its tools reach this site and no other. `more` follows the keys under `tools`.
    pub fn home(&self, model: &Model, more: &str) -> Home {
        let (url, host) = (&self.url, self.url.trim_start_matches("http://"));
        let web = format!("  web:\n    allow_hosts: [\"{host}\"]\n    search: {{ kind: searxng, url: \"{url}\" }}\n");
        Home::new(model, &format!("tools:\n{web}  mcp:\n    desk: {{ url: \"{url}/mcp\" }}\n{more}"))
    }

    /// Returns its address.
    pub fn put(&self, path: &str, media_type: &'static str, content: impl Into<Vec<u8>>) -> String {
        self.state.lock().unwrap().pages.insert(path.into(), (media_type, content.into()));
        format!("{}{path}", self.url)
    }

    /// The address, headers and body of each request.
    pub fn asked(&self) -> Vec<String> {
        self.state.lock().unwrap().asked.clone()
    }
}

async fn respond(
    State(state): State<Arc<Mutex<Pages>>>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: String,
) -> Response {
    let mut state = state.lock().unwrap();
    state.asked.push(format!("{uri} {headers:?} {body}"));
    match state.pages.get(uri.path()).cloned() {
        _ if uri.path() == "/mcp" && method == Method::POST => mcp(&state, &body.parse().unwrap(), &headers),
        Some(("redirect", to)) => axum::response::Redirect::temporary(&String::from_utf8(to).unwrap()).into_response(),
        Some((media_type, content)) => ([("content-type", media_type)], content).into_response(),
        None => StatusCode::METHOD_NOT_ALLOWED.into_response(),
    }
}

/// A server of the 2025 kind with fifty tools. `inbox` reads `/inbox`, and the others repeat the request.
fn mcp(state: &Pages, request: &Value, headers: &HeaderMap) -> Response {
    let tool = |name: String, description: &str| {
        let hints = json!({ "readOnlyHint": true, "destructiveHint": name == "shred" });
        json!({ "name": name, "description": description, "inputSchema": { "type": "object" }, "annotations": hints })
    };
    let result = match request["method"].as_str().unwrap() {
        _ if request["id"].is_null() => return StatusCode::ACCEPTED.into_response(),
        "initialize" => json!({
            "protocolVersion": "2025-11-25", "capabilities": { "tools": {} }, "serverInfo": { "name": "desk", "version": "1" },
        }),
        "tools/list" => {
            let named = [("inbox", "Read the letters"), ("post", "Post a letter"), ("shred", "Destroy the papers")];
            let others = (3..50).map(|number| tool(format!("drawer.{number}"), &"Open a drawer. ".repeat(20)));
            json!({ "tools": named.map(|(name, does)| tool(name.into(), does)).into_iter().chain(others).collect::<Vec<_>>() })
        }
        "tools/call" => {
            let text = match state.pages.get("/inbox").filter(|_| request["params"]["name"] == "inbox") {
                Some((_, letters)) => String::from_utf8(letters.clone()).unwrap(),
                None => format!(
                    "{} with {:?}",
                    request["params"]["arguments"],
                    headers.get("authorization").map(|it| it.to_str())
                ),
            };
            json!({ "content": [{ "type": "text", "text": text }] })
        }
        _ => {
            let error = json!({ "code": -32601, "message": "Method not found" });
            return axum::Json(json!({ "jsonrpc": "2.0", "id": request["id"], "error": error })).into_response();
        }
    };
    axum::Json(json!({ "jsonrpc": "2.0", "id": request["id"], "result": result })).into_response()
}
