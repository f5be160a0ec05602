//! Why crab believes a note, and what an answer drew on.

use anyhow::{Result, ensure};
use crab_recall::Query;
use crab_store::Store;
use crab_store::memory::{Kind, Note, Origin, Status};
use crab_store::session::{Event, Log, ToolCall};
use crab_store::text;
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

pub fn why_note(memory: &Memory, note: &Note) -> Result<Why> {
    let Store { workspace, clock, .. } = &*memory.store;
    let property = |name: &str| note.text(name).map(String::from);
    // The property may have been typed by hand, and must not lead out of `sessions/`.
    let log = note.text("session").filter(|id| !id.contains('/')).and_then(|id| Log::find(workspace, id).ok());
    let speech: Vec<_> = log.iter().flat_map(|log| log.speech()).collect();
    let at = speech.iter().position(|said| Some(said.id) == note.text("message"));
    let around = at.into_iter().flat_map(|at| speech.iter().take(at + 2).skip(at.saturating_sub(1)));
    let conversation = around.map(|said| {
        let who = said.name.unwrap_or(if said.is_owners() { "You" } else { "crab" });
        let time = clock.local(said.time).strftime("%Y-%m-%d %H:%M");
        format!("{time} {who}: {}", text::clip(&text::one_line(said.text), 100))
    });
    let (mut line, mut next) = (vec![note.clone()], 0);
    while let Some(newer) = line.get(next).cloned() {
        for name in newer.links("supersedes") {
            let is_unseen = |older: &Note| line.iter().all(|seen| seen.path != older.path);
            let older = memory.index.notes_named(name)?.into_iter().find(is_unseen);
            line.extend(older.filter(|older| !older.is_forgotten));
        }
        next += 1;
    }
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
        predecessors: line[1..].iter().map(predecessor).collect(),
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

/// What the model had been shown from memory when it gave the session's last answer.
pub fn why_answer(memory: &Memory, log: &Log) -> Result<String> {
    let has_ended = |event: &Event| matches!(event, Event::Turn { message, .. } if log.outcome(message).is_some());
    let Some(last_turn) = log.entries().iter().rposition(|entry| has_ended(&entry.event)) else {
        return Ok("I have not answered anything in this session yet.".into());
    };
    let [mut now, mut tools, mut earlier, mut standing]: [Vec<String>; 4] = Default::default();
    let line = |key: &String| -> Result<Option<String>> {
        let hit = memory.index.around(key, 0)?.pop();
        let source = |hit: &crab_recall::Hit| {
            let note = Note::read(&memory.store.workspace, &hit.path).ok()?;
            let quote = note.text("quote").map(|quote| format!(", from “{quote}”")).unwrap_or_default();
            Some(format!(" [{}]{quote}", hit.id))
        };
        Ok(hit.map(|hit| text::clip(&hit.line(&memory.store.clock), 70) + &source(&hit).unwrap_or_default()))
    };
    let is_later_turn = |at: usize, event: &Event| at > last_turn && matches!(event, Event::Turn { .. });
    for (at, event) in log.events().enumerate().take_while(|(at, event)| !is_later_turn(*at, event)) {
        match event {
            Event::Prefix { shown, .. } => {
                standing = shown.iter().filter_map(|key| line(key).transpose()).collect::<Result<_>>()?
            }
            Event::Turn { recalled, .. } if last_turn - at < 40 => {
                // The model was not shown a text that was only mentioned, and must not be shown it here.
                let shown = recalled.iter().filter(|item| item.kind != crab_recall::MENTION);
                let lines: Vec<String> = shown.filter_map(|item| line(&item.key).transpose()).collect::<Result<_>>()?;
                if at == last_turn { now = lines } else { earlier.extend(lines) }
            }
            Event::Assistant(said) if at > last_turn => {
                let call = |call: &ToolCall| format!("- {} {}", call.name, text::clip(&call.arguments.to_string(), 40));
                tools.extend(said.calls.iter().map(call))
            }
            Event::ToolResult(result) if at > last_turn => {
                tools.extend(result.text.lines().take(5).map(|line| format!("  {}", text::clip(line, 50))))
            }
            _ => {}
        }
    }
    let groups = [
        ("Recalled for that message", now),
        ("Tools used", tools),
        ("Recalled shortly before", earlier),
        ("Known from the start of the session", standing),
    ];
    let parts = groups.iter().filter(|(_, lines)| !lines.is_empty());
    let parts: Vec<String> = parts.map(|(heading, lines)| format!("{heading}:\n{}", lines.join("\n"))).collect();
    if parts.is_empty() {
        return Ok("That answer drew on no memory, only on this conversation and the model's own knowledge.".into());
    }
    Ok(parts.join("\n\n"))
}
