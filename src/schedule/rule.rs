//! When a reminder runs.

use std::time::Duration;

use jiff::civil::{Date, DateTime, Time, time};
use jiff::{Span, Timestamp, ToSpan, tz::TimeZone};

use super::repeat::{has_days, longest_seconds};
use super::{Repeat, Skip};

/// The time of an `until` that names only a day.
pub(super) const CLOSE_OF_DAY: Time = time(23, 59, 59, 0);
/// A series that leaves out this many of its days in a row never runs.
const MOST_SKIPPED: usize = 400;

#[derive(Clone, Debug)]
pub struct Rule {
    /// The one run, or the earliest of several.
    pub at: Option<DateTime>,
    pub repeat: Option<Repeat>,
    /// The runs of each day, in order. If there are none, the time of `at` is the one.
    pub times: Vec<Time>,
    pub except: Vec<Skip>,
    /// No run is later.
    pub until: Option<DateTime>,
    pub zone: TimeZone,
    /// It keeps its zone when the owner moves.
    pub is_pinned: bool,
}

impl Rule {
    /// One that runs by the owner's clock, wherever that is.
    pub fn new(at: Option<DateTime>, repeat: Option<Repeat>, zone: &TimeZone) -> Self {
        Self { at, repeat, times: Vec::new(), except: Vec::new(), until: None, zone: zone.clone(), is_pinned: false }
    }

    /// One run at this instant, to the second.
    pub fn once(time: Timestamp, zone: &TimeZone) -> Self {
        let time = Timestamp::from_second(time.as_second()).unwrap_or(time);
        let within = |zone: &TimeZone| Self {
            is_pinned: true,
            ..Self::new(Some(time.to_zoned_datetime(zone.clone()).datetime()), None, zone)
        };
        // A local time cannot name the second pass of a repeated hour.
        Some(within(zone)).filter(|rule| rule.start() == Some(time)).unwrap_or_else(|| within(&TimeZone::UTC))
    }

    /// A skipped local time comes that much later, and a repeated one the first time round.
    pub(super) fn instant(&self, local: DateTime) -> Option<Timestamp> {
        Some(local.to_zoned_datetime(self.zone.clone()).ok()?.timestamp())
    }

    pub(super) fn local(&self, time: Timestamp) -> DateTime {
        time.to_zoned_datetime(self.zone.clone()).datetime()
    }

    pub fn start(&self) -> Option<Timestamp> {
        self.instant(self.at?)
    }

    /// The runs later than `time`.
    pub fn runs_after(&self, time: Timestamp) -> impl Iterator<Item = Timestamp> {
        std::iter::successors(self.after(time), |run| self.after(*run))
    }

    /// The first run later than `time`.
    pub fn after(&self, mut time: Timestamp) -> Option<Timestamp> {
        let end = self.until.and_then(|until| self.instant(until));
        for _ in 0..MOST_SKIPPED {
            let run = self.any_after(time).filter(|run| end.is_none_or(|end| *run <= end))?;
            let day = self.local(run).date();
            if !self.except.iter().any(|skip| skip.holds(day)) {
                return Some(run);
            }
            time = run.max(self.instant(day.to_datetime(CLOSE_OF_DAY))?);
        }
        None
    }

    /// The same, with no day left out and no end.
    fn any_after(&self, time: Timestamp) -> Option<Timestamp> {
        match &self.repeat {
            None => self.first_on(self.at.map(|at| at.date()).into_iter(), time),
            Some(Repeat::On(days)) => {
                let eve = self.local(time.max(self.start().unwrap_or(time))).date().yesterday().ok()?;
                self.first_on(eve.series(1.day()).take(366).filter(|day| days.hold(*day)), time)
            }
            Some(Repeat::Cron(cron)) => {
                let from = self.start().map_or(time, |start| time.max(start - Duration::from_secs(1)));
                let from = Timestamp::from_second(from.as_second()).ok()?.to_zoned_datetime(self.zone.clone());
                Some(cron.find_next_occurrence(&from, false).ok()?.timestamp())
            }
            Some(Repeat::Every(span)) => self.counted_after(*span, time),
        }
    }

    /// Each run is counted from the first, so the 31st is the 31st again after February.
    fn counted_after(&self, span: Span, time: Timestamp) -> Option<Timestamp> {
        let (first, local) = (self.start().unwrap_or(time), self.at.unwrap_or_else(|| self.local(time)));
        let surely_past = (time.as_second() - first.as_second()) / longest_seconds(span) - 1;
        let steps = (surely_past.max(0)..).map_while(|count| span.checked_mul(count).ok());
        if !self.times.is_empty() {
            return self.first_on(steps.map_while(|since| local.date().checked_add(since).ok()), time);
        }
        let run = |since: Span| match has_days(span) {
            true => self.instant(local.checked_add(since).ok()?),
            false => first.checked_add(since).ok(),
        };
        steps.map_while(run).find(|run| *run > time)
    }

    fn first_on(&self, mut days: impl Iterator<Item = Date>, time: Timestamp) -> Option<Timestamp> {
        let times = self.times_of_day();
        days.find_map(|day| {
            let runs = times.iter().map(|of_day| day.to_datetime(*of_day)).filter(|run| Some(*run) >= self.at);
            runs.filter_map(|run| self.instant(run)).filter(|run| *run > time).min()
        })
    }

    pub(super) fn times_of_day(&self) -> Vec<Time> {
        if self.times.is_empty() { self.at.iter().map(|at| at.time()).collect() } else { self.times.clone() }
    }
}
