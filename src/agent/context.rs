//! What rides with the owner's message: the time, and what memory has to say about it.

use std::collections::HashSet;
use std::ops::Deref;

use anyhow::Result;
use crab_model::{Profile, Request, Router};
use crab_recall::{Hit, OWNERS_PAGE, Recall, asks_nothing, message_key};
use crab_store::config::Job;
use crab_store::session::{CloseReason, Event, GREETING_ID_START, Incoming, Log, Recalled};
use crab_store::workspace::Workspace;
use crab_store::{Store, text};

use super::{history, prefix};
use crate::diary::listing;
use crate::meaning::Haste;
use crate::notebook::Memory;
use crate::schedule;

/// Utterances before the message that help to say what it is about.
const EARLIER_UTTERANCES: usize = 4;
const MOST_ANNOUNCED: usize = 3;

/// The events that begin a message's turn, the memories that they hold, and the part that each model had in those.
pub(super) async fn opening<L: Deref<Target = Log>>(
    memory: &Memory,
    log: impl Fn() -> L,
    message: &Incoming,
    model: &Profile,
    haste: Haste,
) -> Result<((Vec<Event>, Vec<Hit>), Vec<String>)> {
    let new_prefix = prefix::missing(memory, &log(), model)?;
    let exclude = in_prompt(&log(), model, &new_prefix);
    let earlier = said_before(&log(), message);
    let budget = (model.room() / 20).clamp(300, 1200).min(model.room() / 8);
    let earlier = earlier.iter().map(String::as_str).collect();
    let recall = Recall { text: &message.text, earlier, exclude: &exclude, budget };
    let question = if asks_nothing(&message.text) { "" } else { &message.text };
    let (mut hits, parts) = memory.meaning.find(question, haste, |sense| memory.index.recall(&recall, sense)).await?;
    hits.retain(|hit| !(exclude.contains(OWNERS_PAGE) && hit.path == std::path::Path::new(OWNERS_PAGE)));
    let turn = turn(memory, &log(), message, model, &hits)?;
    Ok(((new_prefix.into_iter().chain([turn]).collect(), hits), parts))
}

/// The keys of what the model will be shown in any case.
fn in_prompt(log: &Log, model: &Profile, new_prefix: &Option<Event>) -> HashSet<String> {
    let kept = &log.entries()[history::start(log)..];
    let mut exclude: HashSet<String> =
        log.unanswered().iter().map(|waiting| message_key(log.id(), &waiting.id)).collect();
    let old_prefix = log.prefix_position(&model.id).map(|at| &log.entries()[at].event);
    for event in kept.iter().map(|entry| &entry.event).chain(old_prefix).chain(new_prefix) {
        match event {
            Event::Prefix { model: id, shown, .. } if *id == model.id => exclude.extend(shown.iter().cloned()),
            Event::Turn { message, recalled, .. } => {
                exclude.insert(message_key(log.id(), message));
                exclude.extend(recalled.iter().map(|item| item.key.clone()));
            }
            Event::Assistant(said) => exclude.extend([message_key(log.id(), &said.id)]),
            _ => {}
        }
    }
    exclude
}

fn said_before(log: &Log, message: &Incoming) -> Vec<String> {
    let before =
        log.speech().rev().skip_while(|said| log.arrival(said.id) > log.arrival(&message.id) || said.id == message.id);
    let mut earlier: Vec<String> =
        before.filter(|said| !said.outside).map(|said| said.text.into()).take(EARLIER_UTTERANCES).collect();
    earlier.reverse();
    earlier
}

fn turn(memory: &Memory, log: &Log, message: &Incoming, model: &Profile, hits: &[Hit]) -> Result<Event> {
    let Store { workspace, clock, masker, .. } = &*memory.store;
    let now = clock.now();
    let when = |time| schedule::shown(clock, time);
    let announced = announced(workspace, log);
    let errand = message.errand.as_ref().map(|errand| errand.job);
    let agenda = errand.filter(|job| *job != Job::Subagent).map(|_| {
        let notes = [memory.index.standing()?, memory.vault_people()].concat();
        let days = memory.diary.days(clock.today(), clock.today().tomorrow()?);
        let events = days.entries.iter().map(|entry| listing::own_line(clock, entry, None));
        let events = listing::remarks(clock, &days, true).into_iter().chain(events).collect();
        schedule::agenda(workspace, clock, &notes, &crate::notebook::vault_tasks(memory)?, events)
    });
    let values = serde_json::json!({
        "now": when(now),
        "zone": clock.zone().iana_name(),
        "written": message.written.filter(|written| now.duration_since(*written).as_mins() >= 10).map(when),
        "announced": announced.iter().map(|(text, _)| text::clip(text, model.room() / 12)).collect::<Vec<_>>(),
        "agenda": agenda.transpose()?,
        "memories": hits.iter().map(|hit| hit.line(clock)).collect::<Vec<_>>(),
        "briefing": message.briefing.as_ref().map(|briefing| text::clip(briefing, model.room() / 4)),
        "files": message.attachments,
        "outside": message.outside.as_ref().map(|outside| text::clip(outside, model.room() / 4)),
    });
    let context = masker.mask(&workspace.prompt("turn", values)?);
    let recalled = hits.iter().map(|hit| Recalled { kind: hit.kind.clone(), key: hit.key.clone() }).collect();
    Ok(Event::Turn {
        message: message.id.clone(),
        context,
        recalled,
        outside: announced.iter().any(|(_, outside)| *outside),
    })
}

/// What crab has sent unprompted since the last turn, and whether it is outside content.
/// The owner may answer it after silence has ended that session.
fn announced(workspace: &Workspace, log: &Log) -> Vec<(String, bool)> {
    let is_turn = |event: &Event| matches!(event, Event::Turn { .. });
    let previous = (!log.events().any(is_turn)).then(|| log.previous(workspace)).flatten();
    let previous = previous.filter(|previous| previous.closed() == Some(CloseReason::Idle));
    let carried = previous.iter().flat_map(|log| log.events());
    let since_last_turn = carried.chain(log.events()).rev().take_while(|event| !is_turn(event));
    let texts = since_last_turn.filter_map(|event| match event {
        // The greeting asks nothing, and a small model would say it again in place of an answer.
        Event::Announcement { id, .. } if id.starts_with(GREETING_ID_START) => None,
        Event::Announcement { text, outside, .. } => Some((text.clone(), *outside)),
        _ => None,
    });
    let mut latest: Vec<_> = texts.take(MOST_ANNOUNCED).collect();
    latest.reverse();
    latest
}

pub struct Preview {
    pub model: Profile,
    pub request: Request,
    pub recalled: Vec<Hit>,
    /// A line each on what embed and rerank did, if they are on.
    pub meaning: Vec<String>,
}

/// What a turn for `message` would send first. Nothing is logged, and only the models for recall are called.
pub async fn preview(memory: &Memory, router: &Router, mut log: Log, message: Incoming) -> Result<Preview> {
    memory.diary.catch_up().await;
    memory.current_index().await?;
    let model = router.profiles(Job::Chat, log.chosen_model())?.swap_remove(0);
    let now = memory.store.clock.now();
    log.suppose(now, Event::Message(message.clone()));
    let ((events, recalled), meaning) = opening(memory, || &log, &message, &model, Haste::SEARCH).await?;
    events.into_iter().for_each(|event| log.suppose(now, event));
    Ok(Preview { request: history::request(&memory.store.workspace, &log, &model), model, recalled, meaning })
}
