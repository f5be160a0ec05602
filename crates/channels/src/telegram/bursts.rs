//! Which updates came together. An app sends a forward and its comment, the parts of a long text and the pictures of
//! an album as messages of their own, and nothing in them says that more will follow.

use std::time::Duration;

use serde_json::Value;

use super::read;

/// How long to look out for another message after any one.
const MOMENT: Duration = Duration::from_millis(600);
/// And after one of a kind that seldom comes alone.
const LONGER: Duration = Duration::from_millis(1500);
/// A stream that never pauses is taken in after this long.
pub const LONGEST_WAIT: Duration = Duration::from_secs(10);
/// Telegram dates messages in whole seconds, so those of a backlog are known to belong together by this alone.
const MOST_SECONDS_APART: u64 = 2;

/// How long to wait for what may follow an update. A command or a button is acted on at once.
pub fn patience(update: &Value) -> Option<Duration> {
    let message = update.get("message")?;
    let is_forward = !message["forward_origin"].is_null();
    if is_forward || !message["media_group_id"].is_null() || read::cut(message).is_some() {
        return Some(LONGER);
    }
    (!message["text"].as_str().is_some_and(|text| text.starts_with('/'))).then_some(MOMENT)
}

/// For two updates from one chat.
pub fn are_together(one: &Value, next: &Value) -> bool {
    let (one, next) = (&one["message"], &next["message"]);
    let is_album = !one["media_group_id"].is_null() && one["media_group_id"] == next["media_group_id"];
    let dates = one["date"].as_i64().zip(next["date"].as_i64());
    is_album || dates.is_some_and(|(one, next)| one.abs_diff(next) <= MOST_SECONDS_APART)
}
