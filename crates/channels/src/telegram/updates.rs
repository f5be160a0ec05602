//! A batch of updates that is not sound JSON as a whole. Telegram would send it for ever, so each is read by itself.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json, value::RawValue};

/// Set in a message of which only the envelope could be read.
pub const DAMAGED: &str = "damaged";

#[derive(Deserialize)]
struct Batch<'a> {
    #[serde(borrow)]
    result: Vec<&'a RawValue>,
}

#[derive(Deserialize, Serialize)]
struct Update {
    update_id: i64,
    message: Option<Envelope>,
}

#[derive(Deserialize, Serialize)]
struct Envelope {
    message_id: Option<i64>,
    date: Option<i64>,
    from: Option<Party>,
    chat: Option<Party>,
}

#[derive(Deserialize, Serialize)]
struct Party {
    id: i64,
    r#type: Option<String>,
}

/// Nothing if the answer is no batch, or an update has lost even its number.
pub fn salvage(answer: &str) -> Option<Vec<Value>> {
    let envelope = |update: &RawValue| {
        let mut update = json!(serde_json::from_str::<Update>(update.get()).ok()?);
        tracing::warn!("telegram: update {} cannot be read", update["update_id"]);
        update["message"][DAMAGED] = true.into();
        Some(update)
    };
    let updates = serde_json::from_str::<Batch<'_>>(answer).ok()?.result.into_iter();
    updates.map(|update| serde_json::from_str(update.get()).ok().or_else(|| envelope(update))).collect()
}
