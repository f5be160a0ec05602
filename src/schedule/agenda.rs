//! What memory says is coming: due tasks, birthdays and follow-ups.

use std::path::PathBuf;

use anyhow::Result;
use crab_store::clock::Clock;
use crab_store::memory::{Kind, Note, Origin, Status, journal, split_front_matter};
use crab_store::text;
use crab_store::vault::{Task, journal_page};
use crab_store::workspace::Workspace;
use jiff::{Timestamp, ToSpan, civil::Date};
use serde_json::{Value, json};

use super::reminder::saved;

/// A birthday that was missed by more is not brought up.
const BIRTHDAY_GRACE_DAYS: i64 = 3;
const AGENDA_DAYS: i64 = 14;
const AGENDA_LINES: usize = 25;

pub struct Nudge {
    /// The note's id, or else its path, and which of its dates this is.
    pub key: String,
    pub day: Date,
    pub line: String,
    pub task: Option<PathBuf>,
    pub outside: bool,
    /// When the note's file was last saved.
    pub saved: Timestamp,
}

/// What has come due by `until`, oldest first. `standing` holds the open tasks, and the vault's people.
pub fn nudges(workspace: &Workspace, standing: &[Note], today: Date, until: Date) -> Vec<Nudge> {
    let people = Note::all_of(workspace, Kind::Person);
    let mut people: Vec<Note> = people.filter(|page| page.status() == Status::Active).collect();
    people.extend(standing.iter().filter(|note| note.kind == Kind::Person && note.path.is_absolute()).cloned());
    let nudge = |note: &Note, property: &str, day: Date, what: String| Nudge {
        key: format!("{property}:{}", note.id().map_or_else(|| note.path.display().to_string(), String::from)),
        day,
        line: if day == today { format!("{what}, today") } else { format!("{what}, {}", day.strftime("%A %Y-%m-%d")) },
        task: (note.kind == Kind::Task).then(|| note.path.clone()),
        outside: note.origin() == Origin::Outside,
        saved: saved(workspace, &note.path).unwrap_or(Timestamp::MAX),
    };
    // The owner knows of a task that they made today.
    let tasks = standing.iter().filter(|note| note.kind == Kind::Task && note.date("created") != Some(today));
    let tasks = tasks.filter_map(|task| Some(nudge(task, "due", task.date("due")?, format!("Due: {}", task.name()))));
    let follow_ups = people.iter().filter_map(|page| {
        Some(nudge(page, "follow_up", page.date("follow_up")?, format!("Follow up with {}", page.name())))
    });
    let birthdays = people.iter().filter_map(|page| {
        let day = next_birthday(page.birthday()?, today.saturating_sub(BIRTHDAY_GRACE_DAYS.days()))?;
        Some(nudge(page, "birthday", day, format!("{}'s birthday", page.name())))
    });
    let mut all: Vec<Nudge> = tasks.chain(follow_ups).chain(birthdays).filter(|nudge| nudge.day <= until).collect();
    all.sort_by(|a, b| (a.day, &a.line).cmp(&(b.day, &b.line)));
    all
}

/// The 29th of February is kept on the 28th in other years.
pub fn next_birthday(born: Date, from: Date) -> Option<Date> {
    let in_year = |year| Date::new(year, born.month(), born.day()).or_else(|_| Date::new(year, 2, 28)).ok();
    in_year(from.year()).filter(|day| *day >= from).or_else(|| in_year(from.year() + 1))
}

/// What a scheduled job is told of the owner's days, so that a brief needs no tool.
/// Outside content is left out, since the job could act on it unasked.
pub fn agenda(
    workspace: &Workspace,
    clock: &Clock,
    standing: &[Note],
    in_vault: &[Task],
    events: Vec<String>,
) -> Result<Value> {
    let today = clock.today();
    let some = |lines: Vec<String>| lines.into_iter().take(AGENDA_LINES).collect::<Vec<_>>();
    let tasks = standing.iter().filter(|note| note.kind == Kind::Task && note.origin() != Origin::Outside);
    let mut tasks: Vec<&Note> = tasks.collect();
    tasks.sort_by_key(|task| (task.date("due").is_none(), task.date("due")));
    let tasks =
        tasks.iter().map(|task| task.date("due").map_or(task.name(), |due| format!("{} (due {due})", task.name())));
    let is_near = |task: &&Task| task.day().is_some_and(|day| i64::from((day - today).get_days()).abs() <= AGENDA_DAYS);
    let tasks = tasks.chain(in_vault.iter().filter(is_near).filter(|task| !task.is_marked()).map(Task::to_string));
    let people: Vec<Note> = standing.iter().filter(|note| note.kind == Kind::Person).cloned().collect();
    let people = nudges(workspace, &people, today, today.saturating_add(AGENDA_DAYS.days()));
    let people = people.into_iter().filter(|it| !it.outside).map(|it| it.line);
    let reminders = super::listing(workspace, clock)?.reminders.into_iter().filter(|it| !it.job && !it.outside);
    let reminders = reminders.filter_map(|it| Some(format!("{} ({})", it.name, it.local?)));
    let mut entries = Vec::new();
    for day in today.series((-1).days()).take(3) {
        let sections =
            journal::sections(split_front_matter(&workspace.read(journal_page(workspace, day))?.unwrap_or_default()).1);
        let own = sections.into_iter().rev().filter(|section| !section.outside);
        entries.extend(own.map(|section| format!("{day}: {}", text::clip(&text::one_line(&section.text), 100))));
    }
    entries.truncate(6);
    Ok(json!([
        ["Calendar, today and tomorrow", some(events)],
        ["Open tasks", some(tasks.collect())],
        ["Reminders", some(reminders.collect())],
        ["People", some(people.collect())],
        ["Recent journal", entries],
    ]))
}

/// Whether the prose of `HEARTBEAT.md` holds more than headings, rules, and empty or ticked boxes.
pub fn has_heartbeat_work(prose: &str) -> bool {
    let mut lines = prose.lines().map(|line| line.trim_start_matches([' ', '\t', '-', '*', '+']));
    lines.any(|line| {
        !["#", "[x]", "[X]"].iter().any(|start| line.starts_with(start)) && line.contains(char::is_alphanumeric)
    })
}
