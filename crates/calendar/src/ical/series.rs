//! An event with its repetitions and exceptions, and its occurrences within a span of time.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use jiff::civil::{Date, DateTime};
use jiff::{SignedDuration, Timestamp, tz::TimeZone};

use super::details::Details;
use super::moment::{Clock, Length, Moment, Times};
use super::rule::Rule;
use super::zones::Zones;
use crate::lines::{self, Component};

/// The occurrences of one event in one listing.
pub const MOST_RUNS: usize = 5000;
const MOST_RULES: usize = 10;
/// No two wall clocks are further apart.
const ZONES_APART: SignedDuration = SignedDuration::from_hours(27);

#[derive(Clone, Debug)]
pub struct Occurrence {
    pub times: Times,
    pub details: Arc<Details>,
    pub uid: Arc<str>,
    /// Where the rule put it, if it is one of a series.
    pub(crate) slot: Option<Moment>,
}

impl Occurrence {
    pub fn repeats(&self) -> bool {
        self.slot.is_some()
    }
}

/// One `VEVENT`.
struct Part {
    start: Moment,
    length: Length,
    details: Arc<Details>,
    /// The occurrence that it stands in for, and whether for all later ones too.
    replaces: Option<(Moment, bool)>,
    version: i64,
    rules: Vec<Rule>,
    added: Vec<(Moment, Length)>,
    skipped: Vec<Moment>,
}

pub struct Series {
    uid: Arc<str>,
    first: Option<Part>,
    exceptions: Vec<Part>,
    /// Nothing of it lies outside, on any wall clock.
    bounds: (DateTime, DateTime),
}

impl Part {
    fn read(event: &Component, zones: &Zones<'_>) -> Result<Self> {
        ensure!(!event.is_cut_off, "it is cut off");
        let slot = event.line("RECURRENCE-ID");
        let start = zones.moment(event.line("DTSTART").or(slot).context("it has no start")?, None)?;
        let usual = Some(&start.clock);
        let length = match (event.line("DTEND"), event.line("DURATION")) {
            (Some(end), _) => start.until(&zones.moment(end, usual)?),
            (_, Some(duration)) => Length::read(duration.value())?,
            _ => Length::default(),
        };
        let until = |written: &str| {
            let end = Moment::read(written, Clock::Floating)?;
            Ok(match (&start.clock, &end.clock) {
                // Exchange ends whole days at the last one's midnight, written in UTC.
                (Clock::Day, Clock::Zone(_)) if end.wall.second() == 0 => start.wall_at(&end),
                (Clock::Day, _) | (_, Clock::Day) => end.wall.end_of_day(),
                _ => start.wall_at(&end),
            })
        };
        let each = |name| event.all(name).flat_map(|line| line.value().split_terminator(',').map(move |it| (line, it)));
        let added = each("RDATE").map(|(line, written)| {
            let (from, to) = written.split_once('/').unzip();
            let mut moment = zones.moment_in(line, from.unwrap_or(written), usual)?;
            if moment.clock == Clock::Day {
                moment = start.at(moment.wall.date().to_datetime(start.wall.time()));
            }
            let own =
                to.map(|to| Length::read(to).or_else(|_| zones.moment_in(line, to, usual).map(|it| moment.until(&it))));
            Ok((moment, own.transpose()?.unwrap_or(length)))
        });
        ensure!(event.all("RRULE").count() <= MOST_RULES, "it has more than {MOST_RULES} rules");
        let replaced = slot.map(|line| zones.moment(line, usual).map(|it| (it, line.parameter("RANGE").is_some())));
        Ok(Self {
            details: Arc::new(Details::read(event)),
            replaces: replaced.transpose()?,
            version: event.words("SEQUENCE").parse().unwrap_or(0),
            rules: event.all("RRULE").map(|it| Rule::read(it.value(), start.wall, until)).collect::<Result<_>>()?,
            added: added.collect::<Result<_>>()?,
            skipped: each("EXDATE").map(|(line, it)| zones.moment_in(line, it, usual)).collect::<Result<_>>()?,
            start: start.clone(),
            length,
        })
    }
}

/// Moments that name occurrences of a series. A bare date names all on that day.
#[derive(Default)]
struct Slots {
    walls: HashSet<DateTime>,
    days: HashSet<Date>,
}

