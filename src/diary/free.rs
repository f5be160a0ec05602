//! Where events overlap, and where there are none.

use crab_calendar::Entry;
use jiff::{SignedDuration, Timestamp};

/// `entries` are in order of their start.
pub fn clashes(entries: &[Entry]) -> impl Iterator<Item = (&Entry, &Entry)> {
    let busy = |from: usize| entries[from..].iter().enumerate().filter(|(_, it)| it.is_busy() && it.start < it.end);
    let pairs = busy(0).flat_map(move |(at, one)| {
        busy(at + 1).take_while(|(_, other)| other.start < one.end).map(move |(_, other)| (one, other))
    });
    // One event may be on two calendars.
    pairs.filter(|(one, other)| one.event.uid != other.event.uid || one.start != other.start)
}

/// The stretches between `from` and `to` that are at least so long.
pub fn free_time(
    entries: &[Entry],
    from: Timestamp,
    to: Timestamp,
    least: SignedDuration,
) -> Vec<(Timestamp, Timestamp)> {
    let busy =
        entries.iter().filter(|it| it.is_busy() && it.start < it.end && it.start < to).map(|it| (it.start, it.end));
    let (mut free, mut start) = (Vec::new(), from);
    for (begin, end) in busy.chain([(to, to)]) {
        free.extend((begin.duration_since(start) >= least).then_some((start, begin)));
        start = start.max(end);
    }
    free
}
