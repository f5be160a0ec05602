//! `codex exec`, with no tools, skills or instructions of its own.

use std::ffi::OsString;
use std::path::PathBuf;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tokio::process::Command;

use super::exchange::{Asked, Heard, failure};
use crate::{ModelError, Reply, Usage};

const FLAGS: &str = "--json --ephemeral --ignore-user-config --ignore-rules --skip-git-repo-check --sandbox read-only";
const SETTINGS: &str =
    "web_search='disabled' approval_policy='never' history.persistence='none' project_doc_max_bytes=0";
const SWITCHED_OFF: &str = "tools.experimental_request_user_input.enabled tools.update_plan.enabled agents.enabled \
    skills.include_instructions skills.bundled.enabled include_environment_context include_permissions_instructions \
    include_collaboration_mode_instructions analytics.enabled feedback.enabled check_for_update_on_startup";
const FEATURES: &str = "shell_tool unified_exec view_image apps plugins hooks multi_agent goals image_generation \
    browser_use computer_use tool_suggest sleep_tool memories shell_snapshot skill_mcp_dependency_install code_mode_host \
    unbounded_connection_retries daemon_auto_start";

/// Returns its input. `login` is the folder that holds the owner's, if that is not the usual one.
pub(super) fn prepare(command: &mut Command, asked: &Asked<'_>, login: Option<OsString>) -> anyhow::Result<String> {
    let path = |name: &str| asked.folder.join(name);
    // No switch keeps it from the instructions and skills in its home, so it gets one that holds only the login.
    let login =
        login.map_or_else(|| crab_store::config::expand_tilde("~/.codex".as_ref()), |it| Ok(PathBuf::from(it)))?;
    std::fs::create_dir(path("home"))?;
    std::os::unix::fs::symlink(login.join("auth.json"), path("home/auth.json"))?;
    command.env("HOME", asked.folder).env("CODEX_HOME", path("home"));
    // Its own list of models gives them tools that no switch takes away.
    let model = json!({
        "slug": asked.model, "display_name": asked.model, "shell_type": "disabled", "experimental_supported_tools": [],
        "supported_reasoning_levels": [], "visibility": "list", "supported_in_api": true, "priority": 1,
        "support_verbosity": false, "truncation_policy": { "mode": "tokens", "limit": 10_000 }, "base_instructions": "",
    });
    std::fs::write(path("models.json"), json!({ "models": [model] }).to_string())?;
    // It refuses an empty file.
    std::fs::write(path("system.md"), if asked.system.trim().is_empty() { "Answer." } else { asked.system })?;
    command.arg("exec");
    for (number, image) in asked.images.iter().enumerate() {
        let file = path(&format!("{number}.{}", image.media_type.trim_start_matches("image/")));
        std::fs::write(&file, BASE64_STANDARD.decode(&image.base64)?)?;
        command.arg("--image").arg(file);
    }
    let files = [("model_catalog_json", "models.json"), ("model_instructions_file", "system.md")];
    let settings = (files.into_iter().map(|(key, name)| format!("{key}={}", json!(path(name)))))
        .chain(asked.effort.map(|effort| format!("model_reasoning_effort='{effort}'")))
        .chain(SETTINGS.split(' ').map(String::from))
        .chain(SWITCHED_OFF.split(' ').map(|key| format!("{key}=false")))
        .chain(FEATURES.split(' ').map(|key| format!("features.{key}=false")));
    command.args(FLAGS.split(' ')).args(["--model", asked.model]).args(settings.flat_map(|it| ["-c".into(), it]));
    Ok(asked.prompt.clone())
}

pub(super) fn hear(event: &Value) -> Heard {
    let count = |name: &str| event["usage"][name].as_u64().unwrap_or_default();
    match event["type"].as_str() {
        Some("item.completed") if event["item"]["type"] == "agent_message" => {
            Heard::Text(event["item"]["text"].as_str().unwrap_or_default().into())
        }
        Some("turn.completed") => {
            let (input, cached, output) = (count("input_tokens"), count("cached_input_tokens"), count("output_tokens"));
            Heard::End(Reply { usage: Usage { input, cached, output, ..Usage::default() }, ..Reply::default() })
        }
        // It gives no status, and a message that is kept costs less than one that is given up.
        Some("turn.failed") => {
            let words = event["error"]["message"].as_str().unwrap_or_default();
            Heard::Failure(match failure(400, words) {
                ModelError::Rejected(_) => ModelError::Unavailable(words.into()),
                ModelError::Overflow(_) => ModelError::Overflow(words.into()),
                other => other,
            })
        }
        _ => Heard::Nothing,
    }
}
