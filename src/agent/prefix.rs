//! The system prompt: made once for a session and model, then read from the log.

use anyhow::Result;
use crab_model::Profile;
use crab_recall::{OWNERS_PAGE, message_key, note_key};
use crab_store::config::Offer;
use crab_store::memory::{Kind, Note};
use crab_store::session::{CloseReason, Event, Log};
use crab_store::text;
use crab_store::workspace::Workspace;
use jiff::ToSpan;
use serde_json::{Value, json};

use crate::notebook::Memory;
use crate::notebook::listing::{PROFILE_PARTS, profile_part};
use crate::tool::skills;

/// Starts the line of a system prompt that names what it leaves out.
const CUT: &str = "Too long to keep in mind all the time, and looked up when needed: ";
/// Of standing notes, apart from the profile's.
const GROUPS: usize = 4;
const SKILL_BYTES: usize = 700;
const DUE_SOON_DAYS: i64 = 7;
/// Messages carried over from a session that silence ended.
const CARRIED_MESSAGES: usize = 6;

/// A fresh prefix, unless the log has one for this model.
pub(super) fn missing(memory: &Memory, log: &Log, model: &Profile) -> Result<Option<Event>> {
    if log.prefix_position(&model.id).is_some() {
        return Ok(None);
    }
    let (workspace, config) = (&memory.store.workspace, &memory.store.config);
    let mut cut = Vec::new();
    let mut own_file = |path: &str| -> Result<String> {
        let whole = Note::prose_of(&workspace.read(path)?.unwrap_or_default());
        let fitting = text::clip(&whole, model.room() / 12);
        cut.extend((fitting != whole).then(|| format!("the end of {path}")));
        Ok(fitting)
    };
    let (channel, chat) =
        (&log.header.conversation.channel, crab_store::memory::title::from_text(&log.header.conversation.chat));
    let summary = log.compaction().map(|(summary, _)| summary);
    let mut shown = Vec::new();
    let (standing, left_out) = standing(memory, model, &mut shown)?;
    let mut values = json!({
        "chooses": model.tools == Offer::Chosen,
        "channel": channel,
        "soul": own_file("SOUL.md")?,
        "user": own_file("USER.md")?,
        "overlays": [own_file(&format!("prompts/{channel}.md"))?, own_file(&format!("prompts/{channel}/{chat}.md"))?],
        "standing": standing,
        "carried": if summary.is_none() { carried(workspace, log, model, &mut shown) } else { Vec::new() },
        "summary": summary,
        "errand": log.errand().map(|(_, errand)| errand.job),
        "vault": workspace.vault().map(|vault| vault.root.to_string_lossy()),
        "calendar": !config.calendars.is_empty(),
        "contacts": config.contacts.is_some(),
        "mailbox": config.mailbox.is_some(),
        "skills": skill_lines(workspace),
        "is_first": !memory.index.knows_more_than(log.path())?,
    });
    shown.extend((!cut.iter().any(|part| part.ends_with(OWNERS_PAGE))).then(|| OWNERS_PAGE.into()));
    cut.extend((left_out > 0).then(|| text::count(left_out, "standing note")));
    values["cut"] = (!cut.is_empty()).then(|| format!("{CUT}{}.", cut.join(", "))).into();
    let system = memory.store.masker.mask(&workspace.prompt("system", values)?);
    Ok(Some(Event::Prefix { model: model.id.clone(), system, shown }))
}

/// What to tell the owner if a prefix among `events` leaves something out, and their last one did not.
pub(super) fn notice_of_cut(workspace: &Workspace, log: &Log, events: &[Event]) -> Option<String> {
    let cut_in = |event: &Event| match event {
        Event::Prefix { system, .. } => system.lines().find(|line| line.starts_with(CUT)).map(String::from),
        _ => None,
    };
    let cut = events.iter().find_map(cut_in).filter(|_| log.errand().is_none())?;
    let earlier = std::iter::successors(Some(log.clone()), |log| log.previous(workspace)).take(10);
    let last = earlier.filter_map(|log| log.events().rfind(|it| matches!(it, Event::Prefix { .. })).cloned()).next();
    last.as_ref().and_then(cut_in).is_none().then(|| format!("{cut} A larger `context` for the model makes more room."))
}

