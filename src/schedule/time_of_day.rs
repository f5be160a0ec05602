//! The times of day in a phrase: "at 9", "7:15pm", "half past 3", "8am and 8pm", "tomorrow evening".

use std::sync::LazyLock;

use crab_store::text::is_among;
use jiff::ToSpan;
use jiff::civil::{Time, time};
use regex::Regex;

use super::words::{FILLERS, is_month, is_unit, meaningful, number};

const PARTS_OF_DAY: [(&str, i8); 7] =
    [("morning", 9), ("noon", 12), ("midday", 12), ("afternoon", 15), ("evening", 19), ("night", 20), ("midnight", 24)];
const MINUTES: [(&str, i8); 4] = [("fifteen", 15), ("twenty", 20), ("thirty", 30), ("forty-five", 45)];
const MIDNIGHT: Time = time(23, 59, 0, 0);

static DIGITS: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?-u)^(?<hour>\d{1,2})(?:[:.h](?<minute>\d\d)(?::(?<second>\d\d))?)?(?<half>[ap]m?)?$";
    Regex::new(pattern).expect("a valid pattern")
});

#[derive(Clone, Copy)]
pub(super) struct TimeOfDay {
    /// The likelier reading.
    pub time: Time,
    /// The hour as it was typed, from 1 to 11, if nothing says which half of the day it is in.
    pub bare_hour: Option<i8>,
    pub has_minutes: bool,
    /// It is after noon by "pm" or "evening", which might cover an earlier time in a list too.
    pub is_called_pm: bool,
}

/// A time as a clock shows it.
#[derive(Clone, Copy, Default)]
struct Dial {
    hour: i8,
    /// Negative for "quarter to".
    minute: Option<i8>,
    second: i8,
    is_pm: Option<bool>,
    is_padded: bool,
}

/// The hour that "evening" stands for.
fn part_of_day(word: &str) -> Option<i8> {
    PARTS_OF_DAY.iter().find(|(name, _)| *name == word.trim_end_matches('s')).map(|(_, hour)| *hour)
}

fn at_hour(hour: i8, minute: i8, second: i8) -> Option<Time> {
    match (hour, minute) {
        (24, 0) => Some(MIDNIGHT),
        (0..=24, ..0) => Some(time(hour % 24, 0, 0, 0).wrapping_add(minute.minutes())),
        _ => Time::new(hour, minute, second, 0).ok(),
    }
}

/// One time that is not open to a second reading: "8:00" is in the morning.
pub(super) fn exact(words: &str) -> Option<Time> {
    let words = if number(words).is_some() { format!("{words}:00") } else { words.replace("tonight", "night") };
    let (times, rest) = take(&words.split(' ').collect::<Vec<_>>())?;
    let ([only], []) = (&times[..], &meaningful(&rest.join(" "))[..]) else { return None };
    Some(if only.bare_hour.is_some() { only.before_noon() } else { only.time })
}

/// "Friday 17:00" as its time and its day.
pub(super) fn ending(words: &str) -> Option<(Option<Time>, String)> {
    match take(&words.split(' ').collect::<Vec<_>>())? {
        (times, _) if times.is_empty() => Some((None, words.into())),
        (times, rest) if times.len() == 1 && times[0].bare_hour.is_none_or(|hour| hour > 9) => {
            Some((Some(times[0].time), rest.join(" ")))
        }
        _ => None,
    }
}

/// "Every evening" as "every day" and its time.
pub(super) fn without_part(how: &str) -> (String, Option<Time>) {
    let Some((word, hour)) = how.split(' ').find_map(|word| Some((word, part_of_day(word)?))) else {
        return (how.into(), None);
    };
    let rest = how.replacen(word, "", 1);
    let is_daily = matches!(meaningful(&rest)[..], [] | ["every" | "each"] | ["every", "other"]);
    (if is_daily { format!("{rest} day") } else { rest }, at_hour(hour, 0, 0))
}

/// The times that are named, and the other words. Nothing if one is no real time, or two are not a list.
pub(super) fn take<'a>(mut words: &[&'a str]) -> Option<(Vec<TimeOfDay>, Vec<&'a str>)> {
    let (mut named, mut rest) = (Vec::<(Option<Dial>, Option<i8>)>::new(), Vec::new());
    // How many of `rest` came before the latest time.
    let mut settled = 0;
    while let [word, later @ ..] = words {
        let between: &[&str] = &rest[settled..];
        let only_fillers = !named.is_empty() && between.iter().all(|word| is_among(word, FILLERS));
        let (has_and, has_comma) = (between.contains(&"and"), between.contains(&","));
        let is_listed = only_fillers && (has_and || has_comma);
        let (dial, part, length) = match (dial(words, rest.last().copied(), is_listed), part_of_day(word)) {
            (Some((dial, length)), _) => (Some(dial), None, length),
            (None, Some(hour)) => (None, Some(hour), 1),
            (None, None) => {
                rest.push(word);
                words = later;
                continue;
            }
        };
        match named.last_mut() {
            Some(last) if !(only_fillers && has_and) && last.0.and(dial).is_none() && last.1.and(part).is_none() => {
                *last = (last.0.or(dial), last.1.or(part));
            }
            Some(_) if !is_listed => return None,
            _ => named.push((dial, part)),
        }
        while rest.len() > settled && rest.last().is_some_and(|word| is_among(word, FILLERS)) {
            rest.pop();
        }
        (settled, words) = (rest.len(), &words[length..]);
    }
    Some((named.into_iter().map(|(dial, part)| TimeOfDay::of(dial, part)).collect::<Option<_>>()?, rest))
}

