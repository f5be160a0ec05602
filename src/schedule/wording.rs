//! A rule in words, for the owner and for its file.

use std::fmt::{self, Display, Formatter};

use crab_store::clock::Clock;
use jiff::civil::{DateTime, Time, Weekday, date};
use jiff::fmt::friendly::{Designator, Spacing, SpanPrinter};
use jiff::{Span, Timestamp, ToSpan, tz::TimeZone};
use regex::Regex;

use super::rule::CLOSE_OF_DAY;
use super::words::{listed, week, weekday_name};
use super::{Days, Repeat, Rule, Skip};

/// More runs in a day than this are not listed one by one.
const MOST_TIMES: usize = 8;
/// What is still too close to cron in the library's descriptions.
const CRON_REWORDINGS: [(&str, &str); 6] = [
    ("^At minute ([0-9]+),? (?:of|past) (every (?:[0-9]+ )?hours?)", "$2 at minute $1"),
    (",? (?:of|past) hour ([0-9]+)-([0-9]+)", " from $1:00 to $2:59"),
    ("on day ((?:[0-9]|, |and | and )*[0-9])", "on day $1 of the month"),
    ("^(?:At e|E)very", "every"),
    ("^At ", "at "),
    ("[.]$", ""),
];

/// As it follows "every".
impl Display for Days {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Weekdays(days) if days.len() == 7 => out.write_str("day"),
            Self::Weekdays(days) if days.iter().copied().eq(week().take(5)) => out.write_str("weekday"),
            Self::Weekdays(days) => out.write_str(&listed(days.iter().map(|day| weekday_name(*day)))),
            Self::Nth(nth, day) => {
                let nth = ["last", "first", "second", "third", "fourth", "5th"][(*nth).clamp(0, 5) as usize];
                write!(out, "month on the {nth} {}", weekday_name(*day))
            }
            Self::LastOfMonth => out.write_str("month on the last day"),
        }
    }
}

impl Display for Skip {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Weekday(day) => out.write_str(weekday_name(*day)),
            Self::Date(day) => day.fmt(out),
        }
    }
}

/// How a rule repeats and when it ends. Its zone is named unless that is `owners`.
pub fn repetition(rule: &Rule, owners: &TimeZone) -> Option<String> {
    let (days, times) = match &rule.repeat {
        None if rule.times.len() < 2 => return None,
        None => ("that day".into(), rule.times.clone()),
        Some(Repeat::Every(span)) => {
            let spelled = spelled(*span);
            let interval = spelled.strip_prefix("1 ").filter(|unit| !unit.contains(' ')).unwrap_or(&spelled);
            (format!("every {interval}"), if interval == "day" { rule.times_of_day() } else { rule.times.clone() })
        }
        Some(Repeat::On(days)) => (format!("every {days}"), rule.times_of_day()),
        Some(Repeat::Cron(cron)) => cron_in_words(cron),
    };
    let is_elsewhere = rule.zone.iana_name() != owners.iana_name();
    let is_by_the_wall = !rule.repeat.as_ref().is_some_and(Repeat::is_elapsed_time);
    let clauses = [
        (!rule.except.is_empty()).then(|| format!(" except {}", listed(&rule.except))),
        (!times.is_empty()).then(|| format!(" at {}", listed(times.into_iter().map(on_the_clock)))),
        rule.zone.iana_name().filter(|_| is_elsewhere && is_by_the_wall).map(|name| format!(" ({name} time)")),
        rule.until.map(|until| format!(", until {}", ending(until).replace('T', " "))),
    ];
    Some(days + &clauses.into_iter().flatten().collect::<String>())
}

/// A time as the owner's own clock shows it.
pub fn shown(clock: &Clock, time: Timestamp) -> String {
    clock.local(time).strftime("%A %Y-%m-%d %H:%M").to_string()
}

/// The days, and the times apart if they are few and the same on each.
fn cron_in_words(cron: &croner::Cron) -> (String, Vec<Time>) {
    let plain = || {
        let [_, _, "*" | "?", "*", weekdays] = cron.as_str().split_whitespace().collect::<Vec<_>>()[..] else {
            return None;
        };
        let rule = Rule::new(None, Some(Repeat::Cron(Box::new(cron.clone()))), &TimeZone::UTC);
        let eve = rule.instant(date(2001, 1, 7).to_datetime(CLOSE_OF_DAY))?;
        let runs = rule.runs_after(eve).take_while(|run| *run <= eve + 168.hours()).take(7 * MOST_TIMES + 1);
        let runs: Vec<DateTime> = runs.map(|run| rule.local(run)).collect();
        let times: Vec<Time> = runs.chunk_by(|a, b| a.date() == b.date()).next()?.iter().map(|it| it.time()).collect();
        let days: Vec<Weekday> = week().filter(|day| runs.iter().any(|run| run.weekday() == *day)).collect();
        let is_weekly = !weekdays.contains(['#', 'L', 'l']);
        (is_weekly && times.len() <= MOST_TIMES).then(|| (format!("every {}", Days::Weekdays(days)), times))
    };
    plain().unwrap_or_else(|| {
        let reword = |words: String, (from, to): &(&str, &str)| {
            Regex::new(from).expect("a valid pattern").replace(&words, *to).into_owned()
        };
        (CRON_REWORDINGS.iter().fold(cron.describe(), reword), Vec::new())
    })
}

pub(super) fn on_the_clock(time: Time) -> String {
    time.strftime(if time.second() == 0 { "%H:%M" } else { "%H:%M:%S" }).to_string()
}

pub(super) fn stamped(time: DateTime) -> String {
    format!("{}T{}", time.date(), on_the_clock(time.time()))
}

pub(super) fn ending(until: DateTime) -> String {
    if until.time() == CLOSE_OF_DAY { until.date().to_string() } else { stamped(until) }
}

pub(super) fn spelled(span: Span) -> String {
    SpanPrinter::new()
        .designator(Designator::Verbose)
        .spacing(Spacing::BetweenUnitsAndDesignators)
        .span_to_string(&span)
}