impl Slots {
    fn of<'a>(start: &Moment, moments: impl Iterator<Item = &'a Moment>) -> Self {
        let mut slots = Self::default();
        for moment in moments {
            match moment.clock {
                Clock::Day => slots.days.insert(moment.wall.date()),
                _ => slots.walls.insert(start.wall_at(moment)),
            };
        }
        slots
    }

    fn have(&self, wall: DateTime) -> bool {
        self.walls.contains(&wall) || self.days.contains(&wall.date())
    }
}

/// Whether two moments name the same occurrence of a series that starts on the clock of `slot`.
pub fn is_same_slot(slot: &Moment, other: &Moment) -> bool {
    Slots::of(slot, [other].into_iter()).have(slot.wall_at(slot))
}

impl Series {
    fn new(uid: Arc<str>, first: Option<Part>, exceptions: Vec<Part>) -> Self {
        let mut bounds = (DateTime::MAX, DateTime::MIN);
        for part in first.iter().chain(&exceptions) {
            let ends = part.rules.iter().map(|rule| (rule.until, part.length));
            let added = part.added.iter().map(|(moment, length)| (moment.wall, *length));
            for (wall, length) in ends.chain(added).chain([(part.start.wall, part.length)]) {
                let margin = length.roughly() + ZONES_APART;
                bounds = (bounds.0.min(wall.saturating_sub(margin)), bounds.1.max(wall.saturating_add(margin * 2)));
            }
            if let Some((_, true)) = part.replaces {
                bounds.1 = DateTime::MAX;
            }
        }
        Self { uid, first, exceptions, bounds }
    }

    pub fn details(&self) -> impl Iterator<Item = &Details> {
        self.first.iter().chain(&self.exceptions).map(|part| &*part.details)
    }

    pub fn repeats(&self) -> bool {
        self.first.as_ref().is_none_or(|first| !first.rules.is_empty() || !first.added.is_empty())
    }

    /// Whether it may have an occurrence between these times in UTC. This is all that most events cost a listing.
    pub fn is_near(&self, from: DateTime, to: DateTime) -> bool {
        self.bounds.0 <= to && from <= self.bounds.1
    }

    /// In no order. Also whether a limit cut them off.
    pub fn between(&self, from: Timestamp, to: Timestamp, owners: &TimeZone) -> (Vec<Occurrence>, bool) {
        let (mut found, mut is_cut_off) = (Vec::new(), false);
        let mut add = |start: &Moment, length: Length, part: &Part, slot: Option<Moment>| {
            let times = start.lasting(length, owners);
            if times.overlap(from, to, owners) && !part.details.is_cancelled {
                found.push(Occurrence { times, details: part.details.clone(), uid: self.uid.clone(), slot });
            }
        };
        let exceptions = || self.exceptions.iter().filter_map(|part| Some((part, part.replaces.as_ref()?)));
        let Some(first) = &self.first else {
            exceptions().for_each(|(part, (slot, _))| add(&part.start, part.length, part, Some(slot.clone())));
            return (found, false);
        };
        let start = &first.start;
        let skipped = Slots::of(start, first.skipped.iter());
        let replaced = Slots::of(start, exceptions().map(|(_, (slot, _))| slot));
        for (part, (slot, _)) in exceptions().filter(|(_, (slot, _))| !skipped.have(start.wall_at(slot))) {
            add(&part.start, part.length, part, Some(slot.clone()));
        }
        let onward = exceptions().filter(|(_, (_, is_onward))| *is_onward).map(|(part, (slot, _))| {
            (start.wall_at(slot), (part, start.wall_at(&part.start).duration_since(start.wall_at(slot))))
        });
        let onward: BTreeMap<DateTime, (&Part, SignedDuration)> = onward.collect();

        let margins = onward.values().map(|(part, shift)| part.length.roughly() + shift.abs());
        let margin = margins.fold(first.length.roughly(), SignedDuration::max) + SignedDuration::from_hours(1);
        let wall = |time| start.zone(owners).to_datetime(time);
        let before = if start.clock == Clock::Day { margin + SignedDuration::from_hours(24) } else { margin };
        let window = (wall(from).saturating_sub(before), wall(to).saturating_add(margin));
        let mut runs = first.added.clone();
        // A series that was deleted from its first day on ends before it starts.
        if first.rules.is_empty() || first.rules.iter().any(|rule| rule.until >= start.wall) {
            runs.push((start.clone(), first.length));
        }
        for rule in &first.rules {
            let (walls, is_cut) = rule.runs(window.0, window.1, MOST_RUNS);
            runs.extend(walls.into_iter().map(|wall| (start.at(wall), first.length)));
            is_cut_off |= is_cut;
        }
        let mut seen = HashSet::new();
        for (run, length) in runs {
            let wall = start.wall_at(&run);
            if seen.insert(wall) && !skipped.have(wall) && !replaced.have(wall) {
                let slot = self.repeats().then(|| if run.clock == start.clock { run.clone() } else { start.at(wall) });
                match onward.range(..=wall).next_back() {
                    Some((_, (part, shift))) => add(&start.at(wall.saturating_add(*shift)), part.length, part, slot),
                    None => add(&run, length, first, slot),
                }
            }
        }
        (found, is_cut_off)
    }
}

