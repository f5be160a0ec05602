//! What is to be blanked in each entry of crab's logs.

use std::collections::BTreeMap;
use std::path::Path;

use crab_store::content::{Holds, Shape};
use crab_store::memory::erasure::{Blanks, Cut, Erase, Spans, entry_key, is_answer, merged};
use crab_store::text::BLANK;
use crab_store::workspace::stem;
use serde_json::Value;

use super::logs::{INTENT, OP, RawLog, field, is, list};
use super::syntax::Syntax;
use super::words::{Words, is_structure};
use super::{Findings, Survey};

/// By JSON pointer.
type Erasing = BTreeMap<String, Erase>;

fn whole<S: ToString>(pointers: impl IntoIterator<Item = S>) -> Erasing {
    pointers.into_iter().map(|pointer| (pointer.to_string(), Erase::Whole)).collect()
}

fn cut(pointer: String, text: &str, spans: Spans) -> Option<(String, Erase)> {
    (!spans.is_empty()).then(|| (pointer, Erase::Words(Cut::new(text, spans))))
}

/// Just the words, wherever they stand in `value`, which lies at `at` in its entry.
fn words_in(shape: &Shape, value: &Value, at: &str, words: &Words) -> Erasing {
    let in_tail = |text: &str, path: &str| {
        let start = text.len() - path.len();
        words.in_path(path).into_iter().map(|span| start + span.start..start + span.end).collect()
    };
    let cuts = shape.strings(value).into_iter().filter_map(|content| {
        let spans = match content.holds {
            Holds::FileName if is(value, "nudged") => {
                let (_, path) = content.text.split_once(':').filter(|(_, note)| note.contains('/'))?;
                in_tail(content.text, path)
            }
            // A file that was sent is named by its whole path.
            Holds::FileName if content.pointer.ends_with("/file") => {
                let start = content.text.find("/files/").or(content.text.rfind('/'))?;
                in_tail(content.text, content.text.split_at(start + 1).1)
            }
            Holds::FileName => words.in_path(content.text),
            _ if is(value, "create remove") => words.in_markdown(content.text),
            _ if is(value, "set") && is_structure(field(value, "property"), content.text) => return None,
            _ if is(value, "file") => return None,
            _ => words.in_text(content.text),
        };
        cut(format!("{at}{}", content.pointer), content.text, spans)
    });
    cuts.collect()
}

/// Nothing if the log stays as it is.
pub fn blanks_in(survey: &Survey<'_>, log: &RawLog, words: &Words) -> Option<Blanks> {
    let name = log.name();
    let words = &words.and(survey.local.at(Path::new(&name)));
    let mut blanks =
        Blanks { turns: survey.lineage.turns.get(&name).cloned().unwrap_or_default(), ..Blanks::default() };
    let is_given = survey.lineage.sessions.contains(&name);
    for (turn, entry) in &log.entries {
        let key = turn.as_ref().map(|id| log.key(id)).unwrap_or_default();
        let erasing = match field(entry, "type") {
            "turn" => in_context(survey, entry, words),
            // Without its prefix, a session gets a fresh one.
            "prefix" if is_given || survey.lineage.is_in_prefix(entry, words) => whole(["/model", "/system", "/shown"]),
            "compacted" if is_given => whole(["/summary"]),
            _ if survey.kept_turns.contains(&key) => continue,
            _ if is_answer(entry) && turn.as_ref().is_some_and(|id| blanks.turns.contains(id)) => continue,
            "message" | "transcribed" => match survey.sources.get(&key) {
                Some(source) => words_in(log.shape(), entry, "", &survey.words.and(&source.more)),
                None if survey.lineage.handed_on.contains(field(&log.header, "chat")) => whole(["/text"]),
                None => continue,
            },
            "assistant" if !survey.lineage.mentions.contains(&key) => continue,
            "learned" if entry["step"] == "journal" && survey.lineage.journal.contains(&name) => whole(["/result"]),
            "learned" if entry["result"].is_array() => in_intents(survey, log, entry, "result", words),
            _ if entry["intents"].is_array() => in_intents(survey, log, entry, "intents", words),
            _ if entry["ops"].is_array() => in_change(survey, entry, words),
            _ => in_report(survey, log, entry, words),
        };
        blanks.entries.extend((!erasing.is_empty()).then(|| (entry_key(entry), erasing)));
    }
    if blanks.turns.is_empty() && blanks.entries.is_empty() {
        return None;
    }
    // Encoded copies cannot be searched, so they go whole.
    for (_, entry) in &log.entries {
        for field in log.shape().fields(entry).into_iter().filter(|field| field.holds == Holds::Encoded) {
            // Without its payload, a reply is prepared anew.
            let pointer = if is(entry, "payload") { String::new() } else { field.pointer };
            blanks.entries.entry(entry_key(entry)).or_default().extend(whole([pointer]));
        }
    }
    Some(blanks)
}

