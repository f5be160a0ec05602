//! What is due when: reminders, due tasks, birthdays and the heartbeat. Nothing here calls a model or sends.

mod agenda;
mod ledger;
mod listing;
mod phrase;
mod reminder;
mod rule;
mod time_of_day;
mod wish;

use anyhow::{Context, Result};
use jiff::{Timestamp, tz::TimeZone};

pub use agenda::{Nudge, agenda, has_heartbeat_work, nudges};
pub use ledger::{Due, Entry, Ledger};
pub use listing::{Listing, listing};
pub use phrase::{read_span, read_time, split_request};
pub use reminder::{FOLDER, Reminder, Unreadable, cancel, read_all};
pub use rule::{Repeat, Rule};
pub use wish::Wish;

use crate::clock::Clock;

pub fn zone_named(name: &str) -> Result<TimeZone> {
    TimeZone::get(name.trim()).ok().with_context(|| format!("`{name}` is not a time zone such as Europe/Lisbon"))
}

/// A time as the owner's own clock shows it.
pub fn shown(clock: &Clock, time: Timestamp) -> String {
    clock.local(time).strftime("%A %Y-%m-%d %H:%M").to_string()
}
