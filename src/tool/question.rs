//! How a question for approval is worded.

use serde_json::Value;

use super::{Disarmer, Scope};
use crab_store::session::{Choice, Consent};
use crab_store::text;

/// They show code as code, and fetch no address in it.
const LITERAL_CHANNELS: [&str; 2] = ["terminal", "telegram"];

pub struct Question {
    /// The words after "May I".
    pub(super) deed: String,
    pub(super) reason: &'static str,
    pub(super) scope: Option<Scope>,
}

impl Question {
    /// `waiting` is a sentence on who waits for the answer, or for how long.
    pub fn text(&self, id: &str, waiting: &str) -> String {
        let lasting = self
            .scope
            .as_ref()
            .map(|scope| format!(" “Yes for this session” or “always” also lets me {}.", scope.deed()));
        let remarks = format!("{} {waiting}{}", self.reason, lasting.unwrap_or_default());
        format!("May I {}?\n{}\nAnswer yes or no, or send {}", self.deed, remarks.trim(), Consent::Once.command(id))
    }

    pub fn choices(&self, id: &str) -> Vec<Choice> {
        let all = [
            ("Yes", Consent::Once),
            ("No", Consent::Refused),
            ("This session", Consent::Session),
            ("Always", Consent::Always),
        ];
        let offered = all.into_iter().take(if self.scope.is_some() { 4 } else { 2 });
        offered.map(|(label, consent)| Choice { label: label.into(), says: consent.command(id) }).collect()
    }

    /// A question's text as it may be sent on a channel. An address must not be fetched by asking about it.
    pub fn for_channel(text: &str, channel: &str) -> String {
        if LITERAL_CHANNELS.contains(&channel) { text.into() } else { Disarmer::default().literal(text) }
    }
}

/// A model's text as code, in which no markup works and nothing is invisible: what the owner reads is all that there is.
pub fn quoted(words: &str) -> String {
    let is_hidden = |it: char| text::is_invisible(it) || (it.is_control() && !matches!(it, '\n' | '\t'));
    let words: String =
        words.chars().map(|it| if is_hidden(it) { it.escape_unicode().to_string() } else { it.into() }).collect();
    let longest = words.split(|it| it != '`').map(str::len).max().unwrap_or_default();
    let (fence, gap) = match words.contains('\n') {
        true => (format!("\n{}\n", "`".repeat(longest.max(2) + 1)), ""),
        false => ("`".repeat(longest + 1), if longest > 0 || words.is_empty() { " " } else { "" }),
    };
    format!("{fence}{gap}{words}{gap}{fence}")
}

/// Several of them, as a sentence lists them.
pub(super) fn quoted_all(each: &[String]) -> String {
    each.iter().map(|words| quoted(words)).collect::<Vec<_>>().join(", ")
}

/// The parts of a call that does several things.
pub(super) fn and(deeds: impl IntoIterator<Item = Option<String>>) -> Option<String> {
    deeds.into_iter().flatten().reduce(|all, next| format!("{all} and {next}"))
}

/// For a tool that has no words of its own.
pub(super) fn using(tool: &str, arguments: &Value) -> String {
    let given = arguments.as_object().into_iter().flatten().map(|(name, value)| {
        let is_plain = name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_');
        let name = if is_plain { name.clone() } else { quoted(name) };
        Some(format!("{name} {}", quoted(&value.as_str().map_or_else(|| value.to_string(), String::from))))
    });
    format!("use {}{}", quoted(tool), and(given).map(|given| format!(" with {given}")).unwrap_or_default())
}