/// A receipt, an announcement, a tool's result, or a record of some other kind.
fn in_report(survey: &Survey<'_>, log: &RawLog, entry: &Value, words: &Words) -> Erasing {
    let id = field(entry, "id");
    let is_made_of_it = (id.starts_with("learned-") && survey.lineage.journal.contains(&log.name()))
        || survey.lineage.handed_on.contains(id.trim_end_matches("-report"));
    let goes_whole = |text: &str| {
        is_made_of_it || survey.lineage.is_echoed_in(text) || (Findings::is_preview(text) && words.are_in(text))
    };
    let mut erasing = words_in(log.shape(), entry, "", words);
    // A prefix that comes this far echoes nothing but crab's own instructions, and is still in use.
    let texts = log.shape().strings(entry).into_iter().filter(|it| it.holds == Holds::Words && !is(entry, "prefix"));
    erasing.extend(whole(texts.filter(|it| it.text != BLANK && goes_whole(it.text)).map(|it| it.pointer)));
    erasing
}

/// Each memory that rode with a message is a line, and goes whole.
fn in_context(survey: &Survey<'_>, turn: &Value, words: &Words) -> Erasing {
    let (context, recalled) = (field(turn, "context"), list(turn, "recalled"));
    let is_gone = |memory: &Value| survey.lineage.has_key(field(memory, "key"));
    let is_memory = |line: &str| {
        let start = line.strip_prefix("- ").and_then(|it| it.split_once(", "));
        start.is_some_and(|(day, _)| day.parse::<jiff::civil::Date>().is_ok())
    };
    let are_paired = context.lines().filter(|line| is_memory(line)).count() == recalled.len();
    if !are_paired && recalled.iter().any(is_gone) {
        return whole(["/context", "/recalled"]);
    }
    let (mut erasing, mut spans, mut start, mut memories) = (Erasing::new(), words.in_text(context), 0, 0..);
    for line in context.split_inclusive('\n') {
        let number = (are_paired && is_memory(line)).then(|| memories.next()).flatten();
        let is_lost = number.is_some_and(|at| is_gone(&recalled[at]) || words.are_in(line));
        if is_lost || survey.lineage.is_echoed_in(line) {
            spans.push(start + line.find(": ").map_or(0, |label| label + 2)..start + line.trim_end().len());
            // A passage is known by a hash of its text, from which the words could be guessed.
            erasing.extend(whole(number.map(|at| format!("/recalled/{at}/key"))));
        }
        start += line.len();
    }
    spans.retain(|span| !span.is_empty());
    erasing.extend(cut("/context".into(), context, merged(spans)));
    erasing
}

/// What a model decided has been carried out, or must no longer be.
fn in_intents(survey: &Survey<'_>, log: &RawLog, entry: &Value, name: &str, words: &Words) -> Erasing {
    let goes = |intent: &Value| {
        let own = intent.get("draft").unwrap_or(intent);
        let is_gone = |text: &str| words.are_in(text) || survey.is_deleted(text, "");
        survey.changes.contains(field(own, "id"))
            || survey.sources.contains_key(&log.key(field(own, "message")))
            || INTENT.strings(intent).iter().any(|content| match content.holds {
                Holds::FileName => !words.in_path(content.text).is_empty() || survey.is_deleted(content.text, ""),
                _ => is_gone(content.text),
            })
    };
    let intents = list(entry, name).iter().enumerate().filter(|(_, intent)| !is(intent, "forgotten") && goes(intent));
    whole(intents.map(|(at, _)| format!("/{name}/{at}")))
}

/// Undoing it must not bring back what went, nor what that had replaced.
fn in_change(survey: &Survey<'_>, change: &Value, words: &Words) -> Erasing {
    let (id, ops) = (field(change, "id"), list(change, "ops"));
    let is_gone = |op: &Value| survey.is_deleted(field(op, "path"), field(op, "key"));
    let journalled = |id: &str| {
        let session = id.strip_prefix("journal-").or(id.strip_prefix("people-"));
        survey.changes.contains(id) || session.is_some_and(|session| survey.lineage.journal.contains(session))
    };
    if journalled(id) || journalled(field(change, "undoes")) || ops.first().is_some_and(is_gone) {
        return if ops.is_empty() && change["summary"] == BLANK { Erasing::new() } else { whole(["/summary", "/ops"]) };
    }
    let is_left = |op: &Value| {
        survey.findings.is_kept(field(op, "path")) || Syntax::of(Path::new(field(op, "path")), b"") == Syntax::Code
    };
    let (mut erasing, mut in_summary) = (Erasing::new(), words.clone());
    for (at, op) in ops.iter().enumerate().filter(|(_, op)| !is_left(op)) {
        let pointer = format!("/ops/{at}");
        in_summary = in_summary.and(survey.local.at(Path::new(field(op, "path"))));
        erasing.extend(if is_gone(op) { whole([pointer]) } else { words_in(&OP, op, &pointer, &in_summary) });
    }
    if !ops.first().is_some_and(is_left) {
        let names = ops.iter().filter(|op| is_gone(op)).map(|op| stem(Path::new(field(op, "path"))));
        let summary = field(change, "summary");
        erasing.extend(cut("/summary".into(), summary, in_summary.and(names).in_text(summary)));
    }
    erasing
}
