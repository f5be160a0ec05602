//! Times as people type them in English, taken apart into a `When`. Every word must be understood.

use anyhow::{Result, bail, ensure};
use crab_store::text::is_among;
use jiff::civil::Time;
use jiff::{Timestamp, ZonedDateTime, tz::TimeZone};

use super::time_of_day::{self, TimeOfDay};
use super::wording::on_the_clock;
use super::words::{HABITS, Unclear, is_time_word, meaningful, number, tidy, weekday};
use super::{Repeat, Rule, When, end, read_span, zone, zone_meant};

const REWORDINGS: [(&str, &str); 6] = [
    (" each ", " every "),
    (" everyday ", " every day "),
    (" tonight ", " today night "),
    (" starting from ", " starting "),
    (" but not ", " except "),
    (" a quarter ", " quarter "),
];

/// Whether anyone is there to be asked.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Source {
    /// What is open to two readings is refused with a question.
    Typed,
    /// An hour takes its likelier reading, and a month may be named in any language.
    File,
}

pub(super) struct Phrase {
    /// Its `times` are empty until the hours below are settled.
    pub when: When,
    pub times: Vec<TimeOfDay>,
}

/// The rule that a phrase, or five fields of cron, stands for. It may have passed.
pub fn read_time(phrase: &str, now: Timestamp, zone: &TimeZone) -> Result<Rule> {
    read(phrase, Source::Typed, now, zone)
}

pub(super) fn read(phrase: &str, source: Source, now: Timestamp, zone: &TimeZone) -> Result<Rule> {
    ensure!(phrase.len() <= 200, "That is too long for a time.");
    let fields: Vec<&str> = phrase.split_whitespace().collect();
    if fields.len() == 5 && fields[..2].iter().all(|field| field.chars().all(|it| "0123456789*/,-".contains(it))) {
        return Ok(Rule::new(None, Some(Repeat::cron(phrase.trim())?), zone));
    }
    let unclear = || {
        Unclear(format!(
            "“{}” is not a time such as “Tuesday at 9”, “in 20 minutes”, “2027-05-03 15:00” or “every other Friday”. \
             In other words or another language, just say it in the chat.",
            phrase.trim()
        ))
    };
    let rule = Phrase::of(phrase, source).ok_or_else(unclear)?.rule(source, now, zone);
    rule.map_err(|error| if error.is::<Unclear>() { unclear().into() } else { error })
}

/// A time that is given in pieces, as by the options of a command.
#[derive(Default)]
pub struct Pieces<'a> {
    pub at: Option<&'a str>,
    pub every: Option<&'a str>,
    pub cron: Option<&'a str>,
    pub until: Option<&'a str>,
    pub zone: Option<&'a str>,
}

impl Pieces<'_> {
    pub fn rule(&self, now: Timestamp, owners: &TimeZone) -> Result<Rule> {
        let named = self.zone.map(zone_meant).transpose()?;
        let zone = named.as_ref().unwrap_or(owners);
        let waited = self.every.filter(|every| read_span(every).is_some()).map(|every| format!("in {every}"));
        let phrase = joined(self.every, self.at.or(waited.as_deref()));
        let mut rule = match self.cron {
            Some(cron) => {
                let first = self.at.map(|_| read_time(&phrase, now, zone)).transpose()?;
                ensure!(
                    first.as_ref().is_none_or(|it| it.repeat.is_none()),
                    "With --cron, --at is only the first day."
                );
                let (at, own) = first.map_or((None, zone.clone()), |first| (first.at, first.zone));
                Rule { is_pinned: own != *zone, ..Rule::new(at, Some(Repeat::cron(cron)?), &own) }
            }
            None => read_time(&phrase, now, zone)?,
        };
        if let Some(until) = self.until {
            ensure!(rule.repeat.is_some(), "Only a reminder that repeats can end. Add --every.");
            ensure!(rule.until.is_none(), "It has two ends. Keep one.");
            rule.until = Some(end::of(&rule, &tidy(until), now)?);
        }
        rule.is_pinned |= named.is_some();
        Ok(rule)
    }
}

/// One phrase for how something repeats and when it first runs.
pub(super) fn joined(every: Option<&str>, at: Option<&str>) -> String {
    let starts_with_hour = |at: &str| {
        let words = tidy(at);
        let mut words = words.split(' ');
        words.next().and_then(number).is_some() && words.next().is_none_or(|next| is_among(next, "and , in"))
    };
    let at = at.map(|at| if starts_with_hour(at) { format!("at {at}") } else { at.into() });
    match (every, at) {
        (Some(every), Some(at)) => format!("every {every} starting {at}"),
        (Some(every), None) => format!("every {every}"),
        (None, at) => at.unwrap_or_default(),
    }
}

