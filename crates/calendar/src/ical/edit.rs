//! The text of an event that is added, moved or cancelled. All that the change is not about stays as it was written.

use anyhow::{Context, Result, ensure};
use crab_store::text;
use jiff::{Timestamp, ToSpan, civil::DateTime, tz::TimeZone};

use super::details::MARK;
use super::moment::{Clock, Moment, Times};
use super::series::is_same_slot;
use super::zones::{self, STAMP, Zones};
use crate::lines::{self, Component, Line};

const GONE: &str = "the event is no longer as it was";
const IN_APP: &str = "that series is of an unusual kind, so please change it in your calendar app";
/// All that crab changes in an event.
const TIMES: [&str; 5] = ["DTSTART", "DTEND", "DURATION", "EXDATE", "RRULE"];
/// What a server sets by itself.
const BOOKKEEPING: [&str; 4] = ["DTSTAMP", "LAST-MODIFIED", "CREATED", "SEQUENCE"];

pub struct NewEvent {
    pub title: String,
    pub location: Option<String>,
    pub times: Times,
    /// As an `RRULE`.
    pub rule: Option<String>,
    pub invited: Vec<String>,
    /// A model worded it after it had read outside content.
    pub is_marked: bool,
}

fn in_utc(time: Timestamp) -> String {
    format!("{}Z", time.strftime(STAMP))
}

/// A line of this name for a time on the clock of `start`, which is an event's `DTSTART`.
fn like(start: &Line, name: &str, wall: DateTime) -> String {
    match start.parameter("TZID") {
        _ if !start.value().contains('T') => format!("{name};VALUE=DATE:{}", wall.strftime("%Y%m%d")),
        _ if start.value().ends_with('Z') => format!("{name}:{}Z", wall.strftime(STAMP)),
        Some(zone) if zone.contains([':', ';', ',']) => format!("{name};TZID=\"{zone}\":{}", wall.strftime(STAMP)),
        Some(zone) => format!("{name};TZID={zone}:{}", wall.strftime(STAMP)),
        None => format!("{name}:{}", wall.strftime(STAMP)),
    }
}

/// `zone` is the one in which `start` is read.
fn set_times(event: &mut Component, times: Times, start: &Line, zone: &TimeZone) {
    event.remove(&["DURATION"]);
    for (name, is_end) in [("DTSTART", false), ("DTEND", true)] {
        event.set(match times {
            Times::Days(first, end) => {
                format!("{name};VALUE=DATE:{}", if is_end { end } else { first }.strftime("%Y%m%d"))
            }
            Times::Between(from, to) => {
                let time = if is_end { to } else { from };
                // An hour that comes twice cannot be told on the wall clock.
                let is_plain =
                    start.value().contains('T') && zone.to_timestamp(zone.to_datetime(time)).ok() == Some(time);
                if is_plain { like(start, name, zone.to_datetime(time)) } else { format!("{name}:{}", in_utc(time)) }
            }
        });
    }
}

fn version(event: &Component) -> i64 {
    event.words("SEQUENCE").parse().unwrap_or(0)
}

fn stamp(event: &mut Component, version: i64, now: Timestamp) {
    event.set(format!("SEQUENCE:{version}"));
    event.set(format!("DTSTAMP:{}", in_utc(now)));
    event.set(format!("LAST-MODIFIED:{}", in_utc(now)));
}

fn is_event(part: &Component) -> bool {
    part.name == "VEVENT"
}

