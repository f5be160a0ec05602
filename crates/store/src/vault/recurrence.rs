//! The Tasks plugin's rules after `🔁`.

use jiff::ToSpan;
use jiff::civil::Date;

/// The turn after `day`. Nothing for a rule that is not known here.
pub fn next(rule: &str, day: Date, today: Date) -> Option<Date> {
    let rule = rule.to_lowercase().replace(',', " ");
    let words: Vec<&str> = rule.split_whitespace().filter(|word| *word != "and").collect();
    let (words, day) = words.strip_suffix(&["when", "done"]).map_or((&words[..], day), |words| (words, today));
    let (count, words) = match words.strip_prefix(&["every"])? {
        [count, rest @ ..] if let Ok(count @ 1..=9999) = count.parse::<i16>() => (i64::from(count), rest),
        words => (1, words),
    };
    let first = |fits: &dyn Fn(Date) -> bool| day.series(1.days()).skip(1).take(366).find(|day| fits(*day));
    let on_any = |names: &[&str]| {
        let known = ["sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday"];
        let days: Vec<usize> =
            names.iter().map(|name| known.iter().position(|it| it == name)).collect::<Option<_>>()?;
        first(&|day| days.contains(&(day.weekday().to_sunday_zero_offset() as usize)))
    };
    match (words, count) {
        (["day" | "days"], _) => day.checked_add(count.days()).ok(),
        (["week" | "weeks"], _) => day.checked_add(count.weeks()).ok(),
        (["month" | "months"], _) => day.checked_add(count.months()).ok(),
        (["year" | "years"], _) => day.checked_add(count.years()).ok(),
        (["weekday"], 1) => first(&|day| day.weekday().to_monday_zero_offset() < 5),
        (["month", "on", "the", "last"], 1) => first(&|day| day == day.last_of_month()),
        (["month", "on", "the", nth], 1) => {
            let nth: i8 = nth.trim_end_matches(char::is_alphabetic).parse().ok()?;
            first(&|day| day.day() == nth)
        }
        (["week", "on", names @ ..] | names, 1) => on_any(names),
        _ => None,
    }
}
