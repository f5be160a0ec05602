//! A `- [ ]` box, with the dates that the Tasks, Dataview and Kanban plugins write after it.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Context, Result};
use jiff::civil::Date;
use regex::{Captures, Regex};
use serde::{Deserialize, Serialize};

use super::links::readable;
use super::recurrence;
use crate::text;
use crate::workspace::stem;

/// Ends a line that a model worded after reading outside content. Owners have `#outside` for things to do outdoors.
pub const MARK: &str = " #outside/crab";

fn pattern(pattern: &str) -> Regex {
    Regex::new(pattern).expect("a valid pattern")
}

/// `[/]` is under way.
static OPEN_BOX: LazyLock<Regex> = LazyLock::new(|| pattern(r"^([\s>]*(?:[-*+]|[0-9]+[.)])\s+)\[[ /]\](\s.*)"));
static DATE: LazyLock<Regex> = LazyLock::new(|| {
    let field = r"[📅📆🗓⏳⌛🛫➕✅❌]|[\[(](?:due|scheduled|start|created|completion)::|@\{";
    pattern(&format!(r"\s*(?<field>{field})\x{{fe0f}}?\s*(?<day>[0-9]{{4}}-[0-9]{{2}}-[0-9]{{2}})[\])}}]?"))
});
static REPEAT: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:🔁\x{fe0f}?|[\[(]repeat::)\s*([A-Za-z0-9, ]+)"));
static BLOCK_ID: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?: \^[A-Za-z0-9-]+)?\s*$"));

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Task {
    pub path: PathBuf,
    /// Counted from 0.
    pub line: usize,
    /// Without its dates.
    pub text: String,
    pub due: Option<Date>,
    pub scheduled: Option<Date>,
    pub start: Option<Date>,
}

fn meaning(date: &Captures<'_>) -> Option<&'static str> {
    match date["field"].trim_matches(['[', '(', ':']) {
        "📅" | "📆" | "🗓" | "due" | "@{" => Some("due"),
        "⏳" | "⌛" | "scheduled" => Some("scheduled"),
        "🛫" | "start" => Some("start"),
        _ => None,
    }
}

/// A field goes before the block's id, which must end the line.
fn with_field(line: &str, field: &str) -> String {
    let (start, end) = line.split_at(BLOCK_ID.find(line).map_or(line.len(), |id| id.start()));
    format!("{start} {field}{end}")
}

impl Task {
    pub(super) fn open_in(path: &Path, number: usize, line: &str) -> Option<Self> {
        let words = OPEN_BOX.captures(line.contains('[').then_some(line)?)?.get(2)?.as_str();
        let day = |wanted| DATE.captures_iter(words).find(|it| meaning(it) == Some(wanted))?["day"].parse().ok();
        let text = text::one_line(&readable(&DATE.replace_all(words, ""), &mut Vec::new()));
        let [due, scheduled, start] = ["due", "scheduled", "start"].map(day);
        (!text.is_empty()).then(|| Self { path: path.into(), line: number, text, due, scheduled, start })
    }

    /// The day by which it is sorted and repeated.
    pub fn day(&self) -> Option<Date> {
        self.due.or(self.scheduled).or(self.start)
    }

    pub fn is_marked(&self) -> bool {
        self.text.contains(MARK)
    }

    /// Its text and its note, which tell it from others.
    pub fn name(&self) -> String {
        format!("{}, in {}", self.text, stem(&self.path))
    }

    /// What its `line` becomes when it is done. As in the Tasks plugin, one that repeats gets its next turn above it.
    pub fn ticked(&self, line: &str, today: Date) -> Result<Vec<String>> {
        let with_box = |line: &str, mark| OPEN_BOX.replace(line, format!("${{1}}[{mark}]$2")).into_owned();
        let mut done = with_box(line, 'x');
        if DATE.captures_iter(line).any(|date| !date["field"].is_ascii()) || line.contains('🔁') {
            done = with_field(&done, &format!("✅ {today}"));
        }
        let Some(rule) = REPEAT.captures(line) else { return Ok(vec![done]) };
        let next = recurrence::next(&rule[1], self.day().unwrap_or(today), today).with_context(|| {
            format!("nothing was changed: I cannot work out “{}”, so tick it in Obsidian", rule[1].trim())
        })?;
        let shift = next.duration_since(self.day().unwrap_or(today));
        let moved = |date: &Captures<'_>| match (meaning(date), date["day"].parse::<Date>()) {
            (Some(_), Ok(day)) => date[0].replace(&date["day"], &day.saturating_add(shift).to_string()),
            _ => String::new(),
        };
        Ok(vec![with_box(&BLOCK_ID.replace(&DATE.replace_all(line, moved), ""), ' '), done])
    }

    /// Its `line` with another due date.
    pub fn due_on(&self, line: &str, day: Date) -> String {
        let moved = |date: &Captures<'_>| match meaning(date) {
            Some("due") => date[0].replace(&date["day"], &day.to_string()),
            _ => date[0].into(),
        };
        if self.due.is_some() { DATE.replace_all(line, moved).into() } else { with_field(line, &format!("📅 {day}")) }
    }
}

impl std::fmt::Display for Task {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let dates = [("due", self.due), ("scheduled", self.scheduled), ("starts", self.start)];
        let dates: Vec<String> = dates.iter().filter_map(|(word, day)| Some(format!("{word} {}", (*day)?))).collect();
        let dates = if dates.is_empty() { String::new() } else { format!(" ({})", dates.join(", ")) };
        write!(out, "{}{dates}, in {}", self.text, stem(&self.path))
    }
}
