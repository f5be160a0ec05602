//! Telling the time from the text in "Tuesday at 9 to call mum".

use anyhow::{Result, bail, ensure};
use crab_store::dates::{self, Lean};
use crab_store::text::{self, is_among};
use jiff::{Timestamp, tz::TimeZone};

use super::day::from_now;
use super::phrase::{Phrase, Source};
use super::words::{FILLERS, HABITS, PARTS_OF_DAY, Unclear, is_time_word, is_unit, number, weekday};
use super::{Rule, time_of_day};

const LONGEST_TIME: usize = 24;
const ADVICE: &str = "Put the whole time first, in English: /remind Tuesday at 9 to call mum. \
                      In other words or another language, just say it in the chat.";
/// These lead from the time to the text.
const LINKS: &str = "to that about of - :";
/// A text that ends in one of these has lost what followed.
const DANGLING: &str = "for at by until till before after from to of about around since with and or the a an this \
                        next last every each except between";
/// A day after one of these is what the reminder is about.
const TOPICAL: &str = "for about of before by from until till to since";
/// Words for a time that no reader here takes.
const VAGUE: &str = "around approx approximately roughly sharp early late later soon sometime between or twice thrice \
                     once lunch lunchtime breakfast dinner dinnertime bedtime dawn dusk sunrise sunset eod during \
                     excluding unless only time biweekly";
/// A number after one of these is an hour, in English or not.
const BEFORE_HOUR: &str = "at around by before after @ las la às à um alle om kl в";
const EASILY_MISTYPED: &str =
    "tomorrow tonight morning afternoon evening monday tuesday wednesday thursday friday saturday sunday except";

/// A time that was understood, though it may leave a question.
struct Reading {
    phrase: Phrase,
    rule: Result<Rule>,
}

/// The rule and the text. The time may stand before the text, after it, or both.
pub fn split_request(request: &str, now: Timestamp, zone: &TimeZone) -> Result<(Rule, String)> {
    let typed: Vec<&str> = request.trim_end_matches(['.', '!', '?']).split_whitespace().collect();
    let lower: Vec<String> = typed.iter().map(|word| text::normalize(word)).collect();
    let words: Vec<&str> = lower.iter().map(|word| word.trim_end_matches([',', ':', ';', '.'])).collect();
    let read = |before: usize, after: usize| {
        let said = [&typed[..before], &typed[after..]].concat().join(" ");
        let is_loose = |part: &[&str]| part.last().is_some_and(|last| is_among(last, FILLERS));
        if is_loose(&words[..before]) || is_loose(&words[after..]) {
            return None;
        }
        let phrase = Phrase::of(said.trim_end_matches([',', ':']), Source::Typed)?;
        let rule = phrase.rule(Source::Typed, now, zone);
        (!rule.as_ref().is_err_and(|error| error.is::<Unclear>())).then_some(Reading { phrase, rule })
    };
    let all = words.len();
    let lead = (1..=all.min(LONGEST_TIME)).rev().find_map(|length| Some((length, read(length, all)?)));
    let (before, lead) = lead.map_or((0, None), |(length, lead)| (length, Some(lead)));
    let is_linked = words.get(before).is_some_and(|word| word.is_empty() || is_among(word, LINKS));
    let start = before + usize::from(is_linked);
    ensure!(start < all || lead.is_none(), "What should I remind you of? Put it after the time.");

    let tails = (start + 1).max(all.saturating_sub(LONGEST_TIME))..all;
    let tail = tails.filter(|at| opens_a_time(&words[*at..], lead.is_some())).find_map(|at| {
        let whole = read(before, at)?;
        // In "at 5 to book a table on Friday", the day may be the table's.
        let adds_a_day =
            |lead: &Reading| whole.phrase.when.repeat.is_none() && whole.phrase.when.day != lead.phrase.when.day;
        (!lead.as_ref().is_some_and(|lead| adds_a_day(lead) || is_among(words[at - 1], DANGLING)))
            .then_some((at, whole))
    });
    let Some((end, reading)) = tail.or(lead.map(|lead| (all, lead))) else { bail!("Say when and what. {ADVICE}") };

    let what = &words[start..end];
    let starts_badly = match is_linked {
        true => before > 0 && words[before] == "to" && (is_clock(what[0]) || number(what[0]).is_some()),
        false => may_be_time(what[0]) && !is_among(what[0], "the a an") || is_zone_like(&typed[start..end], before),
    };
    let stray = starts_badly.then_some(0).or_else(|| ends_badly(what, &words[end..]).then_some(what.len() - 1));
    if let Some(at) = stray.or_else(|| time_left_in(what, &reading.phrase, now, zone)) {
        bail!("I can't tell whether “{}” is part of the time. {ADVICE}", typed[start + at].trim_end_matches(','));
    }
    Ok((reading.rule?, typed[start..end].join(" ").trim_end_matches(',').into()))
}

