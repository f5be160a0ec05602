//! The events that have passed, as recall is given them.

use std::collections::HashSet;

use crab_calendar::{Calendars, Entry};
use crab_recall::{PastEvent, fold};
use crab_store::{Store, text};
use jiff::{SignedDuration, Timestamp};

use super::listing;

/// A daily meeting would drown all else, so only a series' latest are recalled, from so far back.
const OF_A_SERIES: usize = 10;
const SERIES_REACH: SignedDuration = SignedDuration::from_hours(3 * 366 * 24);
const DESCRIPTION_TOKENS: usize = 60;

pub fn events(store: &Store, calendars: &Calendars, now: Timestamp) -> Vec<PastEvent> {
    let span = |repeats| (if repeats { now - SERIES_REACH } else { Timestamp::UNIX_EPOCH }, now);
    let entries = calendars.select(span, |event| !event.title.is_empty(), OF_A_SERIES).entries;
    let (mut titles, mut texts) = (HashSet::new(), HashSet::new());
    let mut past = |entry: &Entry| {
        let (details, start) = (entry.details(), store.clock.local(entry.start));
        let is_latest = titles.insert(fold(&details.title));
        let when = start.strftime(if entry.is_whole_day() { "%A %-d %B %Y" } else { "%A %-d %B %Y at %H:%M" });
        let more = text::clip(&details.description, DESCRIPTION_TOKENS);
        let text = store.masker.mask(format!("{}, on {when}. {more}", listing::what(entry)).trim());
        let (title, outside) = (store.masker.mask(&details.title), entry.is_outside());
        texts.insert(text.clone()).then_some(PastEvent { time: entry.start, title, text, is_latest, outside })
    };
    let mut events: Vec<_> =
        entries.iter().rev().filter(|it| it.end <= now && !it.is_declined()).filter_map(&mut past).collect();
    events.reverse();
    events
}
