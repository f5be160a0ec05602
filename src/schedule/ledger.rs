//! What has run and what has been said, in `state/schedule`.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use crab_store::content::{FileName, Structure, Words};
use crab_store::session::{Choice, Conversation};
use crab_store::workspace::{Record, StateLog, Workspace};
use jiff::{Timestamp, civil::Date};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::leap::Leap;
use super::mark::Marks;
use super::{Mark, Reminder, reminder};

pub const TOPIC: &str = "schedule";

/// What `/snooze` and `/done` in this conversation refer to.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Reminded {
    #[serde(flatten)]
    #[schemars(skip)]
    pub conversation: Conversation,
    #[schemars(with = "Words")]
    pub text: String,
    #[schemars(with = "FileName")]
    pub tasks: Vec<PathBuf>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub outside: bool,
    /// What its buttons know it by.
    #[serde(default)]
    #[schemars(with = "Structure")]
    pub tag: String,
}

/// So many of a chat's can still be answered by their buttons.
const MOST_REMINDED: usize = 50;

impl Reminded {
    /// `id` is that of the message that tells of it.
    pub fn new(id: &str, conversation: &Conversation, text: String, tasks: Vec<PathBuf>, outside: bool) -> Self {
        Self {
            conversation: conversation.clone(),
            text,
            tasks,
            outside,
            tag: format!("#{:08x}", crab_recall::digest(id) as u32),
        }
    }

    pub fn choices(&self) -> Vec<Choice> {
        let all = [("Done", "/done", ""), ("In 15 minutes", "/snooze", ""), ("In an hour", "/snooze", " 60")];
        all.map(|(label, command, rest)| Choice { label: label.into(), says: format!("{command} {}{rest}", self.tag) })
            .into()
    }
}

