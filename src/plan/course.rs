//! What has happened in a plan, in `state/plans/<id>`. This is a stored format.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use crab_store::Store;
use crab_store::content::{FileName, Structure, Words};
use crab_store::workspace::{Record, StateLog};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub const TOPIC: &str = "plans";

/// A `step` is a step's key, and a `number` that of a try, from 0.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Entry {
    Begun {
        /// The commit that its worktree starts at.
        base: Option<String>,
        /// The time by the clock that stamps files, in nanoseconds.
        on_disk: i64,
    },
    Tried {
        number: usize,
        step: String,
        version: String,
        /// That of the subagent, which is started next.
        session: Option<String>,
        /// It counts against the plan's steps.
        is_effort: bool,
    },
    /// Its command is started next, and never again.
    Launched {
        number: usize,
    },
    /// Only its checks are left.
    Worked {
        number: usize,
        end: End,
    },
    /// It is told to stop next.
    Halted {
        number: usize,
    },
    Ended {
        number: usize,
        end: End,
    },
    /// The step's box has been ticked, so an empty one is the owner's doing.
    Ticked {
        step: String,
    },
    Replanned {
        step: String,
        #[schemars(with = "Words")]
        text: String,
        outside: bool,
    },
    /// The step starts afresh.
    Reset {
        step: String,
        /// From the owner.
        #[schemars(with = "Words")]
        advice: Option<String>,
    },
    /// The owner has been sent this message.
    Told {
        id: String,
    },
    /// The worktree's content waits for the owner's yes.
    Offered {
        tree: String,
        #[schemars(with = "Words")]
        shown: String,
    },
    Accepted,
    /// The checkout is changed next.
    Applying {
        /// A digest of its files that are to change.
        before: String,
    },
    Reported {
        #[schemars(with = "FileName")]
        path: String,
    },
}

impl Entry {
    pub fn begun(base: Option<String>) -> Self {
        Self::Begun { base, on_disk: Timestamp::now().as_nanosecond() as i64 }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct End {
    #[schemars(with = "Structure")]
    pub verdict: Verdict,
    /// The result, or why there is none.
    #[schemars(with = "Words")]
    pub text: String,
    /// The calls that it made and that may have changed something.
    #[schemars(with = "Words")]
    pub acts: Vec<String>,
    pub outside: bool,
}

impl End {
    pub fn new(verdict: Verdict, text: impl Into<String>) -> Self {
        Self { verdict, text: text.into(), acts: Vec::new(), outside: false }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Held,
    Failed,
    /// Only the owner can say whether to try again: they refused something, or an act's result is unknown.
    Blocked,
    /// It ended through no fault of its own, and does not count.
    Void,
}

pub struct Try {
    pub number: usize,
    pub step: String,
    pub version: String,
    pub session: Option<String>,
    pub is_effort: bool,
    pub is_launched: bool,
    pub is_halted: bool,
    pub worked: Option<End>,
    pub end: Option<End>,
}

/// A step since it last started afresh.
#[derive(Default)]
pub struct Round {
    pub tries: Vec<usize>,
    /// Another way to do it, and whether that was written after reading outside content.
    pub instead: Option<(String, bool)>,
    pub advice: Option<String>,
    pub is_ticked: bool,
}

pub struct Offer {
    pub tree: String,
    pub shown: String,
    /// Tells it from earlier ones.
    pub serial: usize,
    pub is_accepted: bool,
    /// What the checkout was like when applying it started.
    pub before: Option<String>,
}

#[derive(Default)]
pub struct Course {
    pub begun: Option<Timestamp>,
    pub begun_on_disk: i64,
    pub base: Option<String>,
    pub tries: Vec<Try>,
    pub rounds: HashMap<String, Round>,
    pub told: HashSet<String>,
    pub offer: Option<Offer>,
    pub report: Option<String>,
}

fn log(store: &Store, plan: &str) -> StateLog<Entry> {
    StateLog::new(&store.workspace, &format!("{TOPIC}/{plan}"))
}

pub fn record(store: &Store, plan: &str, entry: Entry) -> Result<()> {
    log(store, plan).append(store.clock.now(), entry)
}

impl Course {
    pub fn of(store: &Store, plan: &str) -> Result<Self> {
        let mut course = Self::default();
        let records = if plan.is_empty() { Vec::new() } else { log(store, plan).since(Timestamp::MIN)? };
        records.into_iter().enumerate().for_each(|(serial, record)| course.add(serial, record));
        Ok(course)
    }

    fn add(&mut self, serial: usize, Record { time, value }: Record<Entry>) {
        match value {
            Entry::Begun { base, on_disk } => (self.begun, self.base, self.begun_on_disk) = (Some(time), base, on_disk),
            Entry::Tried { number, step, version, session, is_effort } if number == self.tries.len() => {
                self.rounds.entry(step.clone()).or_default().tries.push(number);
                self.tries.push(Try {
                    number,
                    step,
                    version,
                    session,
                    is_effort,
                    is_launched: false,
                    is_halted: false,
                    worked: None,
                    end: None,
                });
                (self.offer, self.report) = (None, None);
            }
            // Two homes have each made this try.
            Entry::Tried { .. } => {}
            Entry::Launched { number } => self.follow(number, |it| it.is_launched = true),
            Entry::Worked { number, end } => self.follow(number, |it| it.worked = Some(end)),
            Entry::Halted { number } => self.follow(number, |it| it.is_halted = true),
            Entry::Ended { number, end } => self.follow(number, |it| it.end = it.end.take().or(Some(end))),
            Entry::Ticked { step } => self.rounds.entry(step).or_default().is_ticked = true,
            Entry::Replanned { step, text, outside } => {
                self.rounds.entry(step).or_default().instead = Some((text, outside))
            }
            Entry::Reset { step, advice } => drop(self.rounds.insert(step, Round { advice, ..Round::default() })),
            Entry::Told { id } => drop(self.told.insert(id)),
            Entry::Offered { tree, shown } => {
                self.offer = Some(Offer { tree, shown, serial, is_accepted: false, before: None })
            }
            Entry::Accepted => self.offer.iter_mut().for_each(|it| (it.is_accepted, it.before) = (true, None)),
            Entry::Applying { before } => self.offer.iter_mut().for_each(|it| it.before = Some(before.clone())),
            Entry::Reported { path } => self.report = Some(path),
        }
    }

    fn follow(&mut self, number: usize, note: impl FnOnce(&mut Try)) {
        self.tries.get_mut(number).map(note);
    }

    pub fn under_way(&self) -> impl Iterator<Item = &Try> {
        self.tries.iter().filter(|it| it.end.is_none())
    }
}