/// As many skills as fit. `find_tool` finds the others.
fn skill_lines(workspace: &Workspace) -> Vec<String> {
    let lines =
        skills::all(workspace).into_iter().map(|it| format!("{}: {}", it.name, text::clip(&it.description, 25)));
    let mut bytes = 0;
    let fitting = lines.take_while(|line| {
        bytes += line.len();
        bytes <= SKILL_BYTES
    });
    fitting.collect()
}

/// The groups take turns, so that many of one cannot crowd out the others. Also returns how many notes did not fit.
fn standing(memory: &Memory, model: &Profile, shown: &mut Vec<String>) -> Result<(Value, usize)> {
    let soon = memory.store.clock.today().saturating_add(DUE_SOON_DAYS.days());
    let mut notes = memory.index.standing()?;
    notes.sort_by_key(|note| {
        (note.date("due").map(|due| (due - soon).get_days().abs()), std::cmp::Reverse(note.dated()), note.path.clone())
    });
    // The first note of each part of the profile comes before the second of any.
    notes.sort_by_key(profile_part);
    let group_of = |note: &Note| match note.kind {
        _ if let Some(part) = profile_part(note) => Some(GROUPS + part),
        Kind::Reflection => Some(0),
        _ if note.is_pinned() => Some(1),
        Kind::Goal => Some(2),
        Kind::Task if note.date("due").is_some_and(|due| due <= soon) => Some(3),
        _ => None,
    };
    let mut taken = [0; GROUPS + PROFILE_PARTS.len() + 1];
    let mut ranked: Vec<(usize, usize, &Note)> = Vec::new();
    for (group, note) in notes.iter().filter_map(|note| Some((group_of(note)?, note))) {
        taken[group] += 1;
        ranked.push((taken[group], group, note));
    }
    ranked.sort_by_key(|(rank, group, _)| (*rank, *group));

    let (mut left, mut left_out) = (600.min(model.room() / 10), 0);
    let mut groups: [Vec<String>; GROUPS + 1] = Default::default();
    for (_, group, note) in ranked {
        let due = note.time_limit().map(|limit| format!(" ({limit})")).unwrap_or_default();
        let line = text::clip(&text::one_line(&note.statement()), 80) + &due;
        if let Some(rest) = left.checked_sub(text::tokens(&line) + 1) {
            left = rest;
            groups[group.min(GROUPS)].push(line);
            shown.push(note_key(note));
        } else {
            left_out += 1;
        }
    }
    let [lessons, pinned, goals, tasks, profile] = groups;
    Ok((json!({ "profile": profile, "lessons": lessons, "pinned": pinned, "goals": goals, "tasks": tasks }), left_out))
}

/// The end of the session before this one, if the owner merely fell silent.
fn carried(workspace: &Workspace, log: &Log, model: &Profile, shown: &mut Vec<String>) -> Vec<Value> {
    let Some(previous) = log.previous(workspace).filter(|previous| previous.closed() == Some(CloseReason::Idle)) else {
        return Vec::new();
    };
    let mut left = 900.min(model.room() / 8);
    let mut carried = Vec::new();
    for utterance in previous.speech().rev().filter(|utterance| !utterance.outside).take(CARRIED_MESSAGES) {
        let text = text::clip(utterance.text, left * 3 / 4);
        if text == utterance.text {
            shown.push(message_key(previous.id(), utterance.id));
        } else if left < 40 {
            break;
        }
        left = left.saturating_sub(text::tokens(&text));
        carried.insert(0, json!({ "owner": utterance.is_owners(), "text": text }));
    }
    carried
}
