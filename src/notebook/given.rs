//! What an answer drew on.

use anyhow::Result;
use crab_recall::Hit;
use crab_store::memory::Note;
use crab_store::session::{Act, Event, Log};
use crab_store::text;

use super::Memory;

/// An earlier turn's memories count if it began within so many entries.
const SHORTLY: usize = 40;
/// Each line of its result ends in a memory's key, in brackets.
const SEARCH_TOOL: &str = "search_memory";

/// What the model had been shown when it answered a message.
#[derive(Default)]
pub struct Given {
    pub now: Vec<Hit>,
    /// By its own searches.
    pub found: Vec<Hit>,
    /// Each call of a tool, and what it returned.
    pub calls: Vec<(String, String)>,
    pub earlier: Vec<Hit>,
    pub standing: Vec<Hit>,
}

impl Given {
    /// A memory that has been forgotten or rewritten since is left out.
    pub fn to(memory: &Memory, log: &Log, message: &str) -> Result<Self> {
        let mut given = Self::default();
        let Some(turn) = log.turn_position(message) else { return Ok(given) };
        let hits = |keys: Vec<&str>| -> Result<Vec<Hit>> {
            keys.into_iter().filter_map(|key| memory.index.around(key, 0).map(|mut it| it.pop()).transpose()).collect()
        };
        let mut so_far = log.events().take(turn + 1 + log.turn_of(message).count()).collect::<Vec<_>>().into_iter();
        if let Some(Event::Prefix { shown, .. }) = so_far.rfind(|event| matches!(event, Event::Prefix { .. })) {
            given.standing = hits(shown.iter().map(String::as_str).collect())?;
        }
        for (at, event) in log.events().enumerate().take(turn + 1).skip((turn + 1).saturating_sub(SHORTLY)) {
            let Event::Turn { recalled, .. } = event else { continue };
            // The model was not shown a text that was only mentioned, and must not be shown it here.
            let shown = recalled.iter().filter(|item| item.kind != crab_recall::MENTION);
            let group = if at == turn { &mut given.now } else { &mut given.earlier };
            group.extend(hits(shown.map(|item| item.key.as_str()).collect())?);
        }
        let acts = Act::all_in(log, message);
        let results = acts.iter().filter(|act| act.call.tool() == SEARCH_TOOL).filter_map(|act| act.result);
        let lines = results.flat_map(|result| result.text.lines());
        given.found = hits(lines.filter_map(|line| Some(line.strip_suffix(']')?.rsplit_once(" [")?.1)).collect())?;
        let call = |Act { call, result, .. }: Act<'_>| {
            let arguments = text::clip(&call.arguments.to_string(), 40);
            (format!("{} {arguments}", call.name), result.map(|it| it.text.clone()).unwrap_or_default())
        };
        Ok(Self { calls: acts.into_iter().map(call).collect(), ..given })
    }
}

/// The same of the session's last answer, in words.
pub fn why_answer(memory: &Memory, log: &Log) -> Result<String> {
    let last = log.events().rev().find_map(|event| match event {
        Event::Turn { message, .. } if log.outcome(message).is_some() => Some(message),
        _ => None,
    });
    let Some(last) = last else { return Ok("I have not answered anything in this session yet.".into()) };
    let Given { now, calls, earlier, standing, .. } = Given::to(memory, log, last)?;
    let source = |hit: &Hit| {
        let note = Note::read(&memory.store.workspace, &hit.path).ok()?;
        let quote = note.text("quote").map(|quote| format!(", from “{quote}”")).unwrap_or_default();
        Some(format!(" [{}]{quote}", hit.id))
    };
    let line = |hit: &Hit| text::clip(&hit.line(&memory.store.clock), 70) + &source(hit).unwrap_or_default();
    let [now, earlier, standing] = [now, earlier, standing].map(|hits| Vec::from_iter(hits.iter().map(line)));
    let tools = calls.iter().flat_map(|(call, result)| {
        let start = result.lines().take(5).map(|line| format!("  {}", text::clip(line, 50)));
        [format!("- {call}")].into_iter().chain(start)
    });
    let groups = [
        ("Recalled for that message", now),
        ("Tools used", tools.collect()),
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
