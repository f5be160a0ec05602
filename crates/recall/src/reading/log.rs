//! A session's messages.

use std::path::Path;

use anyhow::Result;
use crab_store::memory::Origin;
use crab_store::memory::erasure::Erasures;
use crab_store::session::{CloseReason, Entry, Log, Speaker};
use crab_store::text::{self, BLANK};
use crab_store::workspace::{Workspace, jsonl};

use crate::item::{Item, PASSAGE_TOKENS, message_key};

/// A stale copy reads as the next sweep will leave it.
fn without_forgotten(workspace: &Workspace, log: Log, path: &Path) -> Result<Log> {
    let erasures = Erasures::of(workspace);
    if !erasures.name_log(path) {
        return Ok(log);
    }
    let lines = String::from_utf8(jsonl::encode(log.entries())?)?;
    let Some(blanked) = erasures.log_without(path, &lines) else { return Ok(log) };
    let mut log = Log::at(log.path().into(), log.header.clone());
    for Entry { time, event } in blanked.lines().filter_map(|line| serde_json::from_str(line).ok()) {
        log.suppose(time, event);
    }
    Ok(log)
}

pub fn of_log(workspace: &Workspace, log: Log, path: &Path) -> Result<Vec<Item>> {
    let log = without_forgotten(workspace, log, path)?;
    let items = log.speech().filter(|said| said.text != BLANK).map(|said| {
        let mut item = Item::new(None, path, said.id, message_key(log.id(), said.id), said.time, said.text);
        item.by_assistant = said.speaker == Speaker::Assistant;
        item.speaker = said.name.map(String::from);
        item.hit.origin = said.name.unwrap_or(if item.by_assistant { "assistant" } else { "owner" }).into();
        item.hit.outside = said.outside;
        item
    });
    // In an import, a pasted or attached text has no file of its own by which it could be found.
    let imported = log.messages().filter(|_| log.closed() == Some(CloseReason::Imported));
    let pasted = imported.flat_map(|(time, message)| {
        let passages = text::pieces(message.outside.as_deref().unwrap_or_default(), PASSAGE_TOKENS);
        passages.into_iter().zip(1..).map(move |(passage, number)| (time, &message.id, passage, number))
    });
    let pasted = pasted.filter(|(_, _, passage, _)| *passage != BLANK).map(|(time, id, passage, number)| {
        let mut item = Item::new(None, path, id, message_key(log.id(), &format!("{id}#{number}")), time, passage);
        (item.hit.origin, item.hit.outside) = (Origin::Outside.to_string(), true);
        item
    });
    Ok(items.chain(pasted).collect())
}