/// An event that cannot be read.
#[derive(Default)]
pub struct Unread {
    pub details: Details,
    pub cause: String,
    /// The year and month of its start as they are written, unless it repeats.
    month: Option<String>,
}

impl Unread {
    pub fn because(cause: &str) -> Self {
        Self { cause: cause.into(), ..Self::default() }
    }

    pub fn may_lie_within(&self, (from, to): (DateTime, DateTime)) -> bool {
        let [first, last] = [from, to].map(|time| time.strftime("%Y%m").to_string());
        self.month.as_ref().is_none_or(|month| (&first..=&last).contains(&month))
    }
}

/// What a file or one of a server's items holds.
#[derive(Default)]
pub struct Read {
    pub series: Vec<Series>,
    pub faults: Vec<Unread>,
    /// What the calendar calls itself.
    pub name: String,
}

pub fn read(text: &str) -> Read {
    let (mut read, mut parts) = (Read::default(), BTreeMap::<String, Vec<Part>>::new());
    for calendar in lines::read(text) {
        let zones = Zones::of(&calendar);
        read.name = calendar.words("X-WR-CALNAME");
        for event in calendar.within("VEVENT") {
            let uid = || event.line("UID").map_or_else(|| event.text(), |uid| uid.value().into());
            match Part::read(event, &zones) {
                Ok(part) => parts.entry(uid()).or_default().push(part),
                Err(error) => read.faults.push(Unread {
                    details: Details::read(event),
                    cause: error.to_string(),
                    month: event
                        .line("RRULE")
                        .is_none()
                        .then(|| event.words("DTSTART").replace('-', "").chars().take(6).collect()),
                }),
            }
        }
    }
    for (uid, mut parts) in parts {
        parts.reverse();
        parts.sort_by_key(|part| -part.version);
        let (mut exceptions, mut firsts): (Vec<_>, Vec<_>) = parts.into_iter().partition(|it| it.replaces.is_some());
        let mut slots = HashSet::new();
        exceptions.retain(|part| {
            part.replaces
                .iter()
                .all(|(slot, _)| slots.insert(slot.lasting(Length::default(), &TimeZone::UTC).span(&TimeZone::UTC)))
        });
        // Some programs give many events one id. Only a later version, or a copy, takes an event's place.
        let (latest, mut copies) = (firsts.first().map(|part| part.version), HashSet::new());
        firsts.retain(|part| {
            Some(part.version) == latest && copies.insert((part.start.wall, part.details.title.clone()))
        });
        // Some programs leave behind the later half of a series that was split and then cut short.
        exceptions.retain(|part| {
            let slot = part.replaces.as_ref().map(|(slot, _)| slot.wall);
            let has_ended =
                |first: &Part| !first.rules.is_empty() && first.rules.iter().all(|it| Some(it.until) < slot);
            part.rules.is_empty()
                || !firsts.first().is_some_and(|first| part.version < first.version && has_ended(first))
        });
        let (uid, mut firsts): (Arc<str>, _) = (uid.into(), firsts.into_iter());
        read.series.push(Series::new(uid.clone(), firsts.next(), exceptions));
        read.series.extend(firsts.map(|part| Series::new(uid.clone(), Some(part), Vec::new())));
    }
    read
}
