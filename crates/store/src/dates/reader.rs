//! The forms in which a date is said.

use std::ops::Range;

use jiff::{Span, civil::Date};

use super::names::{self, Name, name};
use crate::text::is_among;

/// How to read a bare "Tuesday" or "in March".
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Lean {
    Past,
    Future,
}

/// A day, or a run of days, that a text speaks of.
#[derive(Clone, Debug, PartialEq)]
pub struct Mention {
    /// Its bytes in the text. A preposition is left out, except in "in three weeks".
    pub span: Range<usize>,
    pub first: Date,
    pub last: Date,
    /// On another day the same words would mean other days.
    pub relative: bool,
    /// It names a month and no year, so the year is a guess.
    pub yearless: bool,
}

fn days(first: Date, last: Date) -> Option<Mention> {
    Some(Mention { span: 0..0, first, last, relative: true, yearless: false })
}

fn shift(day: Date, count: i32, unit: &str) -> Option<Date> {
    let span = match unit {
        "day" => Span::new().try_days(count),
        "week" | "weekend" => Span::new().try_weeks(count),
        "fortnight" => Span::new().try_weeks(2 * count),
        "month" => Span::new().try_months(count),
        "year" => Span::new().try_years(count),
        _ => return None,
    };
    day.checked_add(span.ok()?).ok()
}

/// The week, month or year that holds a day.
fn whole(day: Date, unit: &str) -> Option<Mention> {
    let of_week = |offset: i32| shift(day, offset - i32::from(day.weekday().to_monday_zero_offset()), "day");
    match unit {
        "week" => days(of_week(0)?, of_week(6)?),
        "weekend" => days(of_week(5)?, of_week(6)?),
        "month" => days(day.first_of_month(), day.last_of_month()),
        "year" => days(day.first_of_year(), day.last_of_year()),
        _ => None,
    }
}

fn year(word: &str) -> Option<i16> {
    word.parse().ok().filter(|year| (1900..2200).contains(year))
}

fn day_number(word: &str) -> Option<i8> {
    let digits = ["st", "nd", "rd", "th", "er", "º"].iter().find_map(|end| word.strip_suffix(end));
    digits.unwrap_or(word).parse().ok().filter(|day| (1..=31).contains(day))
}

/// Each form reads on from `at`, and leaves it behind what it understood.
pub struct Reader<'a> {
    pub words: &'a [&'a str],
    pub written: &'a [&'a str],
    pub at: usize,
    pub today: Date,
    pub lean: Lean,
}

impl<'a> Reader<'a> {
    /// The first form that fits. Its span is left to the caller.
    pub fn mention(&mut self) -> Option<Mention> {
        let start = self.at;
        [Self::in_digits, Self::by_month, Self::counted, Self::shifted, Self::named].iter().find_map(|form| {
            self.at = start;
            form(self)
        })
    }

