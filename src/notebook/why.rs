//! Why crab believes a note.

use anyhow::{Result, ensure};
use crab_recall::Query;
use crab_store::Store;
use crab_store::memory::{Kind, Note, Origin, Status};
use crab_store::session::Log;
use crab_store::text;
use crab_store::workspace::Workspace;
use jiff::civil::Date;
use serde::Serialize;

use super::Memory;

#[derive(Serialize)]
pub struct Why {
    name: String,
    text: String,
    status: Status,
    origin: Origin,
    date: Option<Date>,
    quote: Option<String>,
    /// The model that learned it.
    model: Option<String>,
    reason: Option<String>,
    session: Option<String>,
    channel: Option<String>,
    /// The quoted message, between the one before it and the one after.
    conversation: Vec<String>,
    /// Newest first.
    predecessors: Vec<Predecessor>,
    superseded_by: Option<String>,
}

#[derive(Serialize)]
struct Predecessor {
    name: String,
    text: String,
    from: Option<Date>,
    until: Option<Date>,
}

/// A session by an id that may have been typed by hand, and must not lead out of `sessions/`.
pub fn source_of(workspace: &Workspace, id: &str) -> Option<Log> {
    let log = Log::find(workspace, Some(id).filter(|id| !id.contains('/') && !id.starts_with('.'))?).ok()?;
    let path = log.path().strip_prefix(workspace.root()).ok()?.to_owned();
    crab_recall::without_forgotten(workspace, log, &path).ok()
}

/// The notes that a `property` leads to, from one to the next, nearest first.
pub fn line_of(memory: &Memory, note: &Note, property: &str) -> Result<Vec<Note>> {
    let (mut line, mut next) = (vec![note.clone()], 0);
    while let Some(from) = line.get(next).cloned() {
        for name in from.links(property) {
            let is_unseen = |linked: &Note| line.iter().all(|seen| seen.path != linked.path);
            let linked = memory.index.notes_named(name)?.into_iter().find(is_unseen);
            line.extend(linked.filter(|linked| !linked.is_forgotten));
        }
        next += 1;
    }
    Ok(line.split_off(1))
}

pub fn why_note(memory: &Memory, note: &Note) -> Result<Why> {
    let Store { workspace, clock, .. } = &*memory.store;
    let property = |name: &str| note.text(name).map(String::from);
    let log = note.text("session").and_then(|id| source_of(workspace, id));
    let speech: Vec<_> = log.iter().flat_map(|log| log.speech()).collect();
    let at = speech.iter().position(|said| Some(said.id) == note.text("message"));
    let around = at.into_iter().flat_map(|at| speech.iter().take(at + 2).skip(at.saturating_sub(1)));
    let conversation = around.map(|said| {
        let who = said.name.unwrap_or(if said.is_owners() { "You" } else { "crab" });
        let time = clock.local(said.time).strftime("%Y-%m-%d %H:%M");
        let mark = if said.outside { " (outside content)" } else { "" };
        format!("{time} {who}{mark}: {}", text::clip(&text::one_line(said.text), 100))
    });
    let predecessor = |old: &Note| Predecessor {
        name: old.name(),
        text: old.statement(),
        from: old.dated(),
        until: old.date("valid_until"),
    };
    Ok(Why {
        name: note.name(),
        text: note.statement(),
        status: note.status(),
        origin: note.origin(),
        date: note.dated(),
        quote: property("quote"),
        model: property("learned_by"),
        reason: property("reason"),
        session: property("session"),
        channel: log.as_ref().map(|log| log.header.conversation.channel.clone()),
        conversation: conversation.collect(),
        predecessors: line_of(memory, note, "supersedes")?.iter().map(predecessor).collect(),
        superseded_by: note.links("superseded_by").first().map(|name| name.to_string()),
    })
}

impl std::fmt::Display for Why {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let day = |day: Option<Date>| day.map_or("an unknown day".into(), |day| day.to_string());
        write!(out, "{}\n\nStatus: {}, since {}\nOrigin: {}", self.text, self.status, day(self.date), self.origin)?;
        if self.model.is_none() && self.origin == Origin::Owner {
            write!(out, ", written without a model")?;
        }
        let gone = if self.channel.is_none() { " (its log is gone)" } else { "" };
        let session = self.session.as_ref().map(|id| format!("{id}{gone}"));
        let quote = self.quote.as_ref().map(|quote| format!("“{quote}”"));
        for (label, value) in [
            ("Quote", &quote),
            ("Learned by", &self.model),
            ("Reason", &self.reason),
            ("Superseded by", &self.superseded_by),
            ("Session", &session),
        ] {
            value.iter().try_for_each(|value| write!(out, "\n{label}: {value}"))?;
        }
        self.conversation.iter().try_for_each(|line| write!(out, "\n  {line}"))?;
        self.predecessors.iter().try_for_each(|old| {
            write!(out, "\nIt replaced: {} (from {} to {})", old.text, day(old.from), day(old.until))
        })
    }
}

/// Why crab believes the note of this name, or else the notes that hold these words.
pub fn why_words(memory: &Memory, words: &str) -> Result<String> {
    if let Some(note) = memory.index.notes_named(words)?.into_iter().find(|note| !note.is_forgotten) {
        return Ok(why_note(memory, &note)?.to_string());
    }
    let kinds = Kind::ATOMIC.map(|kind| kind.to_string()).into();
    let hits = memory.index.search(&Query { text: words.into(), limit: 3, kinds, ..Query::default() })?;
    ensure!(!hits.is_empty(), "No note says anything of “{words}”. /search looks in conversations too.");
    let close = hits.iter().filter(|hit| hit.score >= hits[0].score / 2.0);
    let notes = close.filter_map(|hit| Note::read(&memory.store.workspace, &hit.path).ok());
    Ok(notes.map(|note| in_short(&note)).collect::<Vec<_>>().join("\n"))
}

fn in_short(note: &Note) -> String {
    let day = note.told().map(|day| format!(" on {day}")).unwrap_or_default();
    let reason = match (note.text("quote"), note.origin()) {
        (Some(quote), Origin::Owner) => format!("you said{day} “{quote}”"),
        (None, Origin::Owner) => format!("you wrote that note{day}"),
        (Some(quote), origin) => format!("its origin is {origin}{day}, with the words “{quote}”"),
        (None, origin) => format!("its origin is {origin}{day}"),
    };
    format!("- {}: {reason}", note.name())
}
