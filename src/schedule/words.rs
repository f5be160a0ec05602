//! The English words for times, and the smallest things that they name.

use crab_store::text::{self, is_among};
use jiff::{Span, civil::Weekday};

const WEEKDAYS: [&str; 7] = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];
const MONTHS: &str = "january february march april may june july august september october november december \
                      jan feb mar apr jun jul aug sep sept oct nov dec";
const NUMBERS: &str = "one two three four five six seven eight nine ten eleven twelve";
const UNITS: &str = "second sec minute min hour hr day week wk fortnight month year s m h d w";
pub const HABITS: &str = "every daily hourly weekly fortnightly monthly yearly annually weekdays weekends workdays";
pub const PARTS_OF_DAY: &str = "morning noon midday afternoon evening night midnight";
pub const FILLERS: &str = "at on the of and this in ,";
const OTHERS: &str = "today tonight tomorrow yesterday now next coming last other another each weekday weekend workday \
                      first third fourth end start beginning starting from before after by until till through to for \
                      except but not times half quarter past a an am pm o'clock fifteen twenty thirty forty-five";

/// Words that a reader did not understand, as opposed to ones that leave a question.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unclear(pub String);

/// In lower case, with each comma a word of its own.
pub fn tidy(phrase: &str) -> String {
    let words = text::normalize(phrase).replace("a.m", "am").replace("p.m", "pm").replace("m. ", "m ");
    text::one_line(&words.trim_end_matches('.').replace(',', " , ").replace('&', " and "))
}

pub fn meaningful(words: &str) -> Vec<&str> {
    words.split_whitespace().filter(|word| !is_among(word, FILLERS)).collect()
}

pub fn is_time_word(word: &str) -> bool {
    let is_known = |word: &str| {
        [MONTHS, NUMBERS, HABITS, PARTS_OF_DAY, FILLERS, OTHERS].iter().any(|list| is_among(word, list))
            || is_unit(word)
            || weekday(word).is_some()
    };
    is_known(word) || word.split('-').all(|day| weekday(day).is_some())
}

pub fn is_month(word: &str) -> bool {
    is_among(word, MONTHS)
}

pub fn is_unit(word: &str) -> bool {
    is_among(word, UNITS) || word.strip_suffix('s').is_some_and(|one| one.len() > 1 && is_among(one, UNITS))
}

/// In digits, or a word up to twelve.
pub fn number(word: &str) -> Option<u16> {
    word.parse().ok().or_else(|| NUMBERS.split(' ').zip(1..).find(|(name, _)| *name == word).map(|(_, number)| number))
}

/// "15th".
pub fn ordinal(word: &str) -> Option<i8> {
    let digits = ["st", "nd", "rd", "th"].iter().find_map(|end| word.strip_suffix(end)?.parse().ok());
    digits
        .or_else(|| ["first", "second", "third", "fourth"].into_iter().zip(1..).find(|it| it.0 == word).map(|it| it.1))
}

/// "Tue" and "tuesdays" count.
pub fn weekday(word: &str) -> Option<Weekday> {
    let is_it = |day: &Weekday| {
        let name = weekday_name(*day).to_lowercase();
        word.len() >= 3 && (name.starts_with(word) || word.strip_suffix('s') == Some(&name))
    };
    week().find(is_it)
}

pub fn weekday_name(day: Weekday) -> &'static str {
    WEEKDAYS[day.to_monday_zero_offset() as usize]
}

pub fn week() -> impl Iterator<Item = Weekday> {
    Weekday::Monday.cycle_forward().take(7)
}

/// "mon and thu", "monday to friday", "weekends", from Monday on.
pub fn weekdays(words: &str) -> Option<Vec<Weekday>> {
    let words = words.replace('-', " to ");
    let (mut named, mut words) = (Vec::new(), meaningful(&words).into_iter());
    while let Some(word) = words.next() {
        match word {
            "weekday" | "weekdays" | "workday" | "workdays" => named.extend(week().take(5)),
            "weekend" | "weekends" => named.extend(week().skip(5)),
            "to" | "through" => {
                let (first, last): (Weekday, _) = (*named.last()?, weekday(words.next()?)?);
                named.extend(first.cycle_forward().take_while(|day| *day != last).chain([last]));
            }
            _ => named.push(weekday(word)?),
        }
    }
    (!named.is_empty()).then(|| week().filter(|day| named.contains(day)).collect())
}

/// "an hour", "2 weeks", "90m", "day".
pub fn read_span(words: &str) -> Option<Span> {
    let words = words
        .to_lowercase()
        .replace("hour and a half", "hour 30 minutes")
        .replace("half an hour", "30 minutes")
        .replace("half hour", "30 minutes")
        .replace("fortnightly", "2 weeks")
        .replace("fortnight", "2 weeks");
    let each = words.split_whitespace().map(|word| match word {
        "a" | "an" | "another" | "the" => "1".into(),
        "other" => "2".into(),
        "and" | "," => String::new(),
        "daily" => "day".into(),
        "annually" => "year".into(),
        "hourly" | "weekly" | "monthly" | "yearly" => word.trim_end_matches("ly").into(),
        _ => number(word).map_or(word.into(), |number| number.to_string()),
    });
    let words = text::one_line(&each.collect::<Vec<String>>().join(" ")).replace("1 2 weeks", "2 weeks");
    let counted = if words.starts_with(char::is_numeric) { words } else { format!("1 {words}") };
    counted.parse().ok().filter(|span: &Span| span.is_positive() && !counted.contains(':'))
}

/// "A, B and C".
pub fn listed(items: impl IntoIterator<Item = impl ToString>) -> String {
    match items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().as_slice() {
        [most @ .., last] if !most.is_empty() => format!("{} and {last}", most.join(", ")),
        few => few.concat(),
    }
}
