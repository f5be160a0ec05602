//! The time zones that a calendar names: by their usual name, by Windows', or by a definition of its own.

use std::cell::RefCell;
use std::collections::HashMap;

use anyhow::{Context, Result};
use jiff::civil::{DateTime, date};
use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Timestamp};
use windows_timezones::WindowsTimezone;

use super::moment::{Clock, Moment, instant};
use super::rule::Rule;
use crate::lines::{Component, Line};

/// The years for which a calendar's own definition is followed.
const YEARS: [DateTime; 2] = [date(1960, 1, 1).at(0, 0, 0, 0), date(2110, 1, 1).at(0, 0, 0, 0)];
const MOST_CHANGES: usize = 200;
const MOST_DEFINED: usize = 40;
pub const STAMP: &str = "%Y%m%dT%H%M%S";

pub struct Zones<'a> {
    definitions: Vec<&'a Component>,
    /// That of a time which names none.
    usual: Clock,
    known: RefCell<HashMap<String, Option<TimeZone>>>,
}

/// Also from a name such as `/mozilla.org/20050126_1/Europe/Berlin`.
fn named(name: &str) -> Option<TimeZone> {
    let windows = || TimeZone::get(name.parse::<WindowsTimezone>().ok()?.tzdb_id()).ok();
    let ends = name.match_indices('/').take(4).filter_map(|(at, _)| name.get(at + 1..));
    [name].into_iter().chain(ends).find_map(|name| TimeZone::get(name).ok()).or_else(windows)
}

fn offset(part: &Component, name: &str) -> Option<i32> {
    let offset = jiff::fmt::strtime::parse("%z", part.line(name)?.value().replace(':', "")).ok()?.offset()?;
    Some(offset.seconds())
}

/// jiff takes a list of changes only in the zoneinfo format (RFC 8536), so they are put into that.
fn defined(definition: &Component) -> Option<TimeZone> {
    let mut changes: Vec<(i64, i32, i32)> = Vec::new();
    for part in definition.parts.iter().take(MOST_CHANGES) {
        let (before, after) = (offset(part, "TZOFFSETFROM")?, offset(part, "TZOFFSETTO")?);
        let zone = TimeZone::fixed(Offset::from_seconds(before).ok()?);
        let start = Moment::read(part.line("DTSTART")?.value(), Clock::Zone(zone.clone())).ok()?;
        let wall = |written: &str| Ok(start.wall_at(&Moment::read(written, Clock::Floating)?));
        let mut walls = vec![start.wall];
        walls.extend(part.all("RDATE").flat_map(|line| line.value().split(',')).filter_map(|it| wall(it).ok()));
        if let Some(rule) = part.line("RRULE") {
            walls.extend(Rule::read(rule.value(), start.wall, wall).ok()?.runs(YEARS[0], YEARS[1], MOST_CHANGES).0);
        }
        changes.extend(walls.into_iter().map(|wall| (instant(wall, &zone).as_second(), before, after)));
    }
    changes.sort();
    changes.dedup_by_key(|change| change.0);
    let mut offsets = vec![changes.first()?.1];
    for (.., after) in &changes {
        offsets.extend(Some(*after).filter(|after| !offsets.contains(after)));
    }
    let header = |changes: usize, offsets: usize| {
        let counts = [0, 0, 0, changes, offsets, 4].into_iter().flat_map(|count| (count as u32).to_be_bytes());
        b"TZif2".iter().copied().chain([0; 15]).chain(counts)
    };
    let mut file: Vec<u8> = header(0, 1).chain([0; 6]).chain(*b"OWN\0").collect();
    file.extend(header(changes.len(), offsets.len()).chain(changes.iter().flat_map(|change| change.0.to_be_bytes())));
    file.extend(changes.iter().map(|change| offsets.iter().position(|it| *it == change.2).unwrap_or(0) as u8));
    file.extend(offsets.iter().flat_map(|offset| offset.to_be_bytes().into_iter().chain([0, 0])).chain(*b"OWN\0\n\n"));
    TimeZone::tzif(&definition.words("TZID"), &file).ok()
}

impl<'a> Zones<'a> {
    pub fn of(calendar: &'a Component) -> Self {
        let definitions = calendar.parts.iter().filter(|part| part.name == "VTIMEZONE").take(MOST_DEFINED).collect();
        let usual = calendar.line("X-WR-TIMEZONE").and_then(|line| named(line.value()));
        Self { definitions, usual: usual.map_or(Clock::Floating, Clock::Zone), known: RefCell::default() }
    }

    fn zone(&self, name: &str) -> Result<TimeZone> {
        let find = || {
            let definition = self.definitions.iter().find(|it| it.words("TZID").trim_matches('"') == name);
            // A name such as EST or GMT is also used for a zone that has summer time.
            let is_vague = !name.contains(['/', ' ']) && name != "UTC";
            let own = || defined(definition?);
            if is_vague { own().or_else(|| named(name)) } else { named(name).or_else(own) }
        };
        self.known.borrow_mut().entry(name.into()).or_insert_with(find).clone().context("its time zone is unknown")
    }

    /// `written` is the line's value, or one of them. Without a zone of its own, it is on the `usual` clock.
    pub fn moment_in(&self, line: &Line, written: &str, usual: Option<&Clock>) -> Result<Moment> {
        let moment = Moment::read(written, Clock::Floating)?;
        let clock = match line.parameter("TZID").map(str::trim).filter(|name| !name.is_empty()) {
            _ if moment.clock != Clock::Floating => return Ok(moment),
            Some(name) => Clock::Zone(self.zone(name)?),
            None => usual.filter(|clock| **clock != Clock::Day).unwrap_or(&self.usual).clone(),
        };
        Ok(Moment { clock, ..moment })
    }

    pub fn moment(&self, line: &Line, usual: Option<&Clock>) -> Result<Moment> {
        self.moment_in(line, line.value(), usual)
    }
}

/// The definition that must go with an event which names `zone`, from a year before `start` for twenty years.
pub fn definition(name: &str, zone: &TimeZone, start: Timestamp) -> Component {
    let begin = start.checked_sub(SignedDuration::from_hours(366 * 24)).unwrap_or(start);
    let changes = zone.following(begin).take(42).map(|change| change.timestamp());
    let parts = [begin].into_iter().chain(changes).map(|time| {
        let (before, after) = (zone.to_offset(time - SignedDuration::from_secs(1)), zone.to_offset_info(time));
        let written = |offset: Offset| time.to_zoned_datetime(TimeZone::fixed(offset)).strftime("%z").to_string();
        let lines = [
            format!("DTSTART:{}", before.to_datetime(time).strftime(STAMP)),
            format!("TZOFFSETFROM:{}", written(before)),
            format!("TZOFFSETTO:{}", written(after.offset())),
        ];
        Component::new(if after.dst().is_dst() { "DAYLIGHT" } else { "STANDARD" }, lines)
    });
    Component { parts: parts.collect(), ..Component::new("VTIMEZONE", [format!("TZID:{name}")]) }
}
