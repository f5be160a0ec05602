//! The day, or the run of days, that some words name.

use anyhow::{Result, ensure};
use crab_store::dates::{self, Lean};
use crab_store::text::is_among;
use jiff::{Span, ToSpan, civil::Date};

use super::read_span;
use super::words::{Unclear, meaningful, ordinal, tidy, weekday, weekday_name};

/// Both days are included.
#[derive(Clone, Copy)]
pub(super) struct Period {
    pub first: Date,
    pub last: Date,
}

impl From<Date> for Period {
    fn from(day: Date) -> Self {
        Self { first: day, last: day }
    }
}

/// The day by which something is due. A period gives its last day.
pub fn deadline(words: &str, today: Date) -> Result<Date> {
    match tidy(words).strip_prefix("before ") {
        Some(words) => Ok(ahead(words, today)?.first.yesterday()?.max(today)),
        None => Ok(ahead(words, today)?.last),
    }
}

/// The day from which something holds. A period gives its first day, and today's weekday is a week away.
pub fn first_day(words: &str, today: Date) -> Result<Date> {
    let first = ahead(words, today)?.first;
    let is_weekday = is_bare_weekday(without_preposition(&tidy(words))) && !tidy(words).contains("this");
    Ok(if first == today && is_weekday { first.checked_add(1.week())? } else { first })
}

/// The first and the last day of a listing, which may lie in the past. It starts today unless `from` says otherwise.
pub fn days_between(from: Option<&str>, to: Option<&str>, today: Date) -> Result<(Date, Date)> {
    let named = |words: &str, today: Date| {
        let tidied = tidy(words);
        let found =
            words.trim().parse::<Date>().ok().map(Period::from).or_else(|| period(without_preposition(&tidied), today));
        let found = found.ok_or_else(|| which_day(words))?;
        if found.first == found.last { check_weekday(&tidied, found).map(|()| found) } else { Ok(found) }
    };
    let start = from.map_or(Ok(today.into()), |words| named(words, today))?;
    let end =
        to.map(|words| named(words, if is_bare_weekday(&tidy(words)) { start.first } else { today })).transpose()?;
    let (first, last) = (start.first, end.unwrap_or(start).last);
    ensure!(first <= last, "{last} is before {first}");
    Ok((first, last))
}

/// The same for words such as "Monday" or "March" that look back.
pub fn day_gone(words: &str, today: Date) -> Result<(Date, Date)> {
    let found = dates::find(&format!("on {words}"), today, Lean::Past).pop().map(|it| (it.first, it.last));
    found.map_or_else(|| days_between(Some(words), None, today), Ok)
}

/// The day of an event. A bare weekday is the first after `week_before`, or else after today.
pub fn one_day(words: &str, today: Date, week_before: Option<Date>) -> Result<Date> {
    if is_bare_weekday(without_preposition(&tidy(words))) {
        return first_day(words, week_before.filter(|_| !tidy(words).contains("this")).unwrap_or(today));
    }
    let (first, last) = days_between(Some(words), None, today)?;
    ensure!(first == last, which_day(words));
    Ok(first)
}

fn ahead(words: &str, today: Date) -> Result<Period> {
    let tidied = tidy(words);
    let found = period(without_preposition(&tidied), today).ok_or_else(|| which_day(words))?;
    check_weekday(&tidied, found)?;
    ensure!(found.last >= today, "{} has passed. Which day do you mean?", found.last);
    Ok(found)
}

fn without_preposition(words: &str) -> &str {
    let prepositions = ["due ", "by ", "until ", "till ", "through ", "starting ", "from ", "for "];
    prepositions.iter().fold(words, |words, preposition| words.strip_prefix(preposition).unwrap_or(words))
}

pub(super) fn which_day(words: &str) -> Unclear {
    Unclear(format!("Which day do you mean by “{}”?", words.trim()))
}

pub(super) fn is_bare_weekday(words: &str) -> bool {
    matches!(meaningful(words)[..], [only] if weekday(only).is_some())
}

