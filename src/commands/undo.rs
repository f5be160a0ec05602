//! `/undo`, which never reaches past what was done just before it to take back something older.

use anyhow::{Context, Result, anyhow, ensure};
use crab_store::Store;
use crab_store::session::{Incoming, Log, Outcome, Session};

use crate::notebook;
use crate::runtime::{Keeper, slash};
use crate::tool::{CANNOT_UNDO, CATALOG, undo_beyond_memory};

pub async fn undo(keeper: &Keeper, session: &Session, message: &Incoming, id: &str) -> Result<String> {
    let id = Some(id).filter(|id| !id.is_empty());
    if id.is_none() {
        let undone = undo_just_before(&keeper.memory.store, &session.log(), message);
        let hint = |refusal| anyhow!("{refusal:#} Another /undo takes back the last change to memory.");
        if let Some(receipt) = undone.map_err(hint)? {
            return Ok(receipt);
        }
    }
    keeper.undo(id, Some(message)).await
}

fn undo_just_before(store: &Store, log: &Log, message: &Incoming) -> Result<Option<String>> {
    let Some((time, before)) = log.messages_before(&message.id).next() else { return Ok(None) };
    // An earlier session was learned meanwhile, and its report offered /undo.
    let last = notebook::last_change(&store.workspace)?;
    if last.is_some_and(|last| last.time > time && last.value.session.as_deref() != Some(log.id())) {
        return Ok(None);
    }
    let outcome = log.outcome(&before.id).context("I am still on your last message, and /stop stops that.")?;
    ensure!(outcome != Outcome::Answered || !acts_beyond_memory(&before.text), CANNOT_UNDO);
    undo_beyond_memory(store, &CATALOG, log, (time, before))
}

/// Whether this is a command that changes something which is in no log of changes.
fn acts_beyond_memory(text: &str) -> bool {
    slash::split(text).is_some_and(|(name, rest)| match name.as_str() {
        "/snooze" => true,
        "/remind" | "/reminders" | "/timezone" | "/agents" => !rest.is_empty(),
        "/plans" => !rest.is_empty() && !rest.to_lowercase().starts_with("show"),
        _ => false,
    })
}
