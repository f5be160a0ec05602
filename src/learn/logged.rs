//! What a session's log says of its learning so far.

use std::time::Duration;

use crab_store::config::Config;
use crab_store::session::{Event, Log, Step};
use jiff::Timestamp;
use serde::de::DeserializeOwned;

/// The wait after each failure. After the last, only `crab learn` tries again.
const RETRY_AFTER: [Duration; 6] = [
    Duration::ZERO,
    Duration::from_mins(2),
    Duration::from_mins(15),
    Duration::from_hours(1),
    Duration::from_hours(6),
    Duration::from_hours(24),
];

/// When learning this session may next be tried unasked.
pub fn next_try(log: &Log) -> Option<Timestamp> {
    let failures = log.learning_failures();
    match failures.last() {
        Some((time, _)) => RETRY_AFTER.get(failures.len() - 1).map(|wait| *time + *wait),
        None => Some(Timestamp::MIN),
    }
}

/// Whether a step has anything to ask of a model.
pub(super) fn asks_model(config: &Config, log: &Log, step: Step) -> bool {
    match step {
        Step::Journal => true,
        Step::Distill => config.memory.distill,
        // A correction takes a second message.
        Step::Reflect => config.memory.distill && log.speech().filter(|said| said.is_owners()).count() > 1,
        Step::Archive => false,
    }
}

/// The name under which `undo` knows this learning, and a time before any of its changes.
pub(super) fn run_of(log: &Log) -> (String, Timestamp) {
    let again = log.events().filter(|event| matches!(event, Event::Relearn)).count();
    let run = if again == 0 { log.id().into() } else { format!("{}+{again}", log.id()) };
    let first_result = log.entries().iter().find(|entry| matches!(entry.event, Event::Learned { .. }));
    // A day's margin, in case the clock was set back meanwhile.
    (run, first_result.map_or(log.header.time, |entry| entry.time) - Duration::from_hours(24))
}

/// How many lines of the transcript a step has results for.
pub(super) fn progress(log: &Log, wanted: Step) -> usize {
    let through = log.this_learning().iter().rev().find_map(|entry| match entry.event {
        Event::Learned { step, through, .. } if step == wanted => Some(through),
        _ => None,
    });
    through.unwrap_or_default()
}

pub(super) fn results<T: DeserializeOwned>(log: &Log, wanted: Step) -> Vec<T> {
    let results = log.this_learning().iter().filter_map(|entry| match &entry.event {
        Event::Learned { step, result, .. } if *step == wanted => T::deserialize(result).ok(),
        _ => None,
    });
    results.collect()
}
