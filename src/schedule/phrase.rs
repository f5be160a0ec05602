//! Times as people say them. A phrase counts only if every word of it is understood.

use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use jiff::civil::{Date, Time, time};
use jiff::{Span, Timestamp, ToSpan, ZonedDateTime, tz::TimeZone};
use regex::Regex;

use super::rule::{Repeat, Rule, has_days};
use crate::dates::{self, Lean};

const USUAL_TIME: Time = time(9, 0, 0, 0);
const WEEKDAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
const NUMBERS: [&str; 12] =
    ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve"];
const PARTS_OF_DAY: [(&str, i8); 7] =
    [("morning", 9), ("noon", 12), ("midday", 12), ("afternoon", 15), ("evening", 19), ("night", 20), ("tonight", 20)];
const FILLERS: [&str; 8] = ["at", "on", "the", "of", "and", "this", "in", ","];

static CLOCK: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?x-u) (?:^|\ ) (?<at>at\ )? (?<hour>\d{1,2}) (?:[:.h](?<minute>\d\d) (?::(?<second>\d\d))?)?
                    \ ?(?<half>am|pm|o'clock)? ,? (?:\ |$)";
    Regex::new(pattern).expect("a valid pattern")
});

/// "an hour", "2 weeks", "90m", "day".
pub fn read_span(words: &str) -> Option<Span> {
    let words = words.to_lowercase().replace("half an hour", "30 minutes").replace("fortnight", "2 weeks");
    let each = words.split_whitespace().map(|word| match word {
        "a" | "an" => "1".into(),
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
    let rule = match phrase.trim().parse::<Timestamp>() {
        Ok(exact) => Some(Rule::once(exact, zone)),
        Err(_)
            if words.len() > "2026-12-25".len()
                && let Ok(local) = phrase.trim().parse() =>
        {
            Some(Rule { at: Some(local), repeat: None, zone: zone.clone() })
        }
        Err(_) => read(words.trim_end_matches('.'), &now.to_zoned_datetime(zone.clone()), zone),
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
    let (clock, rest) = take_clock(words)?;
    let is_adverb = ["daily", "hourly", "weekly", "monthly", "yearly"].iter().any(|adverb| rest.starts_with(adverb));
    let rest = if is_adverb { format!("every {rest}") } else { rest.replace("each ", "every ") };
    if !rest.contains("every") {
        let day = day_of(&rest, now, clock)?;
        return Some(Rule { at: Some(day.to_datetime(clock.unwrap_or(USUAL_TIME))), repeat: None, zone: zone.clone() });
    }
    let (how, start) = match [" starting from ", " starting ", " from "].iter().find_map(|word| rest.split_once(word)) {
        Some((how, start)) => (how, Some(day_of(start, now, clock)?)),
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

/// The time of day, if one is named, and the other words.
fn take_clock(words: &str) -> Option<(Option<Time>, String)> {
    let words = words.replace("a.m", "am").replace("p.m", "pm").replace("m. ", "m ");
    let words = words.replace("midnight", "24:00").replace("tonight", "today tonight");
    let part = words.split(' ').find_map(|word| PARTS_OF_DAY.iter().find(|(name, _)| *name == word));
    // A bare number may be a day of the month. Matches share their spaces, so each start is tried.
    let mut candidates = words.char_indices().filter_map(|(at, _)| CLOCK.captures_at(&words, at));
    let named = candidates.find(|it| ["at", "minute", "half"].iter().any(|name| it.name(name).is_some()));
    let (of_day, rest) = match &named {
        None => (part.map(|(_, hour)| time(*hour, 0, 0, 0)), words.clone()),
        Some(named) => {
            let number = |name: &str| named.name(name).and_then(|digits| digits.as_str().parse::<i8>().ok());
            let (hour, is_bare) = (number("hour")?, number("minute").is_none() && !named["hour"].starts_with('0'));
            let hour = match (named.name("half").map(|half| half.as_str()), part) {
                (Some("am" | "pm"), _) if !(1..=12).contains(&hour) => return None,
                (Some("am"), _) => hour % 12,
                (Some("pm"), _) => hour % 12 + 12,
                (_, Some((_, 12..))) if (1..12).contains(&hour) => hour + 12,
                // Nobody means the small hours by "at 3".
                (_, None) if is_bare && (1..=6).contains(&hour) => hour + 12,
                _ => hour,
            };
            let (minute, second) = (number("minute").unwrap_or(0), number("second").unwrap_or(0));
            let of_day =
                if (hour, minute) == (24, 0) { time(23, 59, 0, 0) } else { Time::new(hour, minute, second, 0).ok()? };
            (Some(of_day), words.replacen(&named[0], " ", 1))
        }
    };
    let others: Vec<&str> = rest.split_whitespace().filter(|word| part.is_none_or(|(name, _)| name != word)).collect();
    Some((of_day, others.join(" ")))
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
    WEEKDAYS.iter().position(|name| word.len() >= 3 && name.starts_with(word.trim_end_matches('s')))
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
        |word: &str| word.strip_suffix(['t', 'd', 'h'])?.trim_end_matches(char::is_alphabetic).parse::<i8>().ok();
    match (words.as_slice(), weekdays.as_slice()) {
        ([], []) => clock.map(|_| (Repeat::Every(1.day()), start)),
        (["weekday" | "weekdays" | "workday"], []) => cron("* * 1-5"),
        (["weekend"], []) => cron("* * 6,0"),
        (["last", "day", "month"] | ["month" | "monthly", "last", "day"] | ["month", "end"] | ["end", "month"], []) => {
            cron("L * *")
        }
        (["month" | "monthly", day] | [day, "month"], []) if let Some(number) = day_number(day) => match number {
            31 => cron("L * *"),
            _ => Some((Repeat::Every(1.month()), Some(on_or_after(earliest, |day| day.day() == number)?))),
        },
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

/// The rule and the text in "Tuesday at 9 to call mum" or "to call mum Tuesday at 9".
pub fn split_request(request: &str, now: Timestamp, zone: &TimeZone) -> Option<(Rule, String)> {
    const LONGEST_TIME: usize = 10;
    let words: Vec<&str> = request.trim_end_matches(['.', '!', '?']).split_whitespace().collect();
    let lengths = (1..words.len().min(LONGEST_TIME + 1)).rev();
    let mut splits = lengths.flat_map(|length| [words.split_at(length), swapped(words.split_at(words.len() - length))]);
    splits.find_map(|(when, what)| {
        // "The" in "at 9 the bins go out" belongs to the text.
        when.last().filter(|last| !FILLERS.contains(&&*last.to_lowercase()))?;
        let rule = read_time(when.join(" ").trim_end_matches([',', ':']), now, zone).ok()?;
        let text = what.iter().skip(usize::from(["to", "that", "about", "of"].contains(&&*what[0].to_lowercase())));
        Some((rule, text.copied().collect::<Vec<_>>().join(" "))).filter(|(_, text)| !text.is_empty())
    })
}

fn swapped<T>((first, second): (T, T)) -> (T, T) {
    (second, first)
}
