//! What has run and what has been said, in `state/schedule`. It only moves forward, so a clock that is set
//! back repeats nothing.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use jiff::{Timestamp, civil::Date};
use serde::{Deserialize, Serialize};

use super::{Reminder, Repeat, Rule, zone_named};
use crate::session::Conversation;
use crate::workspace::{Record, StateLog, Workspace};

/// Runs are not counted beyond this many.
const MOST_MISSED: usize = 1000;

/// How far a reminder has run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mark {
    /// Stays with the reminder through renames and edits.
    pub serial: String,
    pub path: PathBuf,
    pub id: Option<String>,
    /// Its schedule and then its zone, by which an edit or a move is noticed. Empty while it is not active.
    pub rule: Vec<String>,
    pub through: Timestamp,
}

/// What `/snooze` and `/done` in this conversation refer to.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reminded {
    #[serde(flatten)]
    pub conversation: Conversation,
    pub text: String,
    pub tasks: Vec<PathBuf>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub outside: bool,
}

/// This is a stored format.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Entry {
    Mark(Mark),
    Reminded(Reminded),
    /// A note's date came up. `key` is its id, or else its path.
    Nudged {
        key: String,
        day: Date,
    },
    /// The owner was told that a file cannot be understood, or it has been mended since.
    Reported {
        path: PathBuf,
        is_broken: bool,
    },
}

pub struct Due {
    /// The latest of the runs that are due.
    pub time: Timestamp,
    pub earlier: usize,
    /// The first of them, which names them all however late they are sent.
    pub first: Timestamp,
}

impl Mark {
    /// How far it has run, if only its zone has changed. What has run by the old clock on the wall has run by the
    /// new one, so a move west repeats nothing, and what a move east jumps over comes late.
    fn moved(&self, schedule: &[String], rule: &Rule) -> Option<Timestamp> {
        let left = zone_named(self.rule.split_last().filter(|(_, known)| *known == schedule)?.0).ok()?;
        match rule.repeat.as_ref().is_some_and(Repeat::is_elapsed_time) {
            true => Some(self.through),
            false => rule.instant(self.through.to_zoned_datetime(left).datetime()),
        }
    }

    pub fn due(&self, reminder: &Reminder, now: Timestamp) -> Option<Due> {
        let runs = reminder.rule.runs_after(self.through);
        let runs: Vec<Timestamp> = runs.take_while(|run| *run <= now).take(MOST_MISSED + 1).collect();
        let time = if runs.len() > MOST_MISSED { now } else { *runs.last()? };
        Some(Due { time, earlier: runs.len() - 1, first: runs[0] })
    }
}

pub struct Ledger {
    log: StateLog<Entry>,
    /// By serial.
    marks: HashMap<String, Mark>,
    reminded: HashMap<Conversation, Record<Reminded>>,
    nudged: HashSet<(String, Date)>,
    pub broken: HashSet<PathBuf>,
    latest: Timestamp,
}

impl Ledger {
    pub fn load(workspace: &Workspace) -> Result<Self> {
        let log = StateLog::new(workspace, "schedule");
        let records = log.since(Timestamp::MIN)?;
        let (marks, reminded, nudged, broken) = Default::default();
        let mut ledger = Self { log, marks, reminded, nudged, broken, latest: Timestamp::MIN };
        records.into_iter().for_each(|record| ledger.take(record));
        Ok(ledger)
    }

    fn take(&mut self, record: Record<Entry>) {
        self.latest = record.time;
        match record.value {
            Entry::Mark(mark) => {
                self.marks.retain(|_, other| other.path != mark.path);
                self.marks.insert(mark.serial.clone(), mark);
            }
            Entry::Reminded(value) => {
                self.reminded.insert(value.conversation.clone(), Record { time: record.time, value });
            }
            Entry::Nudged { key, day } => self.nudged.extend([(key, day)]),
            Entry::Reported { path, is_broken: true } => self.broken.extend([path]),
            Entry::Reported { path, .. } => self.broken.retain(|broken| *broken != path),
        }
    }

    pub fn record(&mut self, now: Timestamp, entries: impl IntoIterator<Item = Entry>) -> Result<()> {
        let time = now.max(self.latest);
        let records: Vec<_> = entries.into_iter().map(|value| Record { time, value }).collect();
        self.log.append_all(records.clone())?;
        records.into_iter().for_each(|record| self.take(record));
        Ok(())
    }

    /// How far a reminder has run, or where it starts if it is new or was edited. `all` are the active ones.
    pub fn mark(&self, reminder: &Reminder, all: &[Reminder], now: Timestamp) -> Mark {
        let is_gone = |path: &Path| all.iter().all(|other| other.path != path);
        let at_path = self.marks.values().find(|mark| mark.path == reminder.path && mark.id == reminder.id);
        let schedule: Vec<String> = reminder.rule.properties().into_iter().map(|(_, value)| value).collect();
        let rule: Vec<String> =
            schedule.iter().cloned().chain(reminder.rule.zone.iana_name().map(Into::into)).collect();
        let is_renamed =
            |mark: &&Mark| mark.id == reminder.id && (mark.id.is_some() || mark.rule == rule) && is_gone(&mark.path);
        let known = at_path.or_else(|| self.marks.values().find(is_renamed));
        let is_original = reminder.id.is_none() || all.iter().filter(|it| it.id == reminder.id).count() == 1;
        // What would have run before the file was saved was not missed, unless the file says that it is older.
        let saved = reminder.saved.min(now);
        let start = reminder.rule.start().map(|start| start - std::time::Duration::from_secs(1));
        let through = match (known, start) {
            (Some(known), _) if known.rule == rule => known.through,
            (Some(known), _) if let Some(through) = known.moved(&schedule, &reminder.rule) => through,
            (Some(known), _) if !known.rule.is_empty() && Some(known.through) == reminder.rule.start() => known.through,
            (_, Some(start))
                if reminder.rule.repeat.is_none() && (known.is_none() || reminder.rule.times.is_empty()) =>
            {
                start
            }
            (Some(known), _) => known.through.min(now).max(saved),
            (None, Some(start)) if is_original && let Some(created) = reminder.created => start.max(created),
            (None, _) => saved,
        };
        let serial = known.map_or_else(|| format!("r{}", crate::text::random_id(8)), |known| known.serial.clone());
        Mark { serial, path: reminder.path.clone(), id: reminder.id.clone(), rule, through }
    }

    /// Notes which reminders are no longer active, so that one that comes back has missed nothing meanwhile.
    pub fn retire(&mut self, now: Timestamp, is_present: impl Fn(&Path) -> bool) -> Result<()> {
        let gone = self.marks.values().filter(|mark| !mark.rule.is_empty() && !is_present(&mark.path));
        let retired: Vec<Entry> = gone.map(|mark| Entry::Mark(Mark { rule: Vec::new(), ..mark.clone() })).collect();
        self.record(now, retired)
    }

    pub fn holds(&self, mark: &Mark) -> bool {
        self.marks.get(&mark.serial) == Some(mark)
    }

    pub fn nudge_count(&self) -> usize {
        self.nudged.len()
    }

    pub fn has_nudged(&self, key: &str, day: Date) -> bool {
        self.nudged.contains(&(key.to_owned(), day))
    }

    pub fn last_reminded(&self, conversation: &Conversation) -> Option<Record<Reminded>> {
        self.reminded.get(conversation).cloned()
    }
}
