//! The time of day in a phrase: "at 9", "7:15pm", "half past 3", "tomorrow evening".

use std::sync::LazyLock;

use jiff::civil::{Time, time};
use regex::Regex;

const PARTS_OF_DAY: [(&str, i8); 6] =
    [("morning", 9), ("noon", 12), ("midday", 12), ("afternoon", 15), ("evening", 19), ("night", 20)];
const END_OF_DAY: Time = time(23, 59, 0, 0);

static CLOCK: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?x-u) (?:^|\ ) (?<at>at\ )? (?:(?<past>half|quarter)\ past\ )? (?<hour>\d{1,2})
                    (?:[:.h](?<minute>\d\d) (?::(?<second>\d\d))?)? \ ?(?<half>am|pm|o'clock|noon)? ,? (?:\ |$)";
    Regex::new(pattern).expect("a valid pattern")
});

#[derive(Clone, Copy)]
pub(super) struct TimeOfDay {
    pub time: Time,
    /// Nothing says that it is before noon.
    pub may_be_evening: bool,
}

/// The time of day, if one is named, and the other words. Nothing if it is no real time.
pub(super) fn take(words: &str) -> Option<(Option<TimeOfDay>, String)> {
    let words = words.replace("a.m", "am").replace("p.m", "pm").replace("m. ", "m ");
    let words = words.replace("midnight", "24:00").replace("tonight", "today night");
    let part = words.split(' ').find_map(|word| PARTS_OF_DAY.into_iter().find(|(name, _)| *name == word));
    let others = |rest: &str| {
        rest.split_whitespace().filter(|word| part.is_none_or(|(name, _)| name != *word)).collect::<Vec<_>>().join(" ")
    };
    // A bare number may be a day of the month. Matches share their spaces, so each start is tried.
    let mut candidates = words.char_indices().filter_map(|(at, _)| CLOCK.captures_at(&words, at));
    let Some(named) = candidates.find(|it| ["at", "past", "minute", "half"].iter().any(|name| it.name(name).is_some()))
    else {
        return Some((
            part.map(|(_, hour)| TimeOfDay { time: time(hour, 0, 0, 0), may_be_evening: false }),
            others(&words),
        ));
    };
    let text = |name: &str| named.name(name).map(|found| found.as_str());
    let number = |name: &str| text(name).and_then(|digits| digits.parse::<i8>().ok());
    let (typed, half) = (number("hour")?, text("half").filter(|half| ["am", "pm"].contains(half)));
    let is_open = half.is_none() && part.is_none() && !named["hour"].starts_with('0');
    let hour = match (half, part, typed) {
        (Some(_), _, 0 | 13..) => return None,
        (Some(half), ..) => typed % 12 + if half == "pm" { 12 } else { 0 },
        (_, Some(("night", _)), 12) => 24,
        // Which day that is depends on the speaker.
        (_, Some(("night", _)), ..6) => return None,
        (_, Some((_, 12..)), 1..12) => typed + 12,
        // Nobody means the small hours by "at 3", though 6:30 is when people get up.
        (.., 1..=6) if is_open && (typed < 6 || number("minute").is_none()) => typed + 12,
        _ => typed,
    };
    let minute = number("minute").or(text("past").map(|past| if past == "half" { 30 } else { 15 })).unwrap_or(0);
    let time = if (hour, minute) == (24, 0) {
        END_OF_DAY
    } else {
        Time::new(hour, minute, number("second").unwrap_or(0), 0).ok()?
    };
    Some((Some(TimeOfDay { time, may_be_evening: is_open && hour < 12 }), others(&words.replacen(&named[0], " ", 1))))
}
