//! How a reminder repeats, and the days that it leaves out.

use anyhow::{Result, anyhow, ensure};
use crab_store::text::is_among;
use croner::parser::{CronParser, FixedTimeRule, Seconds, Year};
use jiff::civil::{Date, Weekday};
use jiff::{Span, ToSpan};

use super::day::{on_or_after, period};
use super::read_span;
use super::words::{meaningful, ordinal, weekday, weekdays};

#[derive(Clone, Debug)]
pub enum Repeat {
    /// Days and longer keep the local time through a change of the clocks. Hours and minutes keep their length.
    Every(Span),
    On(Days),
    Cron(Box<croner::Cron>),
}

/// Days that the calendar picks, with no first one to count from.
#[derive(Clone, Debug)]
pub enum Days {
    Weekdays(Vec<Weekday>),
    /// In each month. The last is -1.
    Nth(i8, Weekday),
    LastOfMonth,
}

impl Days {
    pub(super) fn hold(&self, day: Date) -> bool {
        match self {
            Self::Weekdays(weekdays) => weekdays.contains(&day.weekday()),
            Self::Nth(nth, weekday) => day.nth_weekday_of_month(*nth, *weekday).is_ok_and(|found| found == day),
            Self::LastOfMonth => day == day.last_of_month(),
        }
    }
}

pub(super) fn has_days(span: Span) -> bool {
    span.get_years() != 0 || span.get_months() != 0 || span.get_weeks() != 0 || span.get_days() != 0
}

pub(super) fn longest_seconds(span: Span) -> i64 {
    let days = i64::from(span.get_years()) * 366 + i64::from(span.get_months()) * 31 + i64::from(span.get_weeks()) * 7;
    let hours = (days + i64::from(span.get_days())) * 24 + i64::from(span.get_hours());
    (hours * 60 + span.get_minutes()) * 60 + span.get_seconds()
}

impl Repeat {
    pub fn every(span: Span) -> Result<Self> {
        ensure!(longest_seconds(span) >= 60, "The shortest interval is one minute.");
        Ok(Self::Every(span))
    }

    pub fn cron(fields: &str) -> Result<Self> {
        let parser = CronParser::builder().seconds(Seconds::Disallowed).year(Year::Disallowed);
        let cron = parser.fixed_time_rule(FixedTimeRule::NoWildcard).build().parse(fields);
        Ok(Self::Cron(Box::new(cron.map_err(|cause| anyhow!("`{fields}` is not five fields of cron: {cause}"))?)))
    }

    /// Whether it counts hours or minutes, whatever the clock on the wall shows.
    pub(super) fn is_elapsed_time(&self) -> bool {
        match self {
            Self::Every(span) => !has_days(*span),
            Self::On(_) => false,
            Self::Cron(cron) => cron.as_str().split_whitespace().nth(1).is_some_and(|hours| hours.starts_with('*')),
        }
    }

    /// What follows "every", and the day of its first run, which is not before `earliest`.
    pub(super) fn read(how: &str, earliest: Date) -> Option<(Self, Date)> {
        let mut words = meaningful(how);
        words.retain(|word| !is_among(word, "every each"));
        let on = |days: Days| on_or_after(earliest, |day| days.hold(*day)).map(|first| (Self::On(days), first));
        let weekly = |span: Span, wanted: Weekday| {
            on_or_after(earliest, |day| day.weekday() == wanted).map(|first| (Self::Every(span), first))
        };
        let of_each_week = match words.as_slice() {
            ["week" | "weekly" | "day" | "daily", rest @ ..] | [rest @ .., "week" | "weekly"] | rest => rest.join(" "),
        };
        match weekdays(&of_each_week).as_deref() {
            Some([only]) => return weekly(1.week(), *only),
            Some(several) => return on(Days::Weekdays(several.into())),
            None => {}
        }
        let named: Vec<Weekday> = words.iter().filter_map(|word| weekday(word)).collect();
        words.retain(|word| weekday(word).is_none());
        match (words.as_slice(), named.as_slice()) {
            (
                ["last", "day", "month"] | ["month" | "monthly", "last", "day"] | ["month", "end"] | ["end", "month"],
                [],
            )
            | (["month" | "monthly", "31st"] | ["31st", "month"], []) => on(Days::LastOfMonth),
            (["last", "month"] | ["month" | "monthly", "last"], [only]) => on(Days::Nth(-1, *only)),
            ([nth, "month"] | ["month" | "monthly", nth], [only]) => on(Days::Nth(ordinal(nth)?, *only)),
            ([months @ .., day] | [day, months @ ..], [])
                if let Some(number) = ordinal(day)
                    && let Some(span) = read_span(&months.join(" ").replace("day month", "month"))
                    && span.get_months() > 0 =>
            {
                Some((Self::Every(span), on_or_after(earliest, |day| day.day() == number)?))
            }
            (["other"], [only]) => weekly(2.weeks(), *only),
            (words, [only]) => weekly(read_span(&words.join(" ")).filter(|span| span.get_weeks() > 0)?, *only),
            (["year" | "yearly" | "annually", day @ ..], []) if !day.is_empty() => {
                let day = period(&day.join(" "), earliest).filter(|it| it.first == it.last)?;
                Some((Self::Every(1.year()), day.first))
            }
            (words, []) => Some((Self::Every(read_span(&words.join(" "))?), earliest)),
            _ => None,
        }
    }
}

/// A day on which a series does not run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Skip {
    Weekday(Weekday),
    Date(Date),
}

impl Skip {
    /// "sunday", "weekends and 25 december".
    pub(super) fn read_all(words: &str, today: Date) -> Option<Vec<Self>> {
        let items = words.replace(" and ", ",").replace(" or ", ",");
        let read = |item: &str| match weekdays(item) {
            Some(days) => Some(days.into_iter().map(Self::Weekday).collect()),
            None => period(item, today).filter(|it| it.first == it.last).map(|it| vec![Self::Date(it.first)]),
        };
        let items = items.split(',').map(str::trim).filter(|item| !item.is_empty());
        Some(items.map(read).collect::<Option<Vec<Vec<Self>>>>()?.concat()).filter(|all| !all.is_empty())
    }

    pub(super) fn holds(self, day: Date) -> bool {
        self == Self::Date(day) || self == Self::Weekday(day.weekday())
    }
}
