//! A model's words inside a sentence for the owner.

use crab_store::text;
use serde_json::Value;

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
pub fn quoted_all(each: &[String]) -> String {
    each.iter().map(|words| quoted(words)).collect::<Vec<_>>().join(", ")
}

/// The parts of a call that does several things.
pub fn and(deeds: impl IntoIterator<Item = Option<String>>) -> Option<String> {
    deeds.into_iter().flatten().reduce(|all, next| format!("{all} and {next}"))
}

/// For a tool that has no words of its own.
pub fn using(tool: &str, arguments: &Value) -> String {
    let given = arguments.as_object().into_iter().flatten().map(|(name, value)| {
        let is_plain = name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_');
        let name = if is_plain { name.clone() } else { quoted(name) };
        Some(format!("{name} {}", quoted(&value.as_str().map_or_else(|| value.to_string(), String::from))))
    });
    format!("use {}{}", quoted(tool), and(given).map(|given| format!(" with {given}")).unwrap_or_default())
}
