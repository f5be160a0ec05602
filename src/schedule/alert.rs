//! A reminder that has no time of its own, and comes before events on the owner's calendars.

use anyhow::{Context, Result, ensure};
use crab_store::clock::Clock;
use crab_store::memory::{Note, Property};
use crab_store::workspace::Workspace;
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

    fn before(&self) -> String {
        let units = [(1440, "day"), (60, "hour"), (1, "minute")];
        let minutes = self.ahead.as_mins() as usize;
        let (length, unit) = units.into_iter().find(|(length, _)| minutes.is_multiple_of(*length)).unwrap_or(units[2]);
        crab_store::text::count(minutes / length, unit)
    }

    /// Returns the receipt. Saving it again adds nothing.
    pub fn save(&self, workspace: &Workspace, clock: &Clock, to: Option<&str>, has_gateway: bool) -> Result<String> {
        let values = [("before", Some(self.before())), ("event", self.event.clone()), ("to", to.map(String::from))];
        let values = values.into_iter().filter_map(|(name, value)| Some((name, Property::Text(value?))));
        if super::read_all(workspace, &clock.zone()).0.iter().all(|known| known.alert.as_ref() != Some(self)) {
            super::wish::create(workspace, clock, None, &self.to_string(), values.collect())?;
        }
        let warning = if has_gateway { "" } else { super::wish::NO_GATEWAY };
        Ok(format!("I will tell you {self}. /reminders lists this, and cancels it.{warning}"))
    }
}

impl std::fmt::Display for Alert {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{} before {}", self.before(), self.event.as_deref().unwrap_or("each meeting"))
    }
}