    fn word(&self, offset: isize) -> &'a str {
        self.at.checked_add_signed(offset).and_then(|at| self.words.get(at)).copied().unwrap_or_default()
    }

    /// Reads a word that `parse` takes, which one of `fillers` may precede.
    fn take<T>(&mut self, fillers: &str, parse: impl Fn(&'a str) -> Option<T>) -> Option<T> {
        let skipped = !fillers.is_empty() && is_among(self.word(0), fillers);
        let value = parse(self.word(skipped.into()))?;
        self.at += 1 + usize::from(skipped);
        Some(value)
    }

    fn skip(&mut self, list: &str) -> bool {
        self.take("", |word| is_among(word, list).then_some(())).is_some()
    }

    /// 2026-12-25, 25/12/2026 and 2026年12月25日. 03/04/2026 has two readings, so it gets none.
    fn in_digits(&mut self) -> Option<Mention> {
        self.word(0).parse::<u16>().ok()?;
        if let [a, mark @ ("-" | "/" | "."), b, again, c, ..] = self.words[self.at..]
            && mark == again
        {
            self.at += 5;
            let read = |y, m: &str, d: &str| Date::new(year(y)?, m.parse().ok()?, d.parse().ok()?).ok();
            let mut readings =
                [read(a, b, c), read(c, b, a), read(c, a, b).filter(|_| mark != ".")].into_iter().flatten();
            let day = readings.next().filter(|&first| readings.all(|other| other == first))?;
            return self.calendar(Some(day.year()), day.month(), Some(day.day()));
        }
        let mut before = |units: &str| {
            let number = self.word(0).parse::<i16>().ok().filter(|_| is_among(self.word(1), units))?;
            self.at += 2;
            Some(number)
        };
        let (year, month, day) = (before("年 년"), before("月 월")?, before("日 号 일"));
        self.calendar(year, month.try_into().ok()?, day.and_then(|day| day.try_into().ok()))
    }

    /// "Friday, 3rd of May", "May 3, 2024", "May 2024", "in May".
    fn by_month(&mut self) -> Option<Mention> {
        let before = self.word(if self.word(-1) == "-" { -2 } else { -1 });
        if name(self.word(0)).and_then(Name::weekday).is_some() {
            self.at += 1;
            self.skip(",");
            self.skip("the");
        }
        let leading = self.take("", day_number);
        let month = self.take(if leading.is_some() { "of de ." } else { "" }, |word| name(word)?.month())?;
        let (word, written) = (self.word(-1), self.written[self.at - 1]);
        let is_short = word.len() <= 4 && word != "may";
        let day = leading.or_else(|| self.take(if is_short { "the ." } else { "the" }, day_number));
        let year = self.take(", of de", year);
        let ends_phrase = !self.word(0).starts_with(char::is_alphabetic) || is_among(self.word(0), "at and or to");
        let may_be_verb = is_among(word, "may march mar") && !written.starts_with('M') && !ends_phrase;
        let is_month = match (year, day) {
            // What is left of "30 February 2024".
            (Some(_), None) => day_number(before).is_none(),
            (Some(_), Some(_)) => true,
            (None, Some(_)) => !may_be_verb || is_among(before, "on by the until from since"),
            (None, None) => is_among(before, names::BEFORE_MONTH) && self.word(0) != "'",
        };
        (is_month && !is_among(before, names::BEFORE_HABIT)).then(|| self.calendar(year, month, day))?
    }

    fn calendar(&self, year: Option<i16>, month: i8, day: Option<i8>) -> Option<Mention> {
        let in_year = |year| {
            let first = Date::new(year, month, day.unwrap_or(1)).ok()?;
            days(first, if day.is_some() { first } else { first.last_of_month() })
        };
        if let Some(year) = year {
            return Some(Mention { relative: false, ..in_year(year)? });
        }
        // The 29th of February may be eight years away.
        let nearest = (0..=8).find_map(|years| match self.lean {
            Lean::Past => in_year(self.today.year() - years).filter(|found| found.first <= self.today),
            Lean::Future => in_year(self.today.year() + years).filter(|found| found.last >= self.today),
        });
        Some(Mention { yearless: true, ..nearest? })
    }

    /// "three weeks ago", "in a month", "two days from now", "the past ten days".
    fn counted(&mut self) -> Option<Mention> {
        let (ahead, recent) = (self.skip("in"), self.skip("last past"));
        let count = self.take("a", |word| match (word, name(word)) {
            (_, Some(Name::Number(number))) => Some(number.into()),
            ("couple", _) => Some(2),
            ("few", _) => Some(3),
            _ => word.parse::<u16>().ok().map(i32::from),
        });
        let count = count.or_else(|| self.skip("a an").then_some(1))?;
        let unit = self.take("of", |word| Some(word.trim_end_matches('s')))?;
        let (earlier, later) = (shift(self.today, -count, unit)?, shift(self.today, count, unit)?);
        if recent {
            days(earlier, self.today)
        } else if self.skip("ago back") {
            whole(earlier, unit).filter(|_| unit != "week").or(days(earlier, earlier))
        } else if (self.word(0) == "from"
            && self.take("from", |word| is_among(word, "now today").then_some(())).is_some())
            || (ahead && self.lean == Lean::Future)
        {
            days(later, later)
        } else {
            None
        }
    }

    /// "last week", "next Tuesday", "this March", "last night".
    fn shifted(&mut self) -> Option<Mention> {
        let after_the = self.word(-1) == "the";
        let step = self.take("", |word| match word {
            "last" | "past" => Some(-1),
            "this" => Some(0),
            "next" | "coming" => Some(1),
            _ => None,
        })?;
        let unit = self.take("", |word| Some(word).filter(|word| !word.is_empty()))?;
        // "The last week of term" and "the next month" count from something other than today.
        if self.word(0) == "of" || (after_the && step == 1) {
            return None;
        }
        let lean = [Lean::Past, self.lean, Lean::Future][(step + 1) as usize];
        match (name(unit), unit, step) {
            (Some(Name::Weekday(weekday)), ..) => self.weekday(weekday, lean, step == 0),
            (Some(Name::Month(_)), "may", _) if self.written[self.at - 1] == "may" && step == 0 => None,
            (Some(Name::Month(month)), ..) => {
                let is_this_year = step == 0 || i32::from((month - self.today.month()).signum()) == step;
                let year = self.today.year() + if is_this_year { 0 } else { step as i16 };
                let day = self.take("", day_number);
                Some(Mention { relative: true, ..self.calendar(Some(year), month, day)? })
            }
            (_, "night", -1) | (_, "morning" | "afternoon" | "evening", 0) => self.near(step),
            (_, "week" | "month" | "year", -1) if after_the => days(shift(self.today, -1, unit)?, self.today),
            _ => {
                let period = whole(shift(self.today, step, unit)?, unit)?;
                let weekday = |word| name(word).filter(|_| unit == "week").and_then(Name::weekday);
                match self.take("on", weekday) {
                    Some(weekday) => shift(period.first, weekday.into(), "day").and_then(|day| days(day, day)),
                    None => Some(period),
                }
            }
        }
    }

    /// "tomorrow", "Tuesday", "on the 15th", "in 2024".
    fn named(&mut self) -> Option<Mention> {
        let (before, word) = (self.word(-1), self.word(0));
        if word >= "\u{2e80}"
            && let Some(Name::Near(offset)) = name(&[word, self.word(1)].concat())
        {
            self.at += 2;
            return self.near(offset.into());
        }
        if let ["the", "day", "after", "tomorrow", ..] | ["the", "day", "before", "yesterday", ..] =
            self.words[self.at..]
        {
            self.at += 4;
            return self.near(if self.word(-1) == "tomorrow" { 2 } else { -2 });
        }
        self.at += 1;
        match name(word) {
            Some(Name::Near(_)) if is_among(word, "mañana morgen") && is_among(before, names::BEFORE_MORNING) => None,
            Some(Name::Near(_)) if word == "hier" && !self.words.iter().any(|word| is_among(word, names::FRENCH)) => {
                None
            }
            Some(Name::Near(offset)) => self.near(offset.into()),
            Some(Name::Weekday(weekday)) if !self.is_habit() && self.word(0) != "of" => {
                let start = self.at;
                match self.shifted().filter(|_| self.word(-1) == "week") {
                    Some(week) => shift(week.first, weekday.into(), "day").and_then(|day| days(day, day)),
                    None => {
                        self.at = start;
                        self.weekday(weekday, self.lean, false)
                    }
                }
            }
            _ if word == "the" && is_among(before, "on by until") => {
                let day = self.take("", |word| day_number(word).filter(|_| word.ends_with(char::is_alphabetic)))?;
                let step = if self.lean == Lean::Past { -1 } else { 1 };
                let mut near = (0..62).filter_map(|count| shift(self.today, count * step, "day"));
                let is_day =
                    !self.word(0).starts_with(char::is_alphabetic) || is_among(self.word(0), "at and or to i we");
                near.find(|date| is_day && date.day() == day).and_then(|date| days(date, date))
            }
            _ if is_among(before, "in during since until of en em в") => {
                Some(Mention { relative: false, ..whole(Date::new(year(word)?, 1, 1).ok()?, "year")? })
            }
            _ => None,
        }
    }

    /// Whether the weekday just read stands in a list such as "every Monday and Thursday".
    fn is_habit(&self) -> bool {
        let in_list = |word: &str| matches!(name(word), Some(Name::Weekday(_))) || is_among(word, ", and or to");
        let before = self.words[..self.at].iter().rev().find(|word| !in_list(word));
        before.is_some_and(|word| is_among(word, names::BEFORE_HABIT))
    }

    fn near(&self, offset: i32) -> Option<Mention> {
        shift(self.today, offset, "day").and_then(|day| days(day, day))
    }

    fn weekday(&self, weekday: i8, lean: Lean, may_be_today: bool) -> Option<Mention> {
        let step = if lean == Lean::Past { -1 } else { 1 };
        let away = (i32::from(weekday - self.today.weekday().to_monday_zero_offset()) * step).rem_euclid(7);
        self.near(step * if away == 0 && !may_be_today { 7 } else { away })
    }
}
