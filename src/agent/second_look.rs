//! Narrow questions that put right a small model's first guess at what the owner wants. Among so many intents it
//! overlooks their calendar, mail and contacts, and would make an answer up, change a task in place of an event, or
//! show the tasks in place of a list.

use crab_model::{Asking, ModelError};
use jiff::ToSpan;
use serde_json::json;

use super::Exchange;
use crate::diary::listing;
use crate::diary::naming::Name;
use crate::notebook;
use crate::tool::CATALOG;

/// What a change to an event is mistaken for.
const LIKE_A_CHANGE: [&str; 5] = ["reschedule_task", "edit_list", "manage_reminders", "book_buy_or_call", "other_tool"];
const SURE_OF_CHANGE: f32 = 0.6;
const DAYS_AHEAD: i64 = 60;

/// Another intent than the `chosen` one, if there is a better. `is_question` says whether that one needs no tool.
pub(super) async fn better(
    exchange: &Exchange<'_>,
    model: &Asking<'_>,
    words: &str,
    chosen: &str,
    is_question: bool,
) -> Result<Option<String>, ModelError> {
    let sources = CATALOG.sources(exchange.store);
    if LIKE_A_CHANGE.contains(&chosen) {
        return change_of_event(exchange, model, words).await;
    } else if chosen == "view_tasks" && !notebook::lists(&exchange.store.workspace).is_empty() {
        let question = model.question("shown", json!({ "message": words }))?;
        let answer = model.choose(question, "wants_to_see", &["tasks", "things"]).await?.value;
        return Ok((answer == "things").then(|| "open_list".into()));
    } else if sources.is_empty() || !(is_question || sources.iter().any(|(_, intent)| *intent == chosen)) {
        return Ok(None);
    }
    let names: Vec<&str> = sources.iter().map(|(name, _)| *name).collect();
    let question = model.question("source", json!({ "sources": names, "message": words }))?;
    let answer = model.choose(question, "answer_in", &[&names[..], &["elsewhere"]].concat()).await?.value;
    Ok(sources.into_iter().find(|(name, _)| *name == answer).map(|(_, intent)| intent.into()))
}

/// Only asked if the words share one with an event that is to come.
async fn change_of_event(
    exchange: &Exchange<'_>,
    model: &Asking<'_>,
    words: &str,
) -> Result<Option<String>, ModelError> {
    let today = exchange.store.clock.today();
    let mut entries = exchange.memory.diary.days(today, today.saturating_add(DAYS_AHEAD.days())).entries;
    Name::new(words).keep_best(&mut entries);
    let Some(entry) = entries.first() else { return Ok(None) };
    let event = exchange.store.masker.mask(listing::own_title(entry));
    let question = model.question("event", json!({ "event": event, "message": words }))?;
    let answer = model.choose(question, "asks_to", &["other", "move", "cancel"]).await?;
    Ok((answer.value != "other" && answer.sureness >= SURE_OF_CHANGE).then(|| format!("{}_event", answer.value)))
}
