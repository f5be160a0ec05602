//! A start or an end as an event writes it, and as it comes out.

use anyhow::{Context, Result};
use jiff::civil::{Date, DateTime, Time};
use jiff::{SignedDuration, Span, Timestamp, tz::TimeZone};

#[derive(Clone, Debug, PartialEq)]
pub enum Clock {
    /// A whole day, wherever the owner is.
    Day,
    /// The same time on the wall, wherever the owner is.
    Floating,
    Zone(TimeZone),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Moment {
    pub wall: DateTime,
    pub clock: Clock,
}

/// Days keep the time on the wall across a clock change, and hours keep their length.
#[derive(Clone, Copy, Debug, Default)]
pub struct Length {
    wall: SignedDuration,
    exact: SignedDuration,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Times {
    /// The first day, and the day after the last.
    Days(Date, Date),
    Between(Timestamp, Timestamp),
}

pub fn instant(wall: DateTime, zone: &TimeZone) -> Timestamp {
    zone.to_timestamp(wall).unwrap_or(if wall.year() > 0 { Timestamp::MAX } else { Timestamp::MIN })
}

impl Times {
    pub fn span(self, zone: &TimeZone) -> (Timestamp, Timestamp) {
        match self {
            Self::Days(first, end) => (instant(first.into(), zone), instant(end.into(), zone)),
            Self::Between(start, end) => (start, end),
        }
    }

    /// One with no length counts at its start.
    pub fn overlap(self, from: Timestamp, to: Timestamp, zone: &TimeZone) -> bool {
        let (start, end) = self.span(zone);
        start < to && (end > from || start >= from)
    }
}

impl Moment {
    /// `clock` is that of a time which is not in UTC.
    pub fn read(written: &str, clock: Clock) -> Result<Self> {
        let written = written.trim().to_ascii_uppercase().replace(['-', ':'], "");
        let read = || {
            let (day, time) = written.trim_end_matches('Z').split_at_checked(8)?;
            let day = Date::strptime("%Y%m%d", day).ok()?;
            let Some(time) = time.strip_prefix('T').filter(|time| [4, 6].contains(&time.len())) else {
                return time.is_empty().then(|| Self { wall: day.into(), clock: Clock::Day });
            };
            let wall = day.to_datetime(Time::strptime("%H%M%S", format!("{time:0<6}")).ok()?);
            Some(Self { wall, clock: if written.ends_with('Z') { Clock::Zone(TimeZone::UTC) } else { clock } })
        };
        read().context("it has a date or time that does not exist")
    }

    pub fn at(&self, wall: DateTime) -> Self {
        Self { wall, clock: self.clock.clone() }
    }

    pub fn zone<'a>(&'a self, owners: &'a TimeZone) -> &'a TimeZone {
        if let Clock::Zone(zone) = &self.clock { zone } else { owners }
    }

    /// What this moment's wall clock shows at `other`. A time that a clock change skips comes out as it is shown.
    pub fn wall_at(&self, other: &Self) -> DateTime {
        match (&self.clock, &other.clock) {
            // Midnight where the event was made may be written in UTC.
            (Clock::Day, Clock::Zone(zone)) if *zone == TimeZone::UTC => {
                other.wall.saturating_add(SignedDuration::from_hours(11)).date().into()
            }
            (Clock::Day, _) => other.wall.date().into(),
            (Clock::Floating, _) => other.wall,
            (Clock::Zone(zone), _) => zone.to_datetime(instant(other.wall, other.zone(zone))),
        }
    }

    pub fn until(&self, end: &Self) -> Length {
        match (&self.clock, &end.clock) {
            (Clock::Zone(zone), Clock::Zone(its)) => {
                Length { exact: instant(end.wall, its).duration_since(instant(self.wall, zone)), ..Length::default() }
            }
            _ => Length { wall: end.wall.duration_since(self.wall), ..Length::default() },
        }
    }

    /// An end before the start is taken for the two being swapped.
    pub fn lasting(&self, length: Length, owners: &TimeZone) -> Times {
        let end = self.wall.saturating_add(length.wall);
        if self.clock == Clock::Day {
            let end = end.saturating_add(length.exact);
            let (first, end) = (self.wall.min(end).date(), self.wall.max(end));
            let last = end.saturating_sub(SignedDuration::from_secs(1)).date().max(first);
            return Times::Days(first, last.tomorrow().unwrap_or(last));
        }
        let start = instant(self.wall, self.zone(owners));
        let end = instant(end, self.zone(owners)).checked_add(length.exact).unwrap_or(Timestamp::MAX);
        Times::Between(start.min(end), start.max(end))
    }
}

impl Length {
    pub fn read(written: &str) -> Result<Self> {
        let read = || {
            let span: Span = written.parse().ok()?;
            let days = i64::from(span.get_weeks()) * 7 + i64::from(span.get_days());
            let exact = SignedDuration::try_from(span.weeks(0).days(0)).ok()?;
            Some(Self { wall: SignedDuration::from_hours(days * 24), exact })
        };
        read().context("its duration cannot be read")
    }

    pub fn roughly(self) -> SignedDuration {
        (self.wall + self.exact).abs()
    }
}
