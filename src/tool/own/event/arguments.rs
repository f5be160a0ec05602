//! What a call says of an event: which one, and when it is to be.

use anyhow::{Context, Result, bail, ensure};
use crab_calendar::{Entry, Times};
use crab_recall::fold;
use crab_store::clock::Clock;
use crab_store::config::Offer;
use jiff::civil::Date;
use jiff::{SignedDuration, ToSpan};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::diary::listing;
use crate::diary::naming::{Fit, Name};
use crate::notebook::Directory;
use crate::schedule;
use crate::tool::{Call, given};

const USUAL_LENGTH: SignedDuration = SignedDuration::from_hours(1);
const MOST_OFFERED: usize = 4;
pub const REPEATS: [(&str, &str); 6] = [
    ("daily", "FREQ=DAILY"),
    ("weekdays", "FREQ=WEEKLY;BYDAY=MO,TU,WE,TH,FR"),
    ("weekly", "FREQ=WEEKLY"),
    ("fortnightly", "FREQ=WEEKLY;INTERVAL=2"),
    ("monthly", "FREQ=MONTHLY"),
    ("yearly", "FREQ=YEARLY"),
];

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Arguments {
    /// The title of a new event
    pub add: Option<String>,
    /// Words of the title of an event to move
    pub r#move: Option<String>,
    /// The same, of one to cancel
    pub cancel: Option<String>,
    /// The day on which that one is now. Default: its next
    pub on: Option<String>,
    /// Its time now, if that day has several
    pub at: Option<String>,
    /// Cancel the later ones of its series too
    pub series: Option<bool>,
    /// The new day, in English: Friday, 3 May
    pub day: Option<String>,
    /// The new start, as 13:00. Without one, a new event lasts all day and a moved one keeps its time
    pub time: Option<String>,
    /// As 14:30
    pub end: Option<String>,
    pub minutes: Option<u16>,
    /// Minutes by which to move it. Negative: earlier
    pub later: Option<i32>,
    /// Of several days, or of a series
    pub last_day: Option<String>,
    pub timezone: Option<String>,
    /// daily, weekdays, weekly, fortnightly, monthly or yearly
    pub repeat: Option<String>,
    pub location: Option<String>,
    pub calendar: Option<String>,
    /// Mail addresses
    pub invite: Option<Vec<String>>,
}

