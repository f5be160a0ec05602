//! A job or the heartbeat that has nothing to tell says so by a call, which ends its turn.

use crab_model::{Asking, ModelError, Reply, ToolSpec, object, one_of};
use crab_store::config::Job;
use crab_store::session::{Log, ToolCall};
use crab_store::text;
use serde_json::{Value, json};
use unicode_segmentation::UnicodeSegmentation;

pub(super) const CALL: &str = "stay_silent";
/// Whole answers that stand for the call. A model that is shown no tools is told of the first.
const WORDS: [&str; 2] = ["nothing", "heartbeat_ok"];
/// Of words beside the signal. A message too many costs less than a lost one.
const SURE_TO_WITHHOLD: f32 = 0.8;
const SHOWN_TOKENS: usize = 300;

/// The task of a session that may keep silent. A subagent always reports.
pub(super) fn task(log: &Log) -> Option<String> {
    log.errand().filter(|(_, errand)| errand.job != Job::Subagent).map(|(message, _)| message.text.clone())
}

pub(super) fn spec() -> ToolSpec {
    let description = "Finish and send the owner no message. Make this call alone.".into();
    ToolSpec { name: CALL.into(), description, parameters: object(json!({})) }
}

pub(super) fn is_chosen(calls: &[ToolCall]) -> bool {
    !calls.is_empty() && calls.iter().all(|call| call.tool() == CALL)
}

/// Adds the call to an answer by which the model meant it.
pub(super) async fn as_meant(model: &Asking<'_>, task: &str, mut reply: Reply) -> Result<Reply, ModelError> {
    if reply.calls.is_empty() && !reply.cut_off && is_meant(model, task, &reply.text).await? {
        reply.calls.push(ToolCall { id: text::random_id(9), name: CALL.into(), arguments: json!({}) });
    }
    Ok(reply)
}

async fn is_meant(model: &Asking<'_>, task: &str, answer: &str) -> Result<bool, ModelError> {
    if WORDS.contains(&text::normalize(answer).trim_matches(['.', '*', '`', '"'])) {
        return Ok(true);
    }
    // Half an answer is too little to judge by, and so long a one has something to tell.
    let Some(word) = signal(task, answer).filter(|_| text::tokens(answer) <= SHOWN_TOKENS) else { return Ok(false) };
    let task = text::clip(&text::one_line(task), SHOWN_TOKENS);
    let question =
        model.question("silence", json!({ "task": task, "answer": text::one_line(answer), "word": word }))?;
    let schema = object(json!({ "word": one_of(["code", "content"]), "warns": { "type": "boolean" } }));
    let least = if answer.unicode_words().count() > 1 { SURE_TO_WITHHOLD } else { 0.0 };
    match model.held_to::<Value>(question, schema).await {
        Ok(verdict) => Ok(verdict.value == json!({ "word": "code", "warns": false }) && verdict.sureness >= least),
        Err(ModelError::Rejected(_)) => Ok(false),
        Err(error) => Err(error),
    }
}

/// A word in capitals at the answer's end or start that may be a signal, as `NO_REPLY` is to other assistants.
fn signal<'a>(task: &str, answer: &'a str) -> Option<&'a str> {
    let words = || answer.split_whitespace().map(|word| word.trim_matches(|it: char| !it.is_alphanumeric()));
    [words().next_back(), words().next()].into_iter().flatten().find(|word| {
        let is_named = task.unicode_words().any(|own| own == *word) || WORDS.contains(&word.to_lowercase().as_str());
        let is_code = word.contains('_') || answer.contains(&format!("[{word}]"));
        let is_capitals = word.matches(char::is_uppercase).count() > 1 && !word.contains(char::is_lowercase);
        is_capitals && (is_named || is_code)
    })
}
