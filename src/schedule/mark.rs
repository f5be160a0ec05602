//! How far each reminder has run, through renames, edits, moves and a clock that is set back.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::Duration;

use crab_store::content::{FileName, Structure};
use jiff::{SignedDuration, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::leap::SLIP;
use super::{Reminder, Repeat, Rule, properties, zone_named};

/// Runs are not counted beyond this many.
const MOST_MISSED: usize = 1000;
/// A clock that goes back repeats no run of this long. With no end to it, a year back would be a year of silence.
const REMEMBERED: SignedDuration = SignedDuration::from_hours(31 * 24);

/// This is a stored format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Mark {
    /// Stays with the reminder through renames and edits.
    pub serial: String,
    #[schemars(with = "FileName")]
    pub path: PathBuf,
    pub id: Option<String>,
    /// Its schedule and then its zone, by which an edit or a move is noticed. Empty while it is not active.
    #[schemars(with = "Structure")]
    pub rule: Vec<String>,
    #[schemars(with = "Structure")]
    pub through: Timestamp,
}

pub struct Due {
    /// The latest of the runs that are due.
    pub time: Timestamp,
    pub earlier: usize,
    /// The first of them, which names them all however late they are sent.
    pub first: Timestamp,
}

impl Mark {
    /// How far it has run, if only its zone has changed. What has run by the old clock on the wall has run by the
    /// new one, so a move west repeats nothing, and what a move east jumps over comes late.
    fn moved(&self, schedule: &[String], rule: &Rule) -> Option<Timestamp> {
        let left = zone_named(self.rule.split_last().filter(|(_, known)| *known == schedule)?.0).ok()?;
        match rule.repeat.as_ref().is_some_and(Repeat::is_elapsed_time) {
            true => Some(self.through),
            false => rule.instant(self.through.to_zoned_datetime(left).datetime()),
        }
    }

    pub fn retired(&self) -> Self {
        Self { rule: Vec::new(), ..self.clone() }
    }

    pub fn due(&self, reminder: &Reminder, now: Timestamp) -> Option<Due> {
        let runs = reminder.rule.runs_after(self.through);
        let runs: Vec<Timestamp> = runs.take_while(|run| *run <= now).take(MOST_MISSED + 1).collect();
        let time = if runs.len() > MOST_MISSED { now } else { *runs.last()? };
        Some(Due { time, earlier: runs.len() - 1, first: runs[0] })
    }
}

/// A reminder's latest mark, and what the earlier ones show.
struct Track {
    mark: Mark,
    recorded: Timestamp,
    /// The recent runs that came under the mark's rule.
    runs: BTreeSet<Timestamp>,
}

impl Track {
    /// The mark follows a clock that was set back, and steps over the runs that have come.
    fn through(&self, now: Timestamp) -> Timestamp {
        let is_set_back = self.recorded.duration_since(now) > SLIP;
        let through = if is_set_back { self.mark.through.min(now - Duration::from_mins(1)) } else { self.mark.through };
        self.runs.range(..=now).next_back().map_or(through, |run| through.max(*run))
    }
}

#[derive(Default)]
pub(super) struct Marks {
    /// By serial.
    tracks: HashMap<String, Track>,
    serials: HashMap<PathBuf, String>,
}

/// What a renamed file is known by: its id, or else its rule.
fn likeness<'a>(id: &'a Option<String>, rule: &'a [String]) -> &'a [String] {
    if id.is_some() { id.as_slice() } else { rule }
}

impl Marks {
    pub fn take(&mut self, recorded: Timestamp, mark: Mark) {
        let mut runs = BTreeSet::new();
        if let Some(mut before) = self.tracks.remove(&mark.serial) {
            self.serials.remove(&before.mark.path);
            if before.mark.rule == mark.rule {
                runs = before.runs.split_off(&mark.through.checked_sub(REMEMBERED).unwrap_or(Timestamp::MIN));
                runs.extend((mark.through > before.mark.through).then_some(mark.through));
            }
        }
        if let Some(replaced) = self.serials.insert(mark.path.clone(), mark.serial.clone()) {
            self.tracks.remove(&replaced);
        }
        self.tracks.insert(mark.serial.clone(), Track { mark, recorded, runs });
    }

    pub fn get(&self, serial: &str) -> Option<&Mark> {
        self.tracks.get(serial).map(|track| &track.mark)
    }

    pub fn active(&self) -> impl Iterator<Item = &Mark> {
        self.tracks.values().map(|track| &track.mark).filter(|mark| !mark.rule.is_empty())
    }

    /// How far each of `all` the active reminders has run, or where it starts if it is new or was edited.
    pub fn of(&self, all: &[Reminder], now: Timestamp) -> Vec<Mark> {
        let present: HashSet<&Path> = all.iter().map(|reminder| &*reminder.path).collect();
        let mut gone = HashMap::<&[String], Vec<&Track>>::new();
        for track in self.tracks.values().filter(|track| !present.contains(&*track.mark.path)) {
            gone.entry(likeness(&track.mark.id, &track.mark.rule)).or_default().push(track);
        }
        let mut copies = HashMap::<&String, usize>::new();
        all.iter().flat_map(|reminder| &reminder.id).for_each(|id| *copies.entry(id).or_default() += 1);
        let schedules: Vec<Vec<String>> =
            all.iter().map(|it| properties::of(&it.rule).into_iter().map(|(_, value)| value).collect()).collect();
        let rules = all.iter().zip(&schedules).map(|(reminder, schedule)| {
            schedule.iter().cloned().chain(reminder.rule.zone.iana_name().map(Into::into)).collect()
        });
        let rules: Vec<Vec<String>> = rules.collect();
        let marks = all.iter().zip(&schedules).zip(&rules).map(|((reminder, schedule), rule)| {
            let at_path = self.serials.get(&reminder.path).and_then(|serial| self.tracks.get(serial));
            let at_path = at_path.filter(|track| track.mark.id == reminder.id);
            let known = at_path.or_else(|| gone.get_mut(likeness(&reminder.id, rule))?.pop());
            let through = match known {
                Some(known) if known.mark.rule == *rule => known.through(now),
                _ => {
                    let is_original = reminder.id.as_ref().is_none_or(|id| copies[id] == 1);
                    first_through(reminder, known.map(|track| &track.mark), schedule, is_original, now)
                }
            };
            let serial =
                known.map_or_else(|| format!("r{}", crab_store::text::random_id(8)), |it| it.mark.serial.clone());
            Mark { serial, path: reminder.path.clone(), id: reminder.id.clone(), rule: rule.clone(), through }
        });
        marks.collect()
    }
}

/// Where a reminder starts that is new, or whose rule is not the `known` one.
fn first_through(
    reminder: &Reminder,
    known: Option<&Mark>,
    schedule: &[String],
    is_original: bool,
    now: Timestamp,
) -> Timestamp {
    // What would have run before the file was saved was not missed, unless the file says that it is older.
    let (rule, saved) = (&reminder.rule, reminder.saved.min(now));
    match (known, rule.start().map(|start| start - Duration::from_secs(1))) {
        (Some(known), _) if let Some(through) = known.moved(schedule, rule) => through,
        (Some(known), _) if !known.rule.is_empty() && Some(known.through) == rule.start() => known.through,
        (_, Some(start)) if rule.repeat.is_none() && (known.is_none() || rule.times.is_empty()) => start,
        (Some(known), _) => known.through.min(now).max(saved),
        (None, Some(start)) if is_original && let Some(created) = reminder.created => start.max(created),
        (None, _) => saved,
    }
}