/// This is a stored format.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Entry {
    Mark(Mark),
    Reminded(Reminded),
    /// A note's date came up. `key` is the property, a colon, and the note's id or else its path.
    Nudged {
        #[schemars(with = "FileName")]
        key: String,
        #[schemars(with = "Structure")]
        day: Date,
    },
    /// The owner was told that a file cannot be understood, or it has been mended since.
    Reported {
        #[schemars(with = "FileName")]
        path: PathBuf,
        is_broken: bool,
    },
    /// A reminder had no run left, and its file was moved to `path`.
    Finished {
        serial: String,
        #[schemars(with = "FileName")]
        path: PathBuf,
    },
    /// Something that was due within this leap is about to come late.
    Leapt(#[schemars(with = "Structure")] Leap),
    /// The clock was put right, so no entry since this leap counts.
    Returned(#[schemars(with = "Structure")] Leap),
}

pub struct Ledger {
    workspace: Workspace,
    log: StateLog<Entry>,
    marks: Marks,
    /// The latest last.
    reminded: HashMap<Conversation, Vec<Record<Reminded>>>,
    nudged: HashSet<(String, Date)>,
    pub broken: HashSet<PathBuf>,
    /// Each with the reminders that finished before the next one: where they lie, and where they lay.
    leaps: Vec<(Leap, Vec<(PathBuf, PathBuf)>)>,
    /// How often the clock was put right, or a mark has gone back with it.
    pub returns: usize,
    /// When the schedule was last looked at.
    looked: Timestamp,
    /// The latest leap, until something comes late for it.
    unrecorded: Option<Leap>,
}

impl Ledger {
    pub fn exists(workspace: &Workspace) -> bool {
        workspace.path("state").join(TOPIC).exists()
    }

    pub fn load(workspace: &Workspace) -> Result<Self> {
        let (log, workspace) = (StateLog::new(workspace, TOPIC), workspace.clone());
        let (mut standing, mut returns) = (Vec::<Record<Entry>>::new(), 0);
        for record in log.since(Timestamp::MIN)? {
            if let Entry::Returned(undone) = record.value {
                let start = standing.iter().position(|it| matches!(it.value, Entry::Leapt(leap) if leap == undone));
                standing.truncate(start.unwrap_or(standing.len()));
                returns += 1;
            }
            standing.push(record);
        }
        let (marks, reminded, nudged, broken, leaps, unrecorded) = Default::default();
        let looked = Timestamp::MIN;
        let mut ledger = Self { workspace, log, marks, reminded, nudged, broken, leaps, returns, looked, unrecorded };
        standing.into_iter().for_each(|record| ledger.take(record));
        Ok(ledger)
    }

    fn take(&mut self, Record { time, value }: Record<Entry>) {
        self.looked = time;
        match value {
            Entry::Mark(mark) => {
                let is_set_back = |old: &Mark| old.rule == mark.rule && old.through > mark.through;
                self.returns += usize::from(self.marks.get(&mark.serial).is_some_and(is_set_back));
                self.marks.take(time, mark);
            }
            Entry::Reminded(value) => {
                let all = self.reminded.entry(value.conversation.clone()).or_default();
                all.push(Record { time, value });
                all.drain(..all.len().saturating_sub(MOST_REMINDED));
            }
            Entry::Nudged { key, day } => self.nudged.extend([(key, day)]),
            Entry::Reported { path, is_broken: true } => self.broken.extend([path]),
            Entry::Reported { path, .. } => drop(self.broken.take(&path)),
            Entry::Finished { serial, path } => {
                if let (Some((_, finished)), Some(mark)) = (self.leaps.last_mut(), self.marks.get(&serial)) {
                    finished.push((path, mark.path.clone()));
                }
            }
            Entry::Leapt(leap) => self.leaps.push((leap, Vec::new())),
            Entry::Returned(_) => {}
        }
    }

    pub fn record(&mut self, time: Timestamp, entries: impl IntoIterator<Item = Entry>) -> Result<()> {
        let records: Vec<_> = entries.into_iter().map(|value| Record { time, value }).collect();
        self.log.append_all(records.clone())?;
        records.into_iter().for_each(|record| self.take(record));
        Ok(())
    }

    /// Comes before each look at the schedule. If the clock is back from a leap, all that came since came too
    /// early, and is to come again.
    pub fn follow_clock(&mut self, now: Timestamp) -> Result<()> {
        if let Some(first) = self.leaps.iter().position(|(leap, _)| leap.is_undone_at(now)) {
            for (done, active) in self.leaps[first..].iter().flat_map(|(_, finished)| finished) {
                reminder::reopen(&self.workspace, done, active)?;
            }
            self.log.append(now, Entry::Returned(self.leaps[first].0))?;
            *self = Self::load(&self.workspace)?;
        }
        self.unrecorded = Leap::between(self.looked, now).or(self.unrecorded.filter(|leap| leap.to <= now));
        self.looked = now;
        Ok(())
    }

    /// Comes before something is sent that was `due`. With no record yet, a leap counts from when it was `saved`.
    pub fn note_due(&mut self, now: Timestamp, due: Timestamp, saved: Timestamp) -> Result<()> {
        let dated = |leap: Leap| if leap.from == Timestamp::MIN { Leap::between(saved, leap.to) } else { Some(leap) };
        if let Some(leap) = self.unrecorded.and_then(dated).filter(|leap| leap.passes_over(due)) {
            self.record(now, [Entry::Leapt(leap)])?;
            self.unrecorded = None;
        }
        Ok(())
    }

    /// A mark for each of `all` the active reminders.
    pub fn marks(&self, all: &[Reminder], now: Timestamp) -> Vec<Mark> {
        self.marks.of(all, now)
    }

    /// Records those that have changed.
    pub fn keep<'a>(&mut self, now: Timestamp, marks: impl Iterator<Item = &'a Mark>) -> Result<()> {
        let changed = marks.filter(|mark| self.marks.get(&mark.serial) != Some(mark));
        let changed: Vec<Entry> = changed.cloned().map(Entry::Mark).collect();
        self.record(now, changed)
    }

    /// Notes which reminders are no longer active, so that one that comes back has missed nothing meanwhile.
    pub fn retire(&mut self, now: Timestamp, present: &HashSet<&Path>) -> Result<()> {
        let gone = self.marks.active().filter(|mark| !present.contains(&*mark.path));
        let retired: Vec<Entry> = gone.map(|mark| Entry::Mark(mark.retired())).collect();
        self.record(now, retired)
    }

    pub fn nudge_count(&self) -> usize {
        self.nudged.len()
    }

    pub fn has_nudged(&self, key: &str, day: Date) -> bool {
        self.nudged.contains(&(key.to_owned(), day))
    }

    /// Or the last with this `tag`.
    pub fn last_reminded(&self, conversation: &Conversation, tag: Option<&str>) -> Option<Record<Reminded>> {
        self.reminded.get(conversation)?.iter().rfind(|it| tag.is_none_or(|tag| it.value.tag == tag)).cloned()
    }
}
