//! A rule as the properties of a reminder's file.

use anyhow::{Context, Result, bail, ensure};
use crab_store::memory::{Note, Property};
use crab_store::text::is_among;
use jiff::civil::{Date, DateTime, date};
use jiff::{Timestamp, tz::TimeZone};

use super::day::period;
use super::phrase::{self, Source, joined};
use super::rule::CLOSE_OF_DAY;
use super::wording::{ending, on_the_clock, spelled, stamped};
use super::words::tidy;
use super::{Repeat, Rule, Skip, read_span, time_of_day, zone_named};

/// Each property, and what else people would call it.
const PROPERTIES: [(&str, &str); 9] = [
    ("at", "when start starts starting begin begins hour datetime remind"),
    (
        "every",
        "repeat repeats repeating interval frequency freq recur recurs recurring recurrence rrule each days weekdays",
    ),
    ("cron", "crontab schedule"),
    ("times", "hours"),
    ("except", "skip exclude excluding excluded exceptions exdate"),
    ("until", "end ends ending enddate till til through stop stops expires expiry expire count occurrences"),
    ("timezone", "tz zone"),
    ("status", "paused disabled enabled"),
    ("to", "channel"),
];
/// The owner's own, though they are a letter away from one of the above.
const ORDINARY: &str = "excerpt entry event";
const READING_DAYS: [Date; 2] = [date(1997, 5, 19), date(1998, 7, 3)];

/// All that says when a rule runs, apart from its zone.
pub(super) fn of(rule: &Rule) -> Vec<(&'static str, String)> {
    let repeat = rule.repeat.as_ref().map(|repeat| match repeat {
        Repeat::Every(span) => ("every", spelled(*span)),
        Repeat::On(days) => ("every", days.to_string()),
        Repeat::Cron(cron) => ("cron", cron.as_str().to_owned()),
    });
    let list = |name, items: Vec<String>| (!items.is_empty()).then(|| (name, items.join(", ")));
    let properties = [
        rule.at.map(|at| ("at", stamped(at))),
        repeat,
        list("times", rule.times.iter().copied().map(on_the_clock).collect()),
        list("except", rule.except.iter().map(Skip::to_string).collect()),
        rule.until.map(|until| ("until", ending(until))),
    ];
    properties.into_iter().flatten().collect()
}

pub(super) fn rule_in(note: &Note, owners: &TimeZone) -> Result<Rule> {
    check_names(note)?;
    let named = note.text("timezone").map(zone_named).transpose()?;
    let read_time = |time: &str| {
        time_of_day::exact(&tidy(time)).with_context(|| format!("`{time}` in `times` is not a time such as 08:00"))
    };
    let times = value(note, "times").unwrap_or_default().replace(" and ", ",");
    let mut times = times.split_terminator(',').map(read_time).collect::<Result<Vec<_>>>()?;
    times.sort();

    let first_time = times.first().copied().map(on_the_clock).filter(|_| note.text("every").is_some());
    let at = value(note, "at").or(first_time);
    let mut rule = runs(note, at.as_deref(), named.as_ref().unwrap_or(owners))?;
    ensure!(rule.at.is_some() || rule.repeat.is_some(), "it has no `at`, `every` or `cron`");
    rule.is_pinned |= named.is_some();
    if let Some(first) = times.first() {
        let counts_hours = rule.repeat.as_ref().is_some_and(Repeat::is_elapsed_time);
        ensure!(note.text("cron").is_none() && !counts_hours, "`times` needs an `every` of a day or more");
        let only_time = note.text("at").and_then(|at| time_of_day::exact(&tidy(at)));
        ensure!(only_time.is_none_or(|time| times.contains(&time)), "`at` is not among its `times`; keep one");
        if !at.is_some_and(|at| at.contains(':')) {
            rule.at = rule.at.map(|at| at.date().to_datetime(*first));
        }
        rule.times = times;
    }
    if let Some(except) = value(note, "except") {
        let days = certain(|today| Skip::read_all(&tidy(&except), today));
        rule.except = days.with_context(|| format!("`except: {except}` is not days such as Sunday or 2027-01-14"))?;
    }
    if let Some(until) = value(note, "until") {
        let exact = until.parse::<DateTime>().ok().filter(|_| until.contains(':'));
        let day = || certain(|today| Some(period(&tidy(&until), today)?.last.to_datetime(CLOSE_OF_DAY)));
        let fault = || format!("`until: {until}` is not one certain day; write it as 2027-01-14");
        rule.until = Some(exact.or_else(day).with_context(fault)?);
        ensure!(rule.until >= rule.at, "its `until` is before its `at`");
    }
    let has_limits = rule.until.is_some() || !rule.except.is_empty();
    ensure!(rule.repeat.is_some() || !has_limits, "`until` and `except` need an `every` or a `cron`");
    Ok(rule)
}