impl Phrase {
    pub fn of(typed: &str, source: Source) -> Option<Self> {
        let words = REWORDINGS.iter().fold(format!(" {} ", tidy(typed)), |words, (from, to)| words.replace(from, to));
        let exact = words.trim().replacen(' ', "t", 1);
        if exact.parse::<Timestamp>().is_ok() || exact.parse::<ZonedDateTime>().is_ok() {
            return Some(Self { when: When { day: Some(exact), ..When::default() }, times: Vec::new() });
        }
        let mut words: Vec<&str> = words.split_whitespace().collect();
        let zone = zone::take(&mut words);
        let is_english = |word: &&str| word.starts_with(|it: char| it.is_ascii_digit()) || is_time_word(word);
        if words.is_empty() || (source == Source::Typed && !words.iter().all(is_english)) {
            return None;
        }
        // In "every hour until 5pm" the time belongs to the end, and in "every day until Friday at 8" to the runs.
        let counts_hours = words.iter().any(|word| word.starts_with("hour") || word.starts_with("min"));
        let end = words.iter().position(|word| counts_hours && is_among(word, "until till")).unwrap_or(words.len());
        let (times, mut rest) = time_of_day::take(&words[..end])?;
        rest.extend(&words[end..]);
        let is_habit = |word: &&str| is_among(word, HABITS) || (word.ends_with("days") && weekday(word).is_some());
        let when = if rest.iter().any(is_habit) {
            series(&rest, times.len(), counts_hours)?
        } else {
            When { day: Some(rest.join(" ")).filter(|day| !meaningful(day).is_empty()), ..When::default() }
        };
        Some(Self { when: When { zone, ..when }, times })
    }

    pub fn rule(&self, source: Source, now: Timestamp, owners: &TimeZone) -> Result<Rule> {
        let with =
            |times: Vec<Time>| When { times: times.into_iter().map(on_the_clock).collect(), ..self.when.clone() };
        let likely = with(self.times.iter().map(|it| it.time).collect()).rule_at(now, owners)?;
        if source == Source::File {
            return Ok(likely);
        }
        self.when.check_weekday(now, &likely.zone)?;
        let local = now.to_zoned_datetime(likely.zone);
        let settled = (0..self.times.len()).map(|nth| self.settled(nth, &local));
        with(settled.collect::<Result<_>>()?).rule_at(now, owners)
    }

    /// Which half of the day an hour is in.
    fn settled(&self, nth: usize, now: &ZonedDateTime) -> Result<Time> {
        let said = self.times[nth];
        let Some(hour) = said.bare_hour else { return Ok(said.time) };
        let (early, late) = (said.before_noon(), said.after_noon());
        let is_today = self.when.repeat.is_none() && self.when.day.as_deref().is_none_or(|day| day == "today");
        let is_late_next = is_today && early <= now.time() && now.time() < late;
        // "8 and 10pm" may both be in the evening, and "8 and 8" are not both in the morning.
        let is_swayed = |other: &TimeOfDay| other.time == said.time || (other.is_called_pm && other.time > late);
        match hour {
            _ if self.times[nth + 1..].iter().any(is_swayed) && said.time == early => {}
            // "10:00" may be on the 24-hour clock.
            10.. if is_late_next && said.has_minutes => {}
            _ if is_late_next => return Ok(late),
            4..=6 => {}
            _ => return Ok(said.time),
        }
        bail!("Is that {0}am or {0}pm? Say it again with one of them.", early.strftime("%-I:%M"))
    }
}

/// Sorts the words of a series, less its times of day, into how it repeats, its first day and its end.
fn series(words: &[&str], time_count: usize, counts_hours: bool) -> Option<When> {
    let [mut how, mut first, mut until, mut except]: [Option<Vec<&str>>; 4] = Default::default();
    let (mut clause, mut has_end) = (how.insert(Vec::new()), false);
    for (at, word) in words.iter().enumerate() {
        let (before, next) = (at.checked_sub(1).map(|at| words[at]), words.get(at + 1).copied());
        let is_count = next == Some("times") && !before.is_some_and(|it| is_among(it, "for until"));
        match *word {
            "every" => clause = how.get_or_insert_default(),
            "from" if matches!(words[at..], [_, _, "to" | "through", last, ..] if weekday(last).is_some()) => {}
            "starting" | "beginning" | "from" if next != Some("now") || *word != "from" => {
                clause = first.get_or_insert_default();
            }
            "for" if before == Some("except") => {}
            "until" | "till" | "for" if !has_end => (clause, has_end) = (until.insert(Vec::new()), true),
            "except" | "but" => clause = except.get_or_insert_default(),
            // "Every day 3 times" may be three times a day.
            _ if is_count && !counts_hours && (time_count == 0 || number(word)? as usize == time_count) => return None,
            _ if is_count && !has_end => (clause, has_end) = (until.insert(vec![word]), true),
            _ => clause.push(word),
        }
    }
    let text = |words: Vec<&str>| words.join(" ").trim_matches([' ', ',']).trim_end_matches(" and").to_owned();
    let [how, first, until, except] = [how, first, until, except].map(|clause| clause.map(text));
    let is_unfinished = |clause: &Option<String>| clause.as_deref() == Some("");
    if is_unfinished(&until) || is_unfinished(&except) || (is_unfinished(&first) && time_count == 0) {
        return None;
    }
    let how = how.unwrap_or_default();
    // The "evening" of "every evening" went with the times.
    let unit = if time_count > 0 && matches!(meaningful(&how)[..], [] | ["other"]) { " day" } else { "" };
    let except = except.map(|days| format!(" except {days}")).unwrap_or_default();
    Some(When { repeat: Some(format!("every {how}{unit}{except}")), day: first, until, ..When::default() })
}
