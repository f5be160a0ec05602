//! When a series ends: "14 January", "for 10 days", "5 times".

use anyhow::{Context, Result, ensure};
use jiff::civil::DateTime;
use jiff::{Span, Timestamp, ToSpan};

use super::day::{is_bare_weekday, period};
use super::repeat::{has_days, longest_seconds};
use super::rule::CLOSE_OF_DAY;
use super::words::{Unclear, number};
use super::{Repeat, Rule, deadline, read_span, time_of_day};

const MOST_RUNS: u16 = 1000;

/// The latest time at which a series may run. `words` are tidied.
pub(super) fn of(rule: &Rule, words: &str, now: Timestamp) -> Result<DateTime> {
    let prepositions = ["until ", "till ", "through ", "for ", "after ", "the next "];
    let words = prepositions.iter().fold(words, |words, it| words.strip_prefix(it).unwrap_or(words));
    let unclear = || Unclear(format!("When should it end? I don't understand “{words}”."));
    let today = rule.local(now).date();
    // A series that began on an earlier day is counted from there.
    let began = rule.start().filter(|start| rule.local(*start).date() < today);
    let before = began.map_or(now, |start| start - 1.second());
    let first = rule.after(before).context("That leaves no day to come. When should I remind you?")?;
    let first_day = rule.local(first).date();

    let until = if let Some(count) = words.strip_suffix(" times").or(words.strip_suffix(" time")) {
        let count = number(count).filter(|count| (1..=MOST_RUNS).contains(count)).ok_or_else(unclear)?;
        closing(rule, rule.runs_after(before).nth(usize::from(count) - 1).ok_or_else(unclear)?)
    } else if let Some(span) = read_span(words).filter(|_| !words.starts_with("the ")) {
        after_span(rule, first, span).ok_or_else(unclear)?
    } else if let Some(exact) = words.parse().ok().filter(|_| words.contains(':')) {
        exact
    } else {
        let (time, day) = time_of_day::ending(words).ok_or_else(unclear)?;
        let from = if is_bare_weekday(&day) { first_day.max(today) } else { today };
        // "Until March" may end as March begins.
        let is_open = period(&day, from).is_some_and(|days| days.first > from && days.first != days.last);
        ensure!(!is_open, "On which day should it end?");
        let day = if day.is_empty() { first_day } else { deadline(&day, from)? };
        day.to_datetime(time.unwrap_or(CLOSE_OF_DAY))
    };
    ensure!(until >= rule.local(first), "It would end before its first run, on {first_day}. When should it end?");
    Ok(until)
}

/// Nothing for a span that is too short to be the length of this series.
fn after_span(rule: &Rule, first: Timestamp, span: Span) -> Option<DateTime> {
    let repeat = rule.repeat.as_ref()?;
    if matches!(repeat, Repeat::Every(step) if longest_seconds(*step) > longest_seconds(span)) {
        None
    } else if repeat.is_elapsed_time() {
        let end = first.to_zoned_datetime(rule.zone.clone()).checked_add(span).ok()?.timestamp();
        let runs: Vec<_> = rule.runs_after(first).take_while(|run| *run < end).take(MOST_RUNS.into()).collect();
        let is_all = runs.len() < MOST_RUNS.into();
        Some(if is_all { closing(rule, *runs.last().unwrap_or(&first)) } else { rule.local(end - 1.second()) })
    } else {
        let day_after = rule.local(first).date().checked_add(span).ok().filter(|_| has_days(span))?;
        Some(day_after.yesterday().ok()?.to_datetime(CLOSE_OF_DAY))
    }
}

/// The day of the last run, with its time only if another would follow on that day.
fn closing(rule: &Rule, last: Timestamp) -> DateTime {
    let local = rule.local(last);
    let has_more = rule.after(last).is_some_and(|next| rule.local(next).date() == local.date());
    if has_more { local } else { local.date().to_datetime(CLOSE_OF_DAY) }
}
