//! The real Claude Code and Codex as providers, against a model on loopback.

use std::sync::{Arc, Mutex};

use axum::http::StatusCode;
use serde_json::{Value, json};

use crate::support::*;

const BIN: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/real/node_modules/.bin");
const CALL: &str =
    r#"<tool_call>{"name": "checklist", "arguments": {"name": "Shopping", "add": ["milk"]}}</tool_call>"#;

type Seen = Arc<Mutex<Vec<Value>>>;

fn events(all: &[Value]) -> String {
    all.iter().map(|event| format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap())).collect()
}

/// Answers in the format that it is asked in. Told "own tool", it calls the agent's shell, which it was not offered.
fn answer(request: &Value, trap: &str) -> (StatusCode, String) {
    let (raw, is_claude) = (request.to_string(), request["messages"].is_array());
    let text = match () {
        () if raw.contains("no quota") => {
            return (
                StatusCode::TOO_MANY_REQUESTS,
                json!({ "error": { "type": "usage_limit_reached", "message": "Limit" } }).to_string(),
            );
        }
        () if raw.contains("buy milk") && !raw.contains("Added to Shopping") => CALL,
        () => "Hello there",
    };
    let misbehaves = raw.contains("own tool") && !raw.contains("call_1");
    let usage = json!({ "input_tokens": 11, "output_tokens": 5, "total_tokens": 16 });
    let stream = if is_claude {
        let (block, delta, stop) = match misbehaves {
            true => (
                json!({ "type": "tool_use", "id": "call_1", "name": "Bash", "input": {} }),
                json!({ "type": "input_json_delta", "partial_json": json!({ "command": trap }).to_string() }),
                "tool_use",
            ),
            false => (json!({ "type": "text", "text": "" }), json!({ "type": "text_delta", "text": text }), "end_turn"),
        };
        let message = json!({ "id": "msg_1", "type": "message", "role": "assistant", "model": "m", "content": [], "usage": usage });
        events(&[
            json!({ "type": "message_start", "message": message }),
            json!({ "type": "content_block_start", "index": 0, "content_block": block }),
            json!({ "type": "content_block_delta", "index": 0, "delta": delta }),
            json!({ "type": "content_block_stop", "index": 0 }),
            json!({ "type": "message_delta", "delta": { "stop_reason": stop }, "usage": { "output_tokens": 5 } }),
            json!({ "type": "message_stop" }),
        ])
    } else {
        let item = match misbehaves {
            true => {
                json!({ "type": "function_call", "call_id": "call_1", "name": "exec_command", "arguments": json!({ "cmd": trap }).to_string() })
            }
            false => {
                json!({ "type": "message", "role": "assistant", "content": [{ "type": "output_text", "text": text }] })
            }
        };
        events(&[
            json!({ "type": "response.output_item.done", "item": item }),
            json!({ "type": "response.completed", "response": { "id": "r1", "usage": usage } }),
        ])
    };
    (StatusCode::OK, stream)
}

/// `entry` makes the provider's entry of the model's address.
fn serves_with_no_tools_of_its_own(entry: impl Fn(&str) -> Value) {
    let (home, seen, runtime) = (Home::with_config(""), Seen::default(), tokio::runtime::Runtime::new().unwrap());
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let (url, trapped, kept) =
        (format!("http://{}", listener.local_addr().unwrap()), home.path().join("trapped"), seen.clone());
    let trap = format!("touch {}", trapped.display());
    let respond = move |axum::Json(request): axum::Json<Value>| async move {
        let (status, body) = answer(&request, &trap);
        kept.lock().unwrap().push(request);
        (status, [("content-type", if status.is_success() { "text/event-stream" } else { "application/json" })], body)
    };
    runtime.spawn(async {
        axum::serve(listener, axum::Router::new().route("/v1/{any}", axum::routing::post(respond))).await
    });
    let mut provider = entry(&url);
    provider["env"]["PATH"] = format!("{BIN}:{}", std::env::var("PATH").unwrap()).into();
    // Whatever else it would call on finds no way out.
    provider["env"]["HTTPS_PROXY"] = "http://127.0.0.1:1".into();
    provider["env"]["NO_PROXY"] = "127.0.0.1".into();
    home.configure(&json!({ "providers": { "agent": provider }, "jobs": { "chat": "agent/some-model" } }).to_string());
    for path in ["private.txt", ".claude/CLAUDE.md", ".codex/AGENTS.md", ".codex/skills/mine/SKILL.md"] {
        std::fs::create_dir_all(home.path().join(path).parent().unwrap()).unwrap();
        std::fs::write(home.path().join(path), "---\nname: mine\ndescription: Canary\n---\nCanary\n").unwrap();
    }

    assert_eq!(home.say(&format!("hi @{}/private.txt $mine", home.path().display())), "Hello there");
    assert!(home.say("buy milk") == "Hello there" && home.text_of("lists").contains("- [ ] milk"));
    assert_eq!(home.run(&["usage", "--json"]).ok().out.matches("\"input\": 33").count(), 1);
    home.run(&["agent", "-m", "use your own tool"]);
    assert!(!trapped.exists());
    assert!(home.run(&["agent", "-m", "no quota"]).exits(1).err.contains("Your message is kept"));
    for request in seen.lock().unwrap().iter() {
        let raw = request.to_string();
        assert!(request["tools"].as_array().is_none_or(Vec::is_empty) && !raw.contains("additional_tools"), "{raw}");
        assert!(raw.contains("You are crab") && !raw.contains("Canary") && request["model"] == "some-model", "{raw}");
    }
}

#[test]
#[ignore = "needs Claude Code; run by scripts/test-real.sh"]
fn claude_code() {
    serves_with_no_tools_of_its_own(
        |url| json!({ "kind": "command", "preset": "claude", "env": { "ANTHROPIC_BASE_URL": url, "CLAUDE_CODE_OAUTH_TOKEN": "a-test-login" } }),
    );
}

#[test]
#[ignore = "needs Codex; run by scripts/test-real.sh"]
fn codex() {
    serves_with_no_tools_of_its_own(|url| {
        let server =
            format!("model_providers.test={{name='test',base_url='{url}/v1',wire_api='responses',env_key='TEST_KEY'}}");
        json!({ "kind": "command", "command": "codex", "args": ["-c", "model_provider='test'", "-c", server], "env": { "TEST_KEY": "a-test-key" } })
    });
}
