//! Which of the server's tools a model gets. Its own hints do not serve: it calls opening a page destructive, and
//! lets tools that only read write any file. Those that run code or read files are left out.

use crab_model::ToolSpec;
use serde_json::json;

pub const OPEN: &str = "browser_navigate";
pub const SNAPSHOT: &str = "browser_snapshot";
/// It is crab's, and never reaches the server.
pub const PART: &str = "part";

/// Each with the arguments that it may be given.
const READING: [(&str, &[&str]); 5] = [
    (OPEN, &["url"]),
    (SNAPSHOT, &[]),
    ("browser_take_screenshot", &["fullPage"]),
    ("browser_find", &["text"]),
    ("browser_wait_for", &["time", "text", "textGone"]),
];
const ACTING: [(&str, &[&str]); 6] = [
    ("browser_click", &["target"]),
    ("browser_type", &["target", "text", "submit"]),
    ("browser_fill_form", &["fields"]),
    ("browser_select_option", &["target", "values"]),
    ("browser_press_key", &["key"]),
    ("browser_handle_dialog", &["accept", "promptText"]),
];

pub fn acts(tool: &str) -> bool {
    ACTING.iter().any(|(name, _)| *name == tool)
}

/// Whether `server/tool` is one of those that only read.
pub fn reads(whole_name: &str) -> bool {
    whole_name.split_once('/').is_some_and(|(_, tool)| READING.iter().any(|(name, _)| *name == tool))
}

/// Whether a call of `server/tool` opens its `url`.
pub fn opens(whole_name: &str) -> bool {
    whole_name.split_once('/').is_some_and(|(_, tool)| tool == OPEN)
}

/// Nothing for a tool that is left out.
pub fn offered(tool: &str, mut spec: ToolSpec) -> Option<ToolSpec> {
    let (_, kept) = READING.iter().chain(&ACTING).find(|(name, _)| *name == tool)?;
    let properties = spec.parameters["properties"].as_object_mut()?;
    properties.retain(|name, _| kept.contains(&name.as_str()));
    properties.extend((tool == SNAPSHOT).then(|| (PART.into(), json!({ "type": "integer" }))));
    if let Some(required) = spec.parameters.get_mut("required").and_then(|it| it.as_array_mut()) {
        required.retain(|name| kept.iter().any(|own| name == own));
    }
    Some(spec)
}
