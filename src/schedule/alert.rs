//! A reminder that has no time of its own, and comes before events on the owner's calendars.

use anyhow::{Context, Result, ensure};
use crab_store::memory::Note;
use jiff::{SignedDuration, SpanRelativeTo};

use super::read_span;
use super::words::tidy;

const LONGEST: SignedDuration = SignedDuration::from_hours(31 * 24);

#[derive(Clone, Debug, PartialEq)]
pub struct Alert {
    pub ahead: SignedDuration,
    /// Words for the events that it is for. Without them, it is for each that has a time of day.
    pub event: Option<String>,
}

impl Alert {
    pub fn new(before: &str, event: Option<&str>) -> Result<Self> {
        let ahead =
            read_span(&tidy(before)).and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()).ok());
        let ahead = ahead.with_context(|| format!("`{before}` is not a length of time such as 10 minutes"))?;
        ensure!(
            (SignedDuration::from_mins(1)..=LONGEST).contains(&ahead),
            "an alert comes between a minute and 31 days before"
        );
        Ok(Self { ahead, event: event.map(crab_store::text::one_line) })
    }

    /// Nothing for a reminder that has a time, in which `before` is a property of the owner's own.
    pub(super) fn of(note: &Note) -> Result<Option<Self>> {
        let before = note.text("before").filter(|_| ["at", "every", "cron"].iter().all(|it| note.text(it).is_none()));
        before.map(|before| Self::new(before, note.text("event"))).transpose()
    }

    pub(super) fn before(&self) -> String {
        let units = [(1440, "day"), (60, "hour"), (1, "minute")];
        let minutes = self.ahead.as_mins() as usize;
        let (length, unit) = units.into_iter().find(|(length, _)| minutes.is_multiple_of(*length)).unwrap_or(units[2]);
        crab_store::text::count(minutes / length, unit)
    }
}

impl std::fmt::Display for Alert {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{} before {}", self.before(), self.event.as_deref().unwrap_or("each meeting"))
    }
}
