//! Times as people say them. A phrase counts only if every word of it is understood.

use anyhow::{Context, Result, ensure};
use jiff::civil::{Date, Time, time};
use jiff::{Span, Timestamp, ToSpan, ZonedDateTime, tz::TimeZone};

use super::rule::{Repeat, Rule, has_days};
use super::time_of_day;
use crate::dates::{self, Lean};

const USUAL_TIME: Time = time(9, 0, 0, 0);
const WEEKDAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
const NUMBERS: [&str; 12] =
    ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve"];
const FILLERS: [&str; 8] = ["at", "on", "the", "of", "and", "this", "in", ","];

/// Other ways of saying what the rest of this file reads.
const REWORDINGS: [(&str, &str); 9] = [
    ("mon-fri", "weekday"),
    ("monday to friday", "weekday"),
    ("monday through friday", "weekday"),
    ("each ", "every "),
    ("the day after tomorrow", "in 2 days"),
    ("day after tomorrow", "in 2 days"),
    ("starting from", "starting"),
    (" from ", " starting "),
    ("beginning", "starting"),
];
const ORDINALS: [&str; 4] = ["first", "second", "third", "fourth"];

/// "an hour", "2 weeks", "90m", "day".
pub fn read_span(words: &str) -> Option<Span> {
    let words = words
        .to_lowercase()
        .replace("hour and a half", "hour 30 minutes")
        .replace("half an hour", "30 minutes")
        .replace("fortnight", "2 weeks");
    let each = words.split_whitespace().map(|word| match word {
        "a" | "an" | "another" | "the" => "1".into(),
        "other" => "2".into(),
        "and" => String::new(),
        "daily" => "day".into(),
        "hourly" | "weekly" | "monthly" | "yearly" => word.trim_end_matches("ly").into(),
        _ => NUMBERS.iter().position(|number| *number == word).map_or(word.into(), |at| (at + 1).to_string()),
    });
    let words = crate::text::one_line(&each.collect::<Vec<String>>().join(" ")).replace("1 2 weeks", "2 weeks");
    let counted = if words.starts_with(char::is_numeric) { words } else { format!("1 {words}") };
    counted.parse().ok().filter(|span: &Span| span.is_positive() && !counted.contains(':'))
}

/// The rule that a phrase, or five fields of cron, stands for.
pub fn read_time(phrase: &str, now: Timestamp, zone: &TimeZone) -> Result<Rule> {
    let words = crate::text::normalize(phrase);
    ensure!(words.len() <= 200, "that is too long for a time");
    if words.split(' ').count() == 5
        && words.split(' ').take(2).all(|field| field.chars().all(|it| "0123456789*/,-".contains(it)))
    {
        return Ok(Rule { at: None, repeat: Some(Repeat::cron(phrase.trim())?), zone: zone.clone() });
    }
    let typed = phrase.trim();
    let exact = typed.parse::<ZonedDateTime>().map(|time| time.timestamp()).or_else(|_| typed.parse::<Timestamp>());
    let local = typed.parse().ok().filter(|_| typed.contains(':') && !typed.contains('['));
    let rule = match (exact, local) {
        (Ok(exact), _) => Some(Rule::once(exact, zone)),
        (_, Some(local)) => Some(Rule { at: Some(local), repeat: None, zone: zone.clone() }),
        _ => read(words.trim_end_matches('.'), &now.to_zoned_datetime(zone.clone()), zone),
    };
    let rule = rule.with_context(|| {
        format!("“{phrase}” is not a time such as “Tuesday at 9”, “in 20 minutes”, “2027-05-03 15:00” or “every other Friday”")
    })?;
    if let Some(Repeat::Every(span)) = rule.repeat {
        Repeat::every(span)?;
    }
    Ok(rule)
}

