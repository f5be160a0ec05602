//! Claude Code's print mode, with no tools, settings, hooks or memory of its own.

use std::ffi::OsString;

use serde_json::{Value, json};
use tokio::process::Command;

use super::exchange::{Asked, Heard, failure};
use crate::{ModelError, Reply, Usage};

const FLAGS: &str = "--print --input-format stream-json --output-format stream-json --verbose --include-partial-messages \
                     --safe-mode --strict-mcp-config --disable-slash-commands --no-session-persistence \
                     --permission-mode dontAsk --max-turns 1";
/// crab does its own retrying.
const SWITCHES: [(&str, &str); 6] = [
    ("CLAUDE_CODE_DISABLE_ATTACHMENTS", "1"),
    ("CLAUDE_CODE_DISABLE_ENVIRONMENT_INFO", "1"),
    ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
    ("CLAUDE_CODE_MAX_RETRIES", "0"),
    ("DISABLE_AUTOUPDATER", "1"),
    ("ENABLE_CLAUDEAI_MCP_SERVERS", "false"),
];

/// Returns its input. `login` is the folder that holds the owner's, if that is not the usual one.
pub(super) fn prepare(command: &mut Command, asked: &Asked<'_>, login: Option<OsString>) -> anyhow::Result<String> {
    let system = asked.folder.join("system.md");
    std::fs::write(&system, asked.system)?;
    command.args(FLAGS.split(' ')).args(["--tools", "", "--setting-sources", "", "--model", asked.model]);
    command.arg("--system-prompt-file").arg(system).envs(SWITCHES).envs(login.map(|it| ("CLAUDE_CONFIG_DIR", it)));
    if let Some(effort) = asked.effort {
        command.args(["--effort", if ["none", "minimal"].contains(&effort) { "low" } else { effort }]);
    }
    let images = asked.images.iter().map(|image| {
        json!({ "type": "image", "source": { "type": "base64", "media_type": image.media_type, "data": image.base64 } })
    });
    let content: Vec<Value> = images.chain([json!({ "type": "text", "text": asked.prompt })]).collect();
    // Otherwise it would read any file that the text names as `@path`, tools or no tools.
    let message = json!({ "type": "user", "message": { "role": "user", "content": content }, "client_composed": true });
    Ok(format!("{message}\n"))
}

pub(super) fn hear(event: &Value) -> Heard {
    let words = event["result"].as_str().or(event["errors"][0].as_str()).unwrap_or_default();
    let count = |name: &str| event["usage"][name].as_u64().unwrap_or_default();
    match event["type"].as_str() {
        Some("stream_event") => {
            event["event"]["delta"]["text"].as_str().map_or(Heard::Nothing, |it| Heard::Text(it.into()))
        }
        // A failure has the subtype "success" too.
        Some("result") if event["is_error"] == true => Heard::Failure(match event["api_error_status"].as_u64() {
            Some(status) => failure(status as u16, words),
            None if event["subtype"] == "error_max_turns" => {
                ModelError::Rejected("it tried to use a tool of its own".into())
            }
            None => ModelError::Unavailable(words.into()),
        }),
        Some("result") => {
            let (cached, cache_writes) = (count("cache_read_input_tokens"), count("cache_creation_input_tokens"));
            let input = count("input_tokens") + cached + cache_writes;
            let usage = Usage { input, cached, cache_writes, output: count("output_tokens"), cost: None };
            Heard::End(Reply {
                text: words.into(),
                cut_off: event["stop_reason"] == "max_tokens",
                usage,
                ..Reply::default()
            })
        }
        _ => Heard::Nothing,
    }
}