impl NewEvent {
    pub(crate) fn text(
        &self,
        uid: &str,
        organizer: Option<&String>,
        zone: &TimeZone,
        now: Timestamp,
    ) -> Result<String> {
        let mut calendar = Component::new("VCALENDAR", ["VERSION:2.0", "PRODID:-//crab//EN"].map(String::from));
        let mut event = Component::new("VEVENT", [format!("UID:{uid}")]);
        event.lines.push(Line::of_text("SUMMARY", &self.title));
        event.lines.extend(self.location.iter().map(|place| Line::of_text("LOCATION", place)));
        // Only a series needs its zone, to keep its hour when the clocks change.
        match zone.iana_name().filter(|_| self.rule.is_some() && matches!(self.times, Times::Between(..))) {
            Some(name) => {
                calendar.parts.push(zones::definition(name, zone, self.times.span(zone).0));
                set_times(&mut event, self.times, &Line::new(format!("DTSTART;TZID={name}:T")), zone);
            }
            None => set_times(&mut event, self.times, &Line::new("DTSTART:TZ".into()), &TimeZone::UTC),
        }
        let mut more = Vec::from_iter(self.rule.iter().map(|rule| format!("RRULE:{rule}")));
        more.extend(self.is_marked.then(|| format!("{MARK}:TRUE")));
        if !self.invited.is_empty() {
            let unknown =
                "I cannot invite anyone, since I do not know your address; give it as the calendar's `address`";
            more.push(format!("ORGANIZER:mailto:{}", organizer.context(unknown)?));
        }
        for address in &self.invited {
            let is_plain = address.chars().all(|it| it.is_alphanumeric() || "@.+-_'".contains(it));
            ensure!(is_plain && address.matches('@').count() == 1, "a guest is given by a bare mail address");
            more.push(format!("ATTENDEE;PARTSTAT=NEEDS-ACTION;RSVP=TRUE:mailto:{address}"));
        }
        event.lines.extend(more.into_iter().map(Line::new));
        stamp(&mut event, 0, now);
        calendar.parts.push(event);
        Ok(calendar.text())
    }
}

/// An item of a server, with the places of the series' first event and of the one that stands in for a slot.
struct Opened {
    calendar: Component,
    first: Option<usize>,
    exception: Option<usize>,
}

impl Opened {
    fn new(text: &str, slot: Option<&Moment>) -> Result<Self> {
        let mut calendar = lines::read(text).pop().context(GONE)?;
        // A stored event must not be a request, and servers refuse one.
        calendar.remove(&["METHOD"]);
        let zones = Zones::of(&calendar);
        let replaces = |part: &Component| {
            let own = part.line("RECURRENCE-ID").and_then(|line| zones.moment(line, slot.map(|it| &it.clock)).ok());
            slot.zip(own).is_some_and(|(slot, own)| is_same_slot(slot, &own))
        };
        let first = calendar.parts.iter().position(|part| is_event(part) && part.line("RECURRENCE-ID").is_none());
        let exception = calendar.parts.iter().rposition(replaces);
        Ok(Self { calendar, first, exception })
    }

    /// The line that names `slot`, written as the series' start is.
    fn naming(&self, name: &str, slot: &Moment) -> Result<String> {
        let line = self.first.and_then(|at| self.calendar.parts[at].line("DTSTART")).context(GONE)?;
        let start = Zones::of(&self.calendar).moment(line, None)?;
        let wall = match slot.clock {
            _ if slot.clock == start.clock => slot.wall,
            Clock::Day => slot.wall.date().to_datetime(start.wall.time()),
            _ => start.wall_at(slot),
        };
        Ok(like(line, name, wall))
    }

    fn ensure_simple(&self) -> Result<()> {
        let is_onward = |part: &Component| part.all("RECURRENCE-ID").any(|line| line.parameter("RANGE").is_some());
        let has_onward = self.calendar.parts.iter().any(is_onward);
        ensure!(!has_onward, IN_APP);
        Ok(())
    }
}

/// Of a series, only the occurrence in `slot` moves.
pub fn moved(text: &str, slot: Option<&Moment>, times: Times, owners: &TimeZone, now: Timestamp) -> Result<String> {
    let mut opened = Opened::new(text, slot)?;
    opened.ensure_simple()?;
    let at = match (opened.exception, slot) {
        (Some(at), _) => at,
        (None, None) => opened.first.context(GONE)?,
        (None, Some(slot)) => {
            let mut copy = opened.calendar.parts[opened.first.context(GONE)?].clone();
            copy.remove(&["RRULE", "RDATE", "EXDATE", "EXRULE"]);
            copy.set(opened.naming("RECURRENCE-ID", slot)?);
            opened.calendar.parts.push(copy);
            opened.calendar.parts.len() - 1
        }
    };
    let start = opened.calendar.parts[at].line("DTSTART").context(GONE)?.clone();
    let zone = Zones::of(&opened.calendar).moment(&start, None)?.zone(owners).clone();
    let event = &mut opened.calendar.parts[at];
    set_times(event, times, &start, &zone);
    stamp(event, version(event) + 1, now);
    Ok(opened.calendar.text())
}