/// A property's text, with the items of a list between commas.
fn value(note: &Note, name: &str) -> Option<String> {
    match note.property(name)? {
        Property::List(items) if items.len() > 1 => Some(items.join(", ")),
        _ => note.text(name).map(String::from),
    }
}

/// A file must mean the same whenever it is read, so its words are read as of two far-apart days, and must agree.
fn certain<T: PartialEq>(read: impl Fn(Date) -> Option<T>) -> Option<T> {
    read(READING_DAYS[0]).filter(|one| read(READING_DAYS[1]).as_ref() == Some(one))
}

/// What `at` says with `every` or `cron`.
fn runs(note: &Note, at: Option<&str>, zone: &TimeZone) -> Result<Rule> {
    // Two readings of "every day at 08:00" start on different days, and agree from then on.
    let later = Timestamp::from_second(20_000 * 86_400)?;
    let read = |phrase: &str| {
        let on = |day: Date| {
            phrase::read(phrase, Source::File, day.to_zoned_datetime(TimeZone::UTC).ok()?.timestamp(), zone).ok()
        };
        let meaning = |rule: Rule| {
            let only = rule.at.filter(|_| rule.repeat.is_none());
            (only, rule.runs_after(later).take(2).collect::<Vec<_>>(), rule.until, rule.except)
        };
        let rule = certain(|day| on(day).map(meaning)).and_then(|_| on(READING_DAYS[0]))?;
        // "Every weekday" at "08:30" has no first day.
        let is_open = matches!(rule.repeat, Some(Repeat::On(_))) && on(READING_DAYS[1])?.at != rule.at;
        Some(if is_open { Rule { at: None, times: rule.times_of_day(), ..rule } } else { rule })
    };
    let (every, cron) = (value(note, "every"), note.text("cron"));
    ensure!(every.is_none() || cron.is_none(), "it has both `every` and `cron`; keep one");
    let fixed = at.and_then(read).filter(|rule| rule.repeat.is_none());
    let repeat = every.as_deref().and_then(read_span).map(Repeat::every).or(cron.map(Repeat::cron)).transpose()?;
    let is_plain = every.is_none() || repeat.is_some();
    match (fixed, &every) {
        (Some(fixed), _) if is_plain => Ok(Rule { repeat, ..fixed }),
        (None, _) if is_plain && at.is_none() => Ok(Rule::new(None, repeat, zone)),
        (_, Some(every)) => read(&joined(Some(every), at)).with_context(|| {
            format!("`every: {every}` does not fix its runs; write it as 2 weeks, with `at` as 2026-12-29T09:00")
        }),
        _ => bail!("`at: {}` is not one certain time; write it as 2026-12-29T09:00", at.unwrap_or_default()),
    }
}

/// Refuses a property that looks meant to say when the reminder runs, and would be passed over in silence.
fn check_names(note: &Note) -> Result<()> {
    let is_own = |name: &str| PROPERTIES.iter().any(|(own, _)| *own == name) || is_among(name, ORDINARY);
    for typed in note.property_names().filter(|name| !is_own(name) && note.text(name).is_some()) {
        let head = typed.split(['_', '-', ' ']).next().unwrap_or(typed);
        let is_meant = |(own, others): &&(&str, &str)| {
            let slips = if own.len() > 6 { 2 } else { 1 };
            let is_near = |name: &str| name.len() > 3 && strsim::damerau_levenshtein(typed, name) <= slips;
            is_among(head, others) || (own.len() > 3 && head == *own) || is_near(own)
        };
        let meant = PROPERTIES.iter().find(is_meant).map(|(own, _)| *own);
        if let Some(meant) = (typed == "time").then_some("at").or(meant) {
            bail!("`{typed}` is not a reminder's property; use `{meant}`");
        }
    }
    Ok(())
}
