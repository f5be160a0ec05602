//! A time named in parts, and the arithmetic that makes a rule of them.

use anyhow::{Context, Result, bail, ensure};
use crab_store::clock::Clock;
use jiff::civil::{Date, DateTime, Time, time};
use jiff::{Span, Timestamp, ToSpan, ZonedDateTime, tz::TimeZone};

use super::day::{check_weekday, from_now, is_bare_weekday, offset, period, which_day};
use super::repeat::has_days;
use super::words::{Unclear, is_month, tidy};
use super::{Repeat, Rule, Skip, end, shown, time_of_day, zone_meant};

const USUAL_TIME: Time = time(9, 0, 0, 0);

/// Each part is a short English notation. An empty one counts as absent.
#[derive(Clone, Debug, Default)]
pub struct When {
    /// "tomorrow", "14 January", "in 20 minutes", "2 days before 3 May". With `repeat`, the first day.
    pub day: Option<String>,
    /// "08:00" on the 24-hour clock, or "morning", "noon", "afternoon", "evening", "night".
    pub times: Vec<String>,
    /// "every weekday", "every day except Sunday", "every 8 hours".
    pub repeat: Option<String>,
    /// "14 January", "10 days", "5 times".
    pub until: Option<String>,
    /// "Asia/Tokyo", "Tokyo", "EST".
    pub zone: Option<String>,
}

fn given(part: Option<&String>) -> Option<String> {
    part.map(|part| tidy(part)).filter(|part| !part.is_empty())
}

impl When {
    /// A model may give the hour twice, as in the day "tomorrow at 8" with the time 8:00. One that differs stays.
    pub fn without_repeated_times(mut self) -> Self {
        let listed = self.times().unwrap_or_default();
        for part in [&mut self.day, &mut self.repeat] {
            let tidied = tidy(part.as_deref().unwrap_or_default());
            let Some((times, rest)) = time_of_day::take(&tidied.split_whitespace().collect::<Vec<_>>()) else {
                continue;
            };
            let are_listed = times.iter().all(|said| match said.bare_hour {
                Some(_) => listed.contains(&said.before_noon()) || listed.contains(&said.after_noon()),
                None => listed.contains(&said.time),
            });
            if !times.is_empty() && are_listed {
                *part = Some(rest.join(" ")).filter(|rest| !rest.is_empty());
            }
        }
        self
    }

    /// A rule that has a run to come. An error's text is a question or a sentence for the owner.
    pub fn rule(&self, clock: &Clock) -> Result<Rule> {
        let rule = self.rule_at(clock.now(), &clock.zone())?;
        self.check_weekday(clock.now(), &rule.zone)?;
        match (rule.after(clock.now()), rule.start()) {
            (Some(_), _) => Ok(rule),
            (None, Some(start)) if rule.repeat.is_none() => {
                let is_time_open = self.times()?.is_empty() && rule.local(start).date() == clock.today();
                ensure!(!is_time_open, "At what time today should I remind you?");
                bail!("{} has passed. When should I remind you?", shown(clock, start))
            }
            _ => bail!("That leaves no day to come. When should I remind you?"),
        }
    }

    pub(super) fn check_weekday(&self, now: Timestamp, zone: &TimeZone) -> Result<()> {
        let (day, today) = (given(self.day.as_ref()).unwrap_or_default(), now.to_zoned_datetime(zone.clone()).date());
        period(&day, today).map_or(Ok(()), |found| check_weekday(&day, found))
    }

    /// The rule as of `now`, even if it has passed.
    pub(super) fn rule_at(&self, now: Timestamp, owners: &TimeZone) -> Result<Rule> {
        let named = given(self.zone.as_ref()).and(self.zone.as_deref()).map(zone_meant).transpose()?;
        let zone = named.as_ref().unwrap_or(owners);
        let asking = Asking { now: now.to_zoned_datetime(zone.clone()), zone, times: self.times()? };
        let day = given(self.day.as_ref());
        let mut rule =
            match given(self.repeat.as_ref()).filter(|how| !["once", "never", "none"].contains(&how.as_str())) {
                Some(how) => asking.series(&how, day.as_deref())?,
                None if day.is_none() && asking.times.is_empty() => bail!(Unclear("When should I remind you?".into())),
                None => asking.one_day(&day.unwrap_or_default())?,
            };
        if let Some(until) = given(self.until.as_ref()) {
            ensure!(rule.repeat.is_some(), Unclear("How often should I remind you until then?".into()));
            rule.until = Some(end::of(&rule, &until, now)?);
        }
        rule.is_pinned |= named.is_some();
        Ok(rule)
    }

    fn times(&self) -> Result<Vec<Time>> {
        let read = |words: String| time_of_day::named(&words);
        let mut times = self.times.iter().filter_map(|it| given(Some(it))).map(read).collect::<Result<Vec<_>>>()?;
        times.sort();
        times.dedup();
        Ok(times)
    }
}

/// What the words for a day are read against.
struct Asking<'a> {
    now: ZonedDateTime,
    zone: &'a TimeZone,
    times: Vec<Time>,
}