fn read(words: &str, now: &ZonedDateTime, zone: &TimeZone) -> Option<Rule> {
    let shifted =
        |from: Timestamp, by: Span| Some(from.to_zoned_datetime(zone.clone()).checked_add(by).ok()?.timestamp());
    if let Some((lead, event)) = words.split_once(" before ").and_then(|(lead, event)| read_span(lead).zip(Some(event)))
    {
        let event = read(event, now, zone).filter(|event| event.repeat.is_none())?;
        return Some(Rule::once(shifted(event.start()?, lead.negate())?, zone));
    }
    if let Some(span) = words.strip_prefix("in ").or(words.strip_suffix(" from now")).and_then(read_span) {
        return Some(Rule::once(shifted(now.timestamp(), span)?, zone));
    }
    let (of_day, rest) = time_of_day::take(words)?;
    let rest = REWORDINGS.iter().fold(rest, |rest, (from, to)| rest.replace(from, to));
    let mut clock = of_day.map(|of_day| of_day.time);
    let is_habit = |word: &&str| {
        ["every", "daily", "hourly", "weekly", "monthly", "yearly"].contains(word)
            || (word.ends_with("days") && word.len() > 4)
            || *word == "weekends"
    };
    if !meaningful(&rest).iter().any(is_habit) {
        // "At 8", said in the afternoon, is this evening.
        let evening =
            of_day.filter(|it| it.may_be_evening && it.time <= now.time()).map(|it| it.time.wrapping_add(12.hours()));
        clock = evening.filter(|evening| *evening > now.time() && ["", "today"].contains(&rest.as_str())).or(clock);
        let day = day_of(&rest, now, clock)?;
        return Some(Rule { at: Some(day.to_datetime(clock.unwrap_or(USUAL_TIME))), repeat: None, zone: zone.clone() });
    }
    let (how, start) = match rest.split_once(" starting") {
        Some((how, start)) => {
            let day = day_of(start.trim(), now, clock)?;
            // A series that starts on a day just gone does not wait a year.
            let is_next_year = day > now.date().saturating_add(10.months()) && !start.contains(&day.year().to_string());
            (how, Some(if is_next_year { day.saturating_sub(1.year()) } else { day }))
        }
        None => (rest.as_str(), None),
    };
    let (repeat, first_day) = repetition(how, now, clock, start)?;
    let at = match (&repeat, first_day, clock) {
        (Repeat::Every(span), None, None) if !has_days(*span) => {
            now.checked_add(*span).ok()?.datetime().with().subsec_nanosecond(0).build().ok()?
        }
        _ => first_day.unwrap_or(next_day(now, clock)?).to_datetime(clock.unwrap_or(USUAL_TIME)),
    };
    let has_start = first_day.is_some() || matches!(repeat, Repeat::Every(_));
    Some(Rule { at: has_start.then_some(at), repeat: Some(repeat), zone: zone.clone() })
}

/// Today if that time is still to come, and else tomorrow.
fn next_day(now: &ZonedDateTime, clock: Option<Time>) -> Option<Date> {
    if clock.unwrap_or(USUAL_TIME) > now.time() { Some(now.date()) } else { now.date().tomorrow().ok() }
}

fn meaningful(words: &str) -> Vec<&str> {
    words.split([' ', ',']).filter(|word| !word.is_empty() && !FILLERS.contains(word)).collect()
}

/// From 0 for Monday. "Tue" and "tuesdays" count.
fn weekday(word: &str) -> Option<usize> {
    WEEKDAYS.iter().position(|name| word.len() >= 3 && (name.starts_with(word) || word.strip_suffix('s') == Some(name)))
}

fn on_or_after(day: Date, is_meant: impl Fn(&Date) -> bool) -> Option<Date> {
    day.series(1.day()).take(366).find(is_meant)
}

fn day_of(words: &str, now: &ZonedDateTime, clock: Option<Time>) -> Option<Date> {
    match meaningful(words).as_slice() {
        [] => clock.and(next_day(now, clock)),
        [only] if let Some(wanted) = weekday(only) => {
            on_or_after(next_day(now, clock)?, |day| day.weekday().to_monday_zero_offset() as usize == wanted)
        }
        _ => {
            let words = format!("on {}", words.trim_start_matches("on "));
            let [found] = dates::find(&words, now.date(), Lean::Future).try_into().ok()?;
            let is_all = [words.get(..found.span.start)?, words.get(found.span.end..)?]
                .iter()
                .all(|rest| meaningful(rest).is_empty());
            (is_all && found.first == found.last).then_some(found.first)
        }
    }
}