/// "Friday 14 January" must be a Friday.
pub(super) fn check_weekday(words: &str, found: Period) -> Result<()> {
    let (day, named) = (found.first, words.split(' ').find_map(weekday));
    if let Some(named) = named.filter(|named| *named != day.weekday() && offset(words).is_none()) {
        let (is, named) = (weekday_name(day.weekday()), weekday_name(named));
        anyhow::bail!("{day} is a {is}, not a {named}. Which day do you mean?");
    }
    Ok(())
}

/// "In 20 minutes", "2 weeks from now".
pub(super) fn from_now(words: &str) -> Option<Span> {
    let span = words.strip_prefix("in ").or(words.strip_prefix("within ")).or(words.strip_suffix(" from now"))?;
    // "In the week" is not a week from now.
    read_span(span).filter(|_| !span.starts_with("the "))
}

/// "2 days before 3 May" as the signed span and the words after it.
pub(super) fn offset(words: &str) -> Option<(Span, &str)> {
    [(" before", -1), (" after", 1), (" from", 1)].into_iter().find_map(|(link, sign)| {
        let (span, event) = words.split_once(link).filter(|(_, event)| event.is_empty() || event.starts_with(' '))?;
        Some((read_span(span.trim_start_matches("on "))?.checked_mul(sign).ok()?, event.trim()))
    })
}

pub(super) fn on_or_after(day: Date, is_meant: impl Fn(&Date) -> bool) -> Option<Date> {
    day.series(1.day()).take(366).find(is_meant)
}

/// Looks ahead, today included. Nothing unless every one of the tidied words is understood.
pub(super) fn period(words: &str, today: Date) -> Option<Period> {
    if words.len() > 200 {
        return None;
    } else if let Some(span) = from_now(words) {
        return today.checked_add(span).ok().map(Period::from);
    } else if let Some((span, event)) = offset(words) {
        let event = period(event, today)?;
        return (if span.is_negative() { event.first } else { event.last }).checked_add(span).ok().map(Period::from);
    }
    let within = |rest: &[&str]| match rest {
        ["day"] => Some(today.into()),
        [unit @ ("week" | "month" | "year")] => period(&format!("this {unit}"), today),
        _ => period(&rest.join(" "), today),
    };
    match meaningful(words).as_slice() {
        [] => None,
        vague if vague.iter().any(|word| is_among(word, "few couple")) => None,
        ["end", rest @ ..] => Some(within(rest)?.last.into()),
        ["start" | "beginning", rest @ ..] => Some(within(rest)?.first.into()),
        ["weekend"] => found_in("this weekend", today),
        [only] if let Some(wanted) = weekday(only) => {
            on_or_after(today, |day| day.weekday() == wanted).map(Period::from)
        }
        [only] if let Some(wanted) = ordinal(only) => on_or_after(today, |day| day.day() == wanted).map(Period::from),
        [nth, month @ ..] if let (Some(nth), ["next", "month"] | ["month"]) = (ordinal(nth), month) => {
            within(month)?.first.with().day(nth).build().ok().map(Period::from)
        }
        [first, rest @ ..] => {
            let spelled = words.split(' ').map(|word| weekday(word).map_or(word, |day| weekday_name(day)));
            let spelled = spelled.collect::<Vec<_>>().join(" ");
            let is_one_weekday = weekday(first).is_some() && !words.contains(" and ");
            let after_weekday = || is_one_weekday.then(|| within(rest))?.filter(|it| it.first == it.last);
            found_in(spelled.trim_start_matches("on "), today).or_else(after_weekday)
        }
    }
}

fn found_in(words: &str, today: Date) -> Option<Period> {
    // After a preposition, "may" and "march" are months.
    ["on", "in"].into_iter().find_map(|preposition| {
        let words = format!("{preposition} {words}");
        let [found] = dates::find(&words, today, Lean::Future).try_into().ok()?;
        let around = [words.get(..found.span.start)?, words.get(found.span.end..)?];
        let is_all = found.span.start > 0 && around.iter().all(|rest| meaningful(rest).is_empty());
        is_all.then_some(Period { first: found.first, last: found.last })
    })
}