impl Asking<'_> {
    /// Today if one of the times is still to come, and else tomorrow.
    fn next_day(&self) -> Result<Date> {
        let has_time = *self.times.last().unwrap_or(&USUAL_TIME) > self.now.time();
        Ok(if has_time { self.now.date() } else { self.now.date().tomorrow()? })
    }

    fn on(&self, day: Date) -> Rule {
        let at = day.to_datetime(*self.times.first().unwrap_or(&USUAL_TIME));
        let times = if self.times.len() > 1 { self.times.clone() } else { Vec::new() };
        Rule { times, ..Rule::new(Some(at), None, self.zone) }
    }

    /// Hours and minutes lead to an instant. Days lead to a time on the owner's clock.
    fn shifted(&self, from: Timestamp, by: Span) -> Result<Rule> {
        let time = from.to_zoned_datetime(self.zone.clone()).checked_add(by).ok().context("That is too far away.")?;
        Ok(match has_days(by) {
            true => Rule::new(Some(time.date().at(time.hour(), time.minute(), 0, 0)), None, self.zone),
            false => Rule::once(time.timestamp(), self.zone),
        })
    }

    /// The rule for words that fix the time of day too.
    fn moment(&self, words: &str) -> Result<Option<Rule>> {
        let exact = words.parse::<ZonedDateTime>().map(|it| it.timestamp()).or_else(|_| words.parse::<Timestamp>());
        let local = words.parse::<DateTime>().ok().filter(|_| words.contains(':') && !words.contains('['));
        let rule = match (exact, local, from_now(words)) {
            (Ok(exact), ..) => Rule::once(exact, self.zone),
            (_, Some(local), _) => Rule::new(Some(local), None, self.zone),
            (.., Some(span)) if !has_days(span) || self.times.is_empty() => self.shifted(self.now.timestamp(), span)?,
            _ if words == "now" => self.shifted(self.now.timestamp(), 1.second())?,
            _ => return Ok(None),
        };
        let is_same = |time: &Time| rule.at.is_some_and(|at| (at.hour(), at.minute()) == (time.hour(), time.minute()));
        if let Some(other) = self.times.iter().find(|time| !is_same(time)) {
            bail!(Unclear(format!("Should I remind you “{words}” or at {}?", other.strftime("%H:%M"))));
        }
        Ok(Some(rule))
    }

    fn one_day(&self, words: &str) -> Result<Rule> {
        ensure!(words.len() <= 200, which_day("that"));
        if let Some(rule) = self.moment(words)? {
            return Ok(rule);
        }
        if let Some((span, event)) = offset(words).filter(|(span, event)| !has_days(*span) || event.contains(':')) {
            let has_one_time = self.times.len() == 1 || event.contains(':');
            ensure!(has_one_time, "At what time is the event that I should count from?");
            let event = self.one_day(event)?;
            let rule = self.shifted(event.start().ok_or_else(|| which_day(words))?, span)?;
            return Ok(Rule { is_pinned: event.is_pinned || rule.zone != *self.zone, ..rule });
        }
        let (today, next_day) = (self.now.date(), self.next_day()?);
        if words.is_empty() {
            return Ok(self.on(next_day));
        }
        let found = period(words, if is_bare_weekday(words) { next_day } else { today });
        match found.ok_or_else(|| which_day(words))? {
            days if days.first == days.last => Ok(self.on(days.first)),
            days if words.ends_with("weekend") => Ok(self.on(next_day.clamp(days.first, days.last))),
            _ => bail!("On which day {}{words} should I remind you?", if is_month(words) { "in " } else { "" }),
        }
    }

    fn series(&self, words: &str, first: Option<&str>) -> Result<Rule> {
        let how_often = || Unclear(format!("How often do you mean by “{words}”?"));
        let mut links = [" except ", " but not ", " but "].into_iter();
        let (how, except) = links.find_map(|link| words.split_once(link)).unwrap_or((words, ""));
        let (how, part) = time_of_day::without_part(how);
        if let Some(part) = part.filter(|_| self.times.is_empty()) {
            return Asking { now: self.now.clone(), zone: self.zone, times: vec![part] }.series(words, first);
        }
        let start = first.map(|first| self.series_start(first)).transpose()?;
        let earliest = start.as_ref().and_then(|it| it.at).map_or_else(|| self.next_day(), |at| Ok(at.date()))?;
        let (repeat, day) = Repeat::read(&how, earliest).ok_or_else(how_often)?;
        let mut rule = match (&repeat, start) {
            (Repeat::Every(span), None) if !has_days(*span) && self.times.is_empty() => {
                self.shifted(self.now.timestamp(), *span)?
            }
            (_, Some(start)) => Rule { at: start.at.map(|at| day.to_datetime(at.time())), ..start },
            (_, None) => self.on(day),
        };
        if let Repeat::Every(span) = repeat {
            Repeat::every(span)?;
            ensure!(
                has_days(span) || rule.times.is_empty(),
                "Should I remind you {words}, or at those times each day?"
            );
        }
        if !except.is_empty() {
            let unclear = || Unclear(format!("Which days should I leave out by “{except}”?"));
            rule.except = Skip::read_all(except, self.now.date()).ok_or_else(unclear)?;
        }
        Ok(Rule { is_pinned: repeat.is_elapsed_time(), repeat: Some(repeat), ..rule })
    }

    fn series_start(&self, words: &str) -> Result<Rule> {
        let today = self.now.date();
        let mut start = match period(words, today) {
            Some(days) if days.first != days.last => self.on(days.first.max(today)),
            _ => self.one_day(words)?,
        };
        // A series that starts on a day just gone does not wait a year.
        let is_yearless = |at: &DateTime| !words.contains(&at.year().to_string()) && words.split(' ').any(is_month);
        if let Some(at) = start.at.filter(|at| at.date() > today.saturating_add(10.months()) && is_yearless(at)) {
            start.at = Some(at.saturating_sub(1.year()));
        }
        Ok(start)
    }
}