/// What follows "every", and the day of the first run if the words fix one.
fn repetition(
    how: &str,
    now: &ZonedDateTime,
    clock: Option<Time>,
    start: Option<Date>,
) -> Option<(Repeat, Option<Date>)> {
    let (of_day, earliest) = (clock.unwrap_or(USUAL_TIME), start.or(next_day(now, clock))?);
    let cron = |days: &str| Some((Repeat::cron(&format!("{} {} {days}", of_day.minute(), of_day.hour())).ok()?, start));
    let mut words = meaningful(how);
    words.retain(|word| *word != "every");
    let weekdays: Vec<usize> = words.iter().filter_map(|word| weekday(word)).collect();
    words.retain(|word| weekday(word).is_none());
    let day_number =
        |word: &str| ["st", "nd", "rd", "th"].iter().find_map(|end| word.strip_suffix(end))?.parse::<i8>().ok();
    match (words.as_slice(), weekdays.as_slice()) {
        ([], []) => clock.map(|_| (Repeat::Every(1.day()), start)),
        (["weekday" | "weekdays" | "workday"], []) => cron("* * 1-5"),
        (["weekend" | "weekends"], []) => cron("* * 6,0"),
        (["last", "day", "month"] | ["month" | "monthly", "last", "day"] | ["month", "end"] | ["end", "month"], []) => {
            cron("L * *")
        }
        ([nth, "month"] | ["month" | "monthly", nth], [only]) => {
            let nth = ORDINALS
                .iter()
                .position(|it| it == nth)
                .map(|at| (at + 1).to_string())
                .or((*nth == "last").then(|| "L".into()))?;
            cron(&format!("* * {}#{nth}", (only + 1) % 7))
        }
        (["month" | "monthly", "31st"] | ["31st", "month"], []) => cron("L * *"),
        ([months @ .., day] | [day, months @ ..], [])
            if let Some(number) = day_number(day)
                && let Some(span) = read_span(&months.join(" ")) =>
        {
            (span.get_months() > 0)
                .then_some((Repeat::Every(span), Some(on_or_after(earliest, |day| day.day() == number)?)))
        }
        (words, [only]) => {
            let span = if let [] | ["other"] = words {
                Some((words.len() as i64 + 1).weeks())
            } else {
                read_span(&words.join(" "))
            };
            let first = on_or_after(earliest, |day| day.weekday().to_monday_zero_offset() as usize == *only)?;
            Some((Repeat::Every(span.filter(|span| span.get_weeks() > 0)?), Some(first)))
        }
        ([] | ["week" | "weekly"], several @ [_, ..]) => cron(&format!(
            "* * {}",
            several.iter().map(|day| ((day + 1) % 7).to_string()).collect::<Vec<_>>().join(",")
        )),
        (["year" | "yearly", day @ ..], []) if !day.is_empty() => {
            Some((Repeat::Every(1.year()), Some(day_of(&day.join(" "), now, clock)?)))
        }
        (words, []) => Some((Repeat::Every(read_span(&words.join(" "))?), start)),
        _ => None,
    }
}

/// The rule and the text in "Tuesday at 9 to call mum". The time may stand before the text, after it, or both.
pub fn split_request(request: &str, now: Timestamp, zone: &TimeZone) -> Option<(Rule, String)> {
    const LONGEST_TIME: usize = 10;
    let words: Vec<&str> = request.trim_end_matches(['.', '!', '?']).split_whitespace().collect();
    let lengths = (1..words.len().min(LONGEST_TIME + 1)).rev();
    let splits = lengths.flat_map(|length| (0..=length).rev().map(move |before| (before, length - before)));
    let (two_sided, one_sided): (Vec<_>, Vec<_>) = splits.partition(|(before, after)| before * after > 0);
    two_sided.into_iter().chain(one_sided).find_map(|(before, after)| {
        let (lead, rest) = words.split_at(before);
        let (what, tail) = rest.split_at(rest.len() - after);
        // "The" in "at 9 the bins go out" belongs to the text, and so does the "on" of "turn it on".
        let is_loose = |part: &[&str]| part.last().is_some_and(|last| FILLERS.contains(&&*last.to_lowercase()));
        let rule = read_time([lead, tail].concat().join(" ").trim_end_matches([',', ':']), now, zone);
        let text = what.iter().skip(usize::from(["to", "that", "about", "of"].contains(&&*what[0].to_lowercase())));
        let text = text.copied().collect::<Vec<_>>().join(" ");
        (!is_loose(lead) && !is_loose(tail) && !text.is_empty()).then_some((rule.ok()?, text))
    })
}
