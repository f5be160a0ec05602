//! Which of an imported conversation's replies are outside content.

use std::sync::LazyLock;

use crab_store::session::Speaker;
use regex::Regex;
use serde_json::Value;

/// Where a message's record keeps the calls that it made, its sources, or the files that came with it.
const TRACES: [&str; 12] = [
    "tool_calls",
    "tool_call_id",
    "tools_used",
    "function_call",
    "attachments",
    "files",
    "files_v2",
    "media",
    "citations",
    "content_references",
    "search_result_groups",
    "outside",
];

/// Follows a conversation from its start.
#[derive(Default)]
pub(super) struct Exposure {
    has_read_outside: bool,
}

impl Exposure {
    /// From here on, the assistant may be retelling somebody else's words.
    pub fn begin_if(&mut self, has_read_outside: bool) {
        self.has_read_outside |= has_read_outside;
    }

    /// Whether these next words are outside content. An export may leave tools out, so a page that the user gave
    /// counts as read, and a reply that links to one as retelling it. People type a bare `www.`, and citations do not.
    pub fn marks(&mut self, speaker: Speaker, text: &str) -> bool {
        if speaker == Speaker::Assistant {
            return self.has_read_outside || links(text).any(|link| link.starts_with("http"));
        }
        self.has_read_outside = self.has_read_outside || links(text).next().is_some();
        false
    }
}

/// Whether a message's record shows a tool, a source or a file.
pub(super) fn shows_outside(record: &Value) -> bool {
    let is_own = |kind: &str| {
        ["text", "thinking", "reasoning", "token_budget", "injected_prompt_block"].iter().any(|own| kind.ends_with(own))
    };
    let is_foreign =
        |block: &Value| block["type"].as_str().is_some_and(|kind| !is_own(kind)) || is_set(&block["citations"]);
    TRACES.iter().any(|name| is_set(&record[name]))
        || record["content"].as_array().is_some_and(|blocks| blocks.iter().any(is_foreign))
}

fn is_set(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::Bool(is_set) => *is_set,
        Value::String(text) => !["", "[]", "null"].contains(&text.as_str()),
        Value::Array(items) => !items.is_empty(),
        _ => true,
    }
}

/// The start of each web address. One in code is no page that was read.
fn links(text: &str) -> impl Iterator<Item = &str> {
    static CODE_OR_LINK: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?s)```.*?(?:```|$)|`[^`\n]*`|(https?://[\w-]+(?:\.[\w-]+)*\.\pL|www\.[\w-]+\.\pL)")
            .expect("a valid pattern")
    });
    CODE_OR_LINK.captures_iter(text).filter_map(|found| Some(found.get(1)?.as_str()))
}
