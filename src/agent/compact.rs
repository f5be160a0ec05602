//! Makes room in a long session: a summary takes the place of its older turns, in the prompt only.

use anyhow::Result;
use crab_model::{Message, ModelError, Profile, Progress, Request, Router, Watch};
use crab_store::config::Job;
use crab_store::session::{Event, Session};
use crab_store::{Store, text};

use super::{Exchange, history};

/// What the prompt of the `compact` job needs besides the summary and the turns.
const INSTRUCTION_TOKENS: usize = 300;

/// Returns false if only the current turn is left.
pub(super) async fn compact(exchange: Exchange<'_>, model: &Profile, watch: Watch<'_>) -> Result<bool> {
    let Exchange { store, router, session, .. } = exchange;
    let turns = history::turns(&store.workspace, &session.log(), model);
    let sizes: Vec<usize> = turns.iter().map(|(_, messages)| messages.iter().map(Message::tokens).sum()).collect();
    // A provider may refuse less than the configured context, so the target follows the real size too.
    let target = model.room().min(sizes.iter().sum()) / 4;
    let Some(first_kept) =
        (1..turns.len()).find(|&at| at == turns.len() - 1 || sizes[at..].iter().sum::<usize>() <= target)
    else {
        return Ok(false);
    };
    let keep_from = turns[first_kept].0.clone();
    let (mut summary, dropped) = dropped_turns(session, &keep_from);

    watch(Progress::Status("summarising the conversation so far".into()));
    let least_room = || router.profiles(Job::Compact, None).map_or(model.room(), |all| Profile::least_room(&all));
    let (length, mut rest) = ((least_room().min(model.room()) / 8).min(800), dropped.as_str());
    while !rest.is_empty() {
        let room = least_room();
        let (piece, after) = text::first_piece(rest, room.saturating_sub(length + INSTRUCTION_TOKENS).max(length));
        (summary, rest) = match summarise(store, router, &summary, piece, length).await {
            Ok(longer) => (longer, after),
            // The refusal has shown how much the model can take.
            Err(_) if least_room() < room / 8 * 7 => continue,
            // The turn goes on regardless: the full log stays, and recall finds what the summary lacks.
            Err(error) => {
                tracing::warn!("a long session was shortened without a full summary: {error:#}");
                break;
            }
        };
    }
    session.append([Event::Compacted { summary: text::clip(&summary, length), keep_from }])?;
    Ok(true)
}

/// The summary so far, and the text of the turns that are to leave the prompt.
fn dropped_turns(session: &Session, keep_from: &str) -> (String, String) {
    let log = session.log();
    let summary = log.compaction().map(|(summary, _)| summary.to_owned());
    let entries = &log.entries()[history::start(&log)..log.turn_position(keep_from).unwrap_or_default()];
    let lines = entries.iter().filter_map(|entry| match &entry.event {
        Event::Turn { message, .. } => log.message(message).map(|said| format!("Owner: {}\n", log.words(said))),
        Event::Assistant(said) if !said.text.is_empty() => Some(format!("Assistant: {}\n", said.text)),
        Event::ToolResult(result) => Some(format!("Tool: {}\n", text::clip(&result.text, 100))),
        _ => None,
    });
    (summary.unwrap_or_default(), lines.collect())
}

async fn summarise(store: &Store, router: &Router, summary: &str, turns: &str, length: usize) -> Result<String> {
    let values = serde_json::json!({ "summary": summary, "turns": turns, "words": length / 2 });
    let prompt = store.workspace.prompt("compact", values)?;
    let build = |_: &Profile| -> Result<Request, ModelError> {
        Ok(Request { messages: vec![Message::user(&prompt)], max_tokens: Some(length * 3 / 2), ..Request::default() })
    };
    let reply = router.call(Job::Compact, None, &build, &|_| ()).await?.value;
    anyhow::ensure!(!reply.cut_off, "the summary was cut off");
    Ok(store.masker.mask(reply.text.trim()))
}
