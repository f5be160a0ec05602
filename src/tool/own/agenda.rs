//! What is on the owner's calendars, and when nothing is.

use std::time::Duration;

use anyhow::{Result, ensure};
use crab_calendar::{Entry, Times};
use crab_model::{object, words_of};
use crab_store::config::Offer;
use crab_store::dates::{self, Lean};
use jiff::civil::{Date, time};
use jiff::{SignedDuration, Timestamp, ToSpan};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::diary::naming::Name;
use crate::diary::{self, listing};
use crate::notebook::Memory;
use crate::schedule;
use crate::tool::{About, Call, Effect, Form, Links, Output, Permit, Tool, form, given};

const MOST_EVENTS: usize = 60;
const EACH_SIDE: usize = 3;
const MOST_FREE_DAYS: usize = 14;
/// A search follows a series this far each way.
const REACH: SignedDuration = SignedDuration::from_hours(400 * 24);

pub struct Agenda;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct Arguments {
    /// In English: tomorrow, Friday, next week, 2027-01-14. Default: today
    day: Option<String>,
    /// The last day
    to: Option<String>,
    /// Words of an event, to get its last and next times and its notes
    find: Option<String>,
    /// List the free time between 08:00 and 20:00 instead
    free: Option<bool>,
    /// The shortest free time that counts
    minutes: Option<u16>,
}

fn found(call: &Call<'_>, words: &str, days: Option<(Date, Date)>) -> Output {
    let (clock, diary, name) = (&call.store.clock, &call.memory.diary, Name::new(words));
    let now = clock.now();
    let always = |repeats| if repeats { (now - REACH, now + REACH) } else { (Timestamp::UNIX_EPOCH, Timestamp::MAX) };
    let span = |repeats| days.map_or_else(|| always(repeats), |(first, last)| diary.span(first, last));
    let mut agenda = diary.calendars.select(span, |event| name.fit(event).is_some(), usize::MAX);
    name.keep_best(&mut agenda.entries);
    let (past, coming): (Vec<&Entry>, Vec<_>) = agenda.entries.iter().partition(|entry| entry.end <= now);
    let last = past.iter().rev().zip(["Last", "Before that", "Before that"]);
    let shown: Vec<_> = coming.iter().zip(["Next", "Then", "Then"]).chain(last).collect();
    let mut lines: Vec<String> =
        shown.iter().map(|(it, when)| format!("{when}: {}", listing::line(clock, it, None))).collect();
    let notes = shown.first().map(|(entry, _)| &entry.details().description).filter(|notes| !notes.is_empty());
    lines.splice(lines.len().min(1)..lines.len().min(1), notes.map(|notes| format!("Its notes: {notes}")));
    lines.extend((coming.len().max(past.len()) > EACH_SIDE).then(|| "There are more.".into()));
    lines.extend(shown.is_empty().then(|| "No such event is on the calendar.".into()));
    lines.extend(listing::remarks(clock, &agenda, true));
    Output::marked(lines.join("\n"), shown.iter().any(|(entry, _)| entry.is_outside()))
}

fn free(call: &Call<'_>, first: Date, last: Date, minutes: u16) -> Result<String> {
    let (clock, least) = (&call.store.clock, SignedDuration::from_mins(minutes.max(1).into()));
    let days: Vec<Date> = first
        .max(clock.today().min(last))
        .series(1.day())
        .take_while(|day| *day <= last)
        .take(MOST_FREE_DAYS)
        .collect();
    let agenda = call.memory.diary.days(days[0], days[days.len() - 1]);
    let remarks = listing::remarks(clock, &agenda, true);
    ensure!(agenda.troubles.iter().all(|it| it.copied.is_some()), "I cannot tell. {}", remarks.join(" "));
    let mut lines = vec!["Free between 08:00 and 20:00:".to_owned()];
    for day in days {
        let at = |hour| clock.zone().to_timestamp(day.to_datetime(time(hour, 0, 0, 0)));
        let from = if day == clock.today() { at(8)?.max(clock.now()) } else { at(8)? };
        let gaps = diary::free_time(&agenda.entries, from, at(20)?, least).into_iter();
        let gaps = gaps.map(|(start, end)| listing::hours(clock, Times::Between(start, end), Some(day)));
        let is_on = |it: &&Entry| matches!(it.event.times, Times::Days(first, end) if (first..end).contains(&day));
        let whole = agenda.entries.iter().filter(is_on).map(|it| format!("; all day: {}", listing::own_title(it)));
        let gaps = gaps.reduce(|all, next| format!("{all}, {next}")).unwrap_or("none".into());
        lines.push(format!("- {}: {gaps}{}", listing::day_name(day), whole.collect::<String>()));
    }
    Ok([lines, remarks].concat().join("\n"))
}

#[async_trait::async_trait]
impl Tool for Agenda {
    fn about(&self) -> About {
        About {
            intents: &[("view_calendar", &[])],
            source: Some("calendar"),
            needs: |store| !store.config.calendars.is_empty(),
            links: Links::InNotes,
            only_reads: true,
            ..About::new::<Arguments>(
                "agenda",
                "Read the owner's calendar: events and meetings on some days, or free time.",
            )
        }
    }

    fn form(&self, _: &Memory, said: &str) -> Result<Form> {
        let shapes = [
            json!({ "show": { "const": true }, "day": form::text() }),
            json!({ "find": words_of(said) }),
            json!({ "free": { "const": true }, "day": form::text() }),
        ];
        Ok(Form { shapes: shapes.map(object).into(), ..Form::default() })
    }

    fn effects(&self, call: &Call<'_>) -> Result<Vec<Effect>> {
        ensure!(!call.store.config.calendars.is_empty(), listing::NO_CALENDAR);
        Ok(vec![Effect::Read])
    }

    async fn run(&self, call: &Call<'_>, _: Permit) -> Result<Output> {
        let Arguments { day, to, find, free: is_free, minutes } = call.parse()?;
        let (clock, [day, to, mut find]) = (&call.store.clock, [day, to, find].map(given));
        let (mut first, mut last) = schedule::days_between(day.as_deref(), to.as_deref(), clock.today())?;
        call.memory.diary.calendars.refresh(Duration::ZERO).await;
        // A small model may search for "busy next week", and must not conclude that nothing is on.
        if let Some(days) = find.as_ref().and_then(|words| dates::find(words, clock.today(), Lean::Future).pop())
            && call.model.tools == Offer::Chosen
        {
            (first, last, find) = (days.first, days.last, None);
        }
        Ok(call.shown_if_chosen(match find {
            _ if is_free == Some(true) => free(call, first, last, minutes.unwrap_or(30))?.into(),
            Some(words) => found(call, &words, day.or(to).map(|_| (first, last))),
            None => {
                let agenda = call.memory.diary.days(first, last);
                let is_outside = agenda.entries.iter().take(MOST_EVENTS).any(Entry::is_outside);
                Output::marked(listing::text(clock, &agenda, (first, last), MOST_EVENTS, !is_outside), is_outside)
            }
        }))
    }
}
