//! A session's messages, what came with them, and a subagent's report.

use std::path::{Path, PathBuf};

use anyhow::Result;
use crab_store::config::Job;
use crab_store::memory::Origin;
use crab_store::memory::erasure::Erasures;
use crab_store::session::{CloseReason, Entry, Event, Incoming, Log, Said, Speaker};
use crab_store::text::{self, BLANK};
use crab_store::workspace::{Workspace, jsonl, stem};
use jiff::Timestamp;

use crate::item::{Item, PASSAGE_TOKENS, SUBAGENT, message_key};

const TASK_TOKENS: usize = 60;

/// A stale copy reads as the next sweep will leave it.
pub fn without_forgotten(workspace: &Workspace, log: Log, path: &Path) -> Result<Log> {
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
    let mut items: Vec<Item> = items.collect();
    let passages = |id: &str, time, whole: &str, first: usize| -> Vec<Item> {
        let numbered = text::pieces(whole, PASSAGE_TOKENS).into_iter().zip(first..);
        let item = |(passage, number)| {
            let key = message_key(log.id(), &format!("{id}#{number}"));
            Item { is_document: true, ..Item::new(None, path, id, key, time, passage) }
        };
        numbered.filter(|(passage, _)| passage.trim() != BLANK).map(item).collect()
    };
    for (time, message) in log.messages().filter(|(_, message)| message.errand.is_none()) {
        let mut number = 1;
        for (file, whole) in enclosures(&log, message) {
            for mut item in passages(&message.id, time, &whole, number) {
                (item.hit.origin, item.hit.outside) = (Origin::Outside.to_string(), true);
                item.hit.path = file.map_or(item.hit.path, PathBuf::from);
                item.labels = file.map(|file| stem(file.as_ref())).unwrap_or_default();
                if message.attachments.iter().any(|it| Some(&*it.path) == file && it.media_type.starts_with("image/")) {
                    item.labels += &format!(" {}", text::clip(log.words(message), TASK_TOKENS));
                }
                items.push(item);
                number += 1;
            }
        }
    }
    if let Some((task, time, said)) = report(&log) {
        for mut item in passages(&said.id, time, &said.text, 1) {
            (item.hit.origin, item.hit.outside, item.by_assistant) = (SUBAGENT.into(), said.outside, true);
            item.labels = text::clip(task, TASK_TOKENS);
            items.push(item);
        }
    }
    Ok(items)
}

/// Other people's words that came with a message, each with its file if it has one. A picture that was not
/// described has its name.
fn enclosures<'a>(log: &'a Log, message: &'a Incoming) -> Vec<(Option<&'a str>, String)> {
    let heard = log.transcript(message).and_then(|(_, outside)| outside);
    let mut rest = [message.outside.as_deref(), heard].into_iter().flatten().collect::<Vec<_>>().join("\n\n");
    let files = message.attachments.iter().filter(|file| !file.is_own_voice && file.path != BLANK);
    let mut starts: Vec<_> = files.map(|file| (rest.find(&format!("{}:\n", file.path)), file.path.as_str())).collect();
    starts.sort();
    let cut =
        |(start, file): (Option<usize>, &'a str)| (Some(file), start.map_or(file.into(), |at| rest.split_off(at)));
    let mut parts: Vec<_> = starts.into_iter().rev().map(cut).collect();
    // In a chat the rest is quoted mail and forwards. In an import, an attached text has no file of its own.
    parts.extend((log.closed() == Some(CloseReason::Imported)).then_some((None, rest)));
    parts.reverse();
    parts
}

/// A subagent's task, and its last word with the time of that.
fn report(log: &Log) -> Option<(&str, Timestamp, &Said)> {
    let (task, _) = log.errand().filter(|(_, errand)| errand.job == Job::Subagent)?;
    log.entries().iter().rev().find_map(|Entry { time, event }| match event {
        Event::Assistant(said) if said.calls.is_empty() => Some((task.text.as_str(), *time, said)),
        _ => None,
    })
}