/// The series without the occurrence in `slot`. Nothing if no event is left.
pub fn without(text: &str, slot: &Moment, now: Timestamp) -> Result<Option<String>> {
    let mut opened = Opened::new(text, Some(slot))?;
    opened.ensure_simple()?;
    if let Some(at) = opened.first {
        let skipped = Line::new(opened.naming("EXDATE", slot)?);
        let first = &mut opened.calendar.parts[at];
        first.lines.push(skipped);
        stamp(first, version(first) + 1, now);
    }
    opened.exception.map(|at| opened.calendar.parts.remove(at));
    Ok(opened.calendar.parts.iter().any(is_event).then(|| opened.calendar.text()))
}

/// The series without the occurrence in `slot` and all later ones. Nothing if that is its first.
pub fn ended(text: &str, slot: &Moment, now: Timestamp) -> Result<Option<String>> {
    let Opened { mut calendar, first: Some(at), .. } = Opened::new(text, None)? else { return Ok(None) };
    let read = calendar.clone();
    let (zones, first) = (Zones::of(&read), &mut calendar.parts[at]);
    let start = zones.moment(first.line("DTSTART").context(GONE)?, None)?;
    let cut = start.at(start.wall_at(slot));
    if cut.wall <= start.wall {
        return Ok(None);
    }
    ensure!(first.all("RRULE").count() == 1 && first.line("RDATE").is_none(), IN_APP);
    let last = cut.wall.checked_sub(1.second())?;
    let until = match &start.clock {
        Clock::Day => last.strftime("%Y%m%d").to_string(),
        Clock::Floating => last.strftime(STAMP).to_string(),
        Clock::Zone(zone) => in_utc(zone.to_timestamp(last)?),
    };
    let rule = first.words("RRULE").to_uppercase();
    let kept = rule.split_terminator(';').filter(|part| !part.starts_with("COUNT=") && !part.starts_with("UNTIL="));
    first.set(format!("RRULE:{};UNTIL={until}", kept.collect::<Vec<_>>().join(";")));
    stamp(first, version(first) + 1, now);
    let is_later = |line: &Line| zones.moment(line, Some(&start.clock)).is_ok_and(|it| start.wall_at(&it) >= cut.wall);
    calendar.parts.retain(|part| !part.line("RECURRENCE-ID").is_some_and(is_later));
    Ok(Some(calendar.text()))
}

/// `present` with the events and the times that `earlier` had. All else stays, such as what a guest has answered since.
/// It is a newer version than both, or guests' calendars would pass over it.
pub fn restored(earlier: &str, present: Option<&str>, now: Timestamp) -> Result<String> {
    let mut calendar = Opened::new(earlier, None)?.calendar;
    let present: Vec<Component> =
        lines::read(present.unwrap_or_default()).into_iter().flat_map(|it| it.parts).collect();
    let next = present.iter().chain(&calendar.parts).map(version).max().unwrap_or(0) + 1;
    for event in calendar.parts.iter_mut().filter(|part| is_event(part)) {
        let slot = event.words("RECURRENCE-ID");
        if let Some(own) = present.iter().find(|it| is_event(it) && it.words("RECURRENCE-ID") == slot) {
            let times = std::mem::replace(event, own.clone()).lines;
            event.remove(&TIMES);
            event.lines.extend(times.into_iter().filter(|line| TIMES.iter().any(|name| line.is(name))));
        }
        stamp(event, next, now);
    }
    Ok(calendar.text())
}

/// What a text says, however a server has ordered, escaped and stamped it.
pub fn gist(text: &str) -> Vec<Vec<String>> {
    fn said(part: &Component) -> Vec<String> {
        let is_said = |line: &&Line| !BOOKKEEPING.iter().any(|name| line.is(name));
        let each = part.lines.iter().filter(is_said).flat_map(|line| {
            let about = [Some(line.name()), line.parameter("TZID")].into_iter().flatten().collect::<String>();
            let words = text::one_line(&line.words());
            words.split_terminator([',', ';']).map(|it| format!("{about}:{}", it.trim())).collect::<Vec<_>>()
        });
        let mut all: Vec<String> = each.chain(part.parts.iter().flat_map(said)).collect();
        all.sort();
        all
    }
    let calendars = lines::read(text);
    let mut events: Vec<_> = calendars.iter().flat_map(|it| &it.parts).filter(|it| is_event(it)).map(said).collect();
    events.sort();
    events
}

/// A server's text with each line whole.
pub fn unfolded(text: &str) -> String {
    lines::read(text).iter().map(Component::text).collect()
}