impl Arguments {
    pub fn of(call: &Call<'_>) -> Result<Self> {
        let mut all: Self = call.parse()?;
        let Self {
            add, r#move, cancel, on, at, day, time, end, last_day, timezone, repeat, location, calendar, ..
        } = &mut all;
        for text in [add, r#move, cancel, on, at, day, time, end, last_day, timezone, repeat, location, calendar] {
            *text = given(text.take());
        }
        let asked = [&all.add, &all.r#move, &all.cancel].into_iter().flatten().count();
        ensure!(asked == 1, "give one of `add`, `move` and `cancel`");
        (all.minutes, all.later) = (all.minutes.filter(|it| *it > 0), all.later.filter(|it| *it != 0));
        // Small models give the new day twice. Nothing moves to where it is.
        all.on.take_if(|on| Some(&*on) == all.day.as_ref() && all.time.is_none() && all.later.is_none());
        Ok(all)
    }

    /// The one event that is to be moved or cancelled. Of a series, the next.
    pub fn target(&self, call: &Call<'_>) -> Result<Option<Entry>> {
        let Some(words) = self.r#move.as_ref().or(self.cancel.as_ref()) else { return Ok(None) };
        let (clock, diary, today) = (&call.store.clock, &call.memory.diary, call.store.clock.today());
        let (first, last) = match &self.on {
            Some(on) => schedule::days_between(Some(on), None, today)?,
            None => (today, today + 1.year()),
        };
        let people: Vec<String> = Directory::read(call.memory).everyone().flat_map(|it| it.names()).collect();
        let is_name = |word: &str| people.iter().any(|name| fold(name).split(' ').next() == Some(word));
        let (name, at) = (Name::new(words).knowing(is_name), self.at.as_deref().map(schedule::time_named).transpose()?);
        let mut agenda = diary.calendars.select(|_| diary.span(first, last), |it| name.fit(it).is_some(), usize::MAX);
        let found = &mut agenda.entries;
        found.retain(|entry| at.is_none_or(|at| clock.local(entry.start).time() == at));
        let fit = name.keep_best(found);
        if found.iter().any(|entry| entry.end > clock.now()) && self.on.is_none() {
            found.retain(|entry| entry.end > clock.now());
        }
        // A copy on a calendar that can only be read is the same event.
        found.sort_by_key(|entry| (entry.start, !entry.is_writable()));
        let mut seen = std::collections::HashSet::new();
        found.retain(|entry| seen.insert(entry.event.uid.clone()));
        let named =
            |it: &Entry| format!("“{}” on {}", listing::own_title(it), listing::hours(clock, it.event.times, None));
        let offered = found.iter().take(MOST_OFFERED).map(named).collect::<Vec<_>>().join(", or ");
        match &found[..] {
            [] if self.on.is_some() => {
                let nearest =
                    Self { r#move: Some(words.clone()), at: self.at.clone(), ..Self::default() }.target(call)?;
                // A small model makes the present day up. That does no harm if only one such event is to be moved.
                let is_safe =
                    |it: &Entry| call.model.tools == Offer::Chosen && self.r#move.is_some() && !it.event.repeats();
                match nearest {
                    Some(other) if !is_safe(&other) => {
                        bail!("It is not {}. Do you mean {}?", listing::days_name(first, last), named(&other))
                    }
                    only => Ok(only),
                }
            }
            [] => {
                let troubles: String =
                    agenda.troubles.iter().map(|it| format!(" {}", listing::trouble(clock, it))).collect();
                bail!("I find no event “{words}” to come.{troubles}")
            }
            [only] if fit > Some(Fit::SomeWords) => Ok(Some(only.clone())),
            _ => bail!("I have changed nothing. Do you mean {offered}? Please ask again with its title and its day."),
        }
    }

    /// "Friday" for an event that is weeks away is the Friday of its own week.
    fn new_day(&self, today: Date, present: Option<Date>) -> Result<Option<Date>> {
        let far = present.filter(|day| *day > today + 7.days());
        let week = far.map(|day| day - day.weekday().to_monday_one_offset().days());
        self.day.as_deref().map(|words| schedule::one_day(words, today, week)).transpose()
    }

    pub fn last_day(&self, first: Date) -> Result<Option<Date>> {
        self.last_day
            .as_deref()
            .map(|words| Ok(schedule::days_between(Some(words), None, first)?.1.max(first)))
            .transpose()
    }

    /// `present` are the times of an event that is moved. What the call leaves out of them stays.
    pub fn times(&self, clock: &Clock, present: Option<Times>) -> Result<Times> {
        let zone = self.timezone.as_deref().map(schedule::zone_meant).transpose()?.unwrap_or(clock.zone());
        let span = present.map(|times| times.span(&zone));
        let (began, now) = (span.map(|(start, _)| zone.to_datetime(start)), zone.to_datetime(clock.now()));
        let (day, time) = (
            self.new_day(now.date(), began.map(|it| it.date()))?,
            self.time.as_deref().map(schedule::time_named).transpose()?,
        );
        let is_changed = present.is_some() && (self.later.is_some() || self.end.is_some() || self.minutes.is_some());
        ensure!(day.is_some() || time.is_some() || is_changed, "When should it be?");
        let next = if time.is_some_and(|time| time <= now.time()) { now.date().tomorrow()? } else { now.date() };
        let mut day = day.or(began.map(|it| it.date())).unwrap_or(next);
        while self.repeat.as_deref() == Some("weekdays") && day.weekday().to_monday_one_offset() > 5 {
            day = day.tomorrow()?;
        }
        let last = self.last_day(day)?.filter(|_| self.repeat.is_none());
        let timed = span.filter(|_| matches!(present, Some(Times::Between(..))));
        let Some(time) = time.or(timed.and(began).map(|it| it.time())) else {
            let days = if let Some(Times::Days(first, end)) = present { end - first } else { 1.day() };
            let day = day.checked_add((self.later.unwrap_or(0) / 1440).days())?;
            return Ok(Times::Days(day, last.map_or(day.checked_add(days), Date::tomorrow)?));
        };
        let later = self.later.filter(|_| self.time.is_none()).unwrap_or(0);
        let start = zone.to_timestamp(day.to_datetime(time))?.checked_add(SignedDuration::from_mins(later.into()))?;
        let end = match (self.end.as_deref().map(schedule::time_named).transpose()?, self.minutes) {
            (Some(end), _) => {
                zone.to_timestamp(last.unwrap_or(if end <= time { day.tomorrow()? } else { day }).to_datetime(end))?
            }
            (_, Some(minutes)) => start.checked_add(SignedDuration::from_mins(minutes.into()))?,
            _ if let Some(last) = last.filter(|last| *last > day) => zone.to_timestamp(last.to_datetime(time))?,
            _ if let Some(Times::Days(first, end)) = present
                && (end - first).get_days() > 1 =>
            {
                zone.to_timestamp(day.checked_add(end - first)?.into())?
            }
            _ => start.checked_add(timed.map_or(USUAL_LENGTH, |(from, to)| to.duration_since(from)))?,
        };
        ensure!(start <= end, "It would end before it starts.");
        Ok(Times::Between(start, end))
    }

    /// The `RRULE` of a new event, and the same in words.
    pub fn rule(&self, clock: &Clock, times: Times) -> Result<Option<(String, String)>> {
        let Some(typed) = self.repeat.as_ref().map(|it| it.to_lowercase()) else { return Ok(None) };
        let unknown = || format!("`repeat` is one of {}", REPEATS.map(|(word, _)| word).join(", "));
        let (word, rule) = REPEATS.iter().find(|(word, _)| *word == typed).with_context(unknown)?;
        let first = clock.local(times.span(&clock.zone()).0).date();
        // A month that has no such day would be skipped.
        let or_last: String = (28..first.day()).map(|day| format!("{day},")).collect();
        let rule = match *word == "monthly" && first.day() > 28 {
            true => format!("{rule};BYMONTHDAY={or_last}{};BYSETPOS=-1", first.day()),
            false => (*rule).into(),
        };
        let Some(last) = self.last_day(first)? else {
            return Ok(Some((rule, format!(", repeating {word}"))));
        };
        let until = match times {
            Times::Days(..) => last.strftime("%Y%m%d").to_string(),
            Times::Between(..) => {
                clock.zone().to_timestamp(last.at(23, 59, 59, 0))?.strftime("%Y%m%dT%H%M%SZ").to_string()
            }
        };
        Ok(Some((format!("{rule};UNTIL={until}"), format!(", repeating {word} until {last}"))))
    }
}
