//! Questioning and correcting memory in a chat: `/remember`, `/why`, `/review` and `/learned`.

use anyhow::{Result, bail, ensure};
use crab_store::memory::{Draft, Kind, Note};
use crab_store::session::{Incoming, Log, Session};
use crab_store::workspace::Workspace;

use crate::learn::Report;
use crate::notebook::{self, Memory, Relation};
use crate::runtime::Keeper;

pub async fn remember(keeper: &Keeper, session: &Session, message: &Incoming, words: &str) -> Result<String> {
    ensure!(!words.is_empty(), "Say what to remember: /remember Ana is allergic to peanuts");
    let mut draft = Draft::new(Kind::Fact, words, keeper.memory.store.clock.today());
    (draft.quote, draft.session, draft.message) =
        (Some(words.into()), Some(session.id.clone()), Some(message.id.clone()));
    Ok(crate::notebook::save(&keeper.notebook().await?.for_session(&session.id), &draft, &[], &Relation::New)?.receipt)
}

pub async fn why(memory: &Memory, session: &Session, name: &str) -> Result<String> {
    memory.current_index().await?;
    match name {
        "" => notebook::why_answer(memory, &session.log()),
        words => notebook::why_words(memory, words),
    }
}

/// Notes are named by the end of their id: a number would mean another note once the list changed.
pub async fn review(keeper: &Keeper, words: &str) -> Result<String> {
    let notebook = keeper.notebook().await?;
    let waiting = notebook::proposed(&keeper.memory.store.workspace);
    let handle = |note: &Note| {
        note.id().and_then(|id| id.get(id.len().saturating_sub(4)..)).map_or_else(|| note.name(), String::from)
    };
    let (verb, which) = words.split_once(' ').unwrap_or((words, ""));
    let accept = match verb.to_lowercase().as_str() {
        "" if waiting.is_empty() => return Ok("Nothing waits for review.".into()),
        "" => {
            let lines: Vec<String> =
                waiting.iter().map(|note| format!("- {}: {}", handle(note), notebook::proposal_line(note))).collect();
            return Ok(format!(
                "{}\nSend /review accept {1} or /review reject {1}; “all” works too.",
                lines.join("\n"),
                handle(&waiting[0])
            ));
        }
        "accept" => true,
        "reject" => false,
        _ => bail!("Send /review to see what waits, then /review accept or /review reject and which."),
    };
    let is_meant =
        |note: &&Note| ["all", &handle(note), &note.name()].iter().any(|name| name.eq_ignore_ascii_case(which.trim()));
    let receipts: Vec<String> = waiting
        .iter()
        .filter(is_meant)
        .map(|note| notebook::review_note(&notebook, note, accept))
        .collect::<Result<_>>()?;
    ensure!(!receipts.is_empty(), "Nothing that waits for review is called “{which}”. Send /review to see the list.");
    Ok(receipts.join("\n"))
}

pub fn last_learned(workspace: &Workspace, session: &Session) -> Result<String> {
    let this = session.log().clone();
    // Sessions that held only commands taught nothing, and are looked past.
    let mut earlier = std::iter::successors(this.previous(workspace), |log: &Log| log.previous(workspace)).take(20);
    Ok(match earlier.find(|log| log.speech().next().is_some()) {
        Some(log) if log.is_learned() => Report::of(workspace, &log)?.to_string(),
        Some(_) => "The last session has not been learned yet.".into(),
        None => "Nothing yet. I learn when a session ends, which /new does now.".into(),
    })
}