/// The time that the words start with, and how many it takes. A bare number may be a day or a count.
fn dial(words: &[&str], before: Option<&str>, is_listed: bool) -> Option<(Dial, usize)> {
    let (past, mut length) = match words {
        ["half", "past", ..] => (Some(30), 2),
        ["quarter", "past", ..] => (Some(15), 2),
        ["quarter", "to", ..] => (Some(-15), 2),
        _ => (None, 0),
    };
    let word = *words.get(length)?;
    let mut dial = match word.starts_with(|it: char| it.is_ascii_digit()).then(|| DIGITS.captures(word)).flatten() {
        Some(found) => {
            let digits = |name: &str| found.name(name).and_then(|it| it.as_str().parse::<i8>().ok());
            let is_pm = found.name("half").map(|half| half.as_str().starts_with('p'));
            let (hour, second) = (digits("hour")?, digits("second").unwrap_or(0));
            Dial { hour, minute: digits("minute"), second, is_pm, is_padded: word.starts_with('0') }
        }
        None => Dial { hour: number(word).filter(|hour| *hour <= 12)? as i8, ..Dial::default() },
    };
    length += 1;
    let spoken = MINUTES.iter().find(|(name, _)| words.get(length) == Some(name)).map(|(_, minute)| *minute);
    length += usize::from(spoken.is_some());
    if [dial.minute, past, spoken].iter().flatten().count() > 1 {
        return None;
    }
    dial.minute = dial.minute.or(past).or(spoken);
    let next = words.get(length).copied().unwrap_or_default();
    let is_marked = dial.is_pm.is_none() && is_among(next, "am pm o'clock");
    if is_marked {
        (dial.is_pm, length) = ((next != "o'clock").then_some(next == "pm"), length + 1);
    }
    let is_count = is_unit(next) || next == "times" || (is_month(next) && dial.minute.is_none());
    let is_length = is_count || (before.is_some_and(|word| is_among(word, "in for every")) && !word.contains(':'));
    let is_pointed_at = before == Some("at") || is_listed || (dial.hour == 12 && is_among(next, "noon midnight"));
    (is_marked || dial.is_pm.is_some() || (!is_length && (is_pointed_at || dial.minute.is_some())))
        .then_some((dial, length))
}

impl TimeOfDay {
    fn of(dial: Option<Dial>, part: Option<i8>) -> Option<Self> {
        let Some(dial) = dial else {
            return Some(Self {
                time: at_hour(part?, 0, 0)?,
                bare_hour: None,
                has_minutes: false,
                is_called_pm: false,
            });
        };
        let is_bare = dial.is_pm.is_none() && part.is_none() && !dial.is_padded && (1..12).contains(&dial.hour);
        let hour = match (dial.is_pm, part, dial.hour) {
            (Some(_), _, 0 | 13..) | (Some(true), Some(9), _) | (Some(false), Some(12..20), _) => return None,
            (None, Some(9), 13..) => return None,
            (Some(is_pm), _, typed) => typed % 12 + if is_pm { 12 } else { 0 },
            (_, Some(20..), 12) => 24,
            // Which day that is depends on the speaker.
            (_, Some(20..), ..6) => return None,
            (_, Some(12..), typed @ 1..=11) => typed + 12,
            // Nobody means the small hours by "at 3", though 6:30 is when people get up.
            (.., typed @ 1..=6) if is_bare && (typed < 6 || dial.minute.is_none()) => typed + 12,
            (.., typed) => typed,
        };
        Some(Self {
            time: at_hour(hour, dial.minute.unwrap_or(0), dial.second)?,
            bare_hour: is_bare.then_some(dial.hour),
            has_minutes: dial.minute.is_some(),
            is_called_pm: !is_bare && hour > dial.hour,
        })
    }

    pub fn before_noon(self) -> Time {
        if self.time.hour() < 12 { self.time } else { self.time.wrapping_sub(12.hours()) }
    }

    pub fn after_noon(self) -> Time {
        self.before_noon().wrapping_add(12.hours())
    }
}

/// A time as a model gives it. An error is a question for the owner.
pub fn named(words: &str) -> anyhow::Result<Time> {
    exact(&super::words::tidy(words)).ok_or_else(|| anyhow::anyhow!("What time of day do you mean by “{words}”?"))
}