/// The "on" of "turn it on at 6" and the "night" of "movie night tomorrow" belong to the text.
fn opens_a_time(tail: &[&str], has_lead: bool) -> bool {
    match tail {
        ["on" | "in", next, ..] => !is_among(next, "at on in every each today tonight tomorrow"),
        [first, ..] if has_lead => {
            is_among(first, "at each and until till for except but starting from")
                || is_among(first, HABITS)
                || is_clock(first)
        }
        [first, ..] => !is_among(first, PARTS_OF_DAY) && !is_among(first, "of and"),
        [] => false,
    }
}

fn ends_badly(what: &[&str], tail: &[&str]) -> bool {
    let (Some(last), false) = (what.last(), tail.is_empty()) else { return false };
    let is_counted = number(last).is_some() && what.iter().rev().nth(1).is_none_or(|word| !is_among(word, BEFORE_HOUR));
    is_among(last, DANGLING) || (may_be_time(last) && !is_counted && !is_among(last, "on in lunch breakfast dinner"))
}

/// "6p", "18:30".
fn is_clock(word: &str) -> bool {
    word.starts_with(|it: char| it.is_ascii_digit())
        && time_of_day::take(&[word]).is_none_or(|(_, rest)| rest.is_empty())
}

fn may_be_time(word: &str) -> bool {
    let word = word.trim_start_matches(['(', '@', '~']);
    let is_mistyped = |known: &str| word.len() > 4 && strsim::damerau_levenshtein(word, known) <= 1;
    word.starts_with(char::is_numeric)
        || word.is_empty()
        || is_time_word(word.trim_end_matches("ish"))
        || is_among(word, VAGUE)
        || EASILY_MISTYPED.split(' ').any(is_mistyped)
}

/// "3pm SAST call" and "3pm Boston time call".
fn is_zone_like(typed: &[&str], lead_length: usize) -> bool {
    let is_abbreviation = (3..=5).contains(&typed[0].len()) && typed[0].chars().all(|it| it.is_ascii_uppercase());
    let is_place = typed[0].starts_with(char::is_uppercase) && typed.iter().take(3).any(|word| *word == "time");
    lead_length > 0 && ((is_abbreviation && typed[0].ends_with('T')) || is_place || typed[0].contains('/'))
}

/// Where the text names a part of the time that the phrase lacks.
fn time_left_in(what: &[&str], phrase: &Phrase, now: Timestamp, zone: &TimeZone) -> Option<usize> {
    let when = &phrase.when;
    let counts_from_now = when.day.as_deref().is_some_and(|day| from_now(day).is_some() && day.contains(['h', 'm']));
    let lacks_time = phrase.times.is_empty() && !counts_from_now;
    let word = |at: Option<usize>| at.and_then(|at| what.get(at)).copied().unwrap_or_default();
    let names_a_part = |at: &usize| {
        let (before, this, next) = (word(at.checked_sub(1)), what[*at], word(Some(at + 1)));
        let is_hour = is_clock(this)
            || (number(this).is_some() && is_among(next, "am pm a.m p.m o'clock"))
            || ((number(this).is_some() || this.starts_with(char::is_numeric)) && is_among(before, BEFORE_HOUR))
            || (is_among(this, PARTS_OF_DAY) || is_among(this, VAGUE))
                && is_among(before, "the at after before late early");
        let is_day = |word: &str| is_unit(word) || weekday(word).is_some() || is_among(word, "weekday weekend other");
        let is_habit =
            is_among(this, "every each") && (is_day(next) || number(next).is_some() || is_among(next, PARTS_OF_DAY));
        // "The weekly report" is a thing.
        let is_often =
            is_among(this, HABITS) && this.ends_with("ly") && *at > 0 && !is_among(before, "the a an my our your");
        let is_limit = is_among(this, "except until till") && may_be_time(next);
        let is_length = this == "for" && number(next).is_some() && is_among(word(Some(at + 2)), "days weeks months");
        let is_second_time = before == "and" && (is_clock(this) || (this == "at" && may_be_time(next)));
        (lacks_time && is_hour)
            || is_habit
            || (is_often && when.repeat.is_none() && when.day.is_none())
            || is_second_time
            || (when.repeat.is_some() && (is_limit || is_length))
    };
    let day = || {
        let text = what.join(" ");
        let mut found = dates::find(&text, now.to_zoned_datetime(zone.clone()).date(), Lean::Future).into_iter();
        found.find_map(|day| {
            let at = text.get(..day.span.start)?.matches(' ').count();
            let before = what[..at].iter().rfind(|word| **word != "the").copied().unwrap_or_default();
            let is_topic = is_among(before, TOPICAL) || text.get(day.span.end..)?.starts_with('\'');
            (!is_topic).then_some(at)
        })
    };
    (0..what.len()).find(names_a_part).or_else(|| (when.day.is_none() && when.repeat.is_none()).then(day).flatten())
}
