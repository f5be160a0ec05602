//! A clock that jumps ahead. It looks like a long sleep, and is known for an error only when it comes back.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

/// A clock that is off by less is only being set, and nothing is made of it.
pub(super) const SLIP: SignedDuration = SignedDuration::from_hours(1);
/// More than a wrong time zone explains. What came less early than this does not come again.
const SHORTEST: SignedDuration = SignedDuration::from_hours(26);

/// A stretch of time in which the schedule was not looked at. This is a stored format.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Leap {
    pub from: Timestamp,
    pub to: Timestamp,
}

impl Leap {
    pub(super) fn between(from: Timestamp, to: Timestamp) -> Option<Self> {
        (to.duration_since(from) > SHORTEST).then_some(Self { from, to })
    }

    pub(super) fn passes_over(&self, time: Timestamp) -> bool {
        self.from < time && self.to.duration_since(time) > SLIP
    }

    /// Whether the clock is back in the time that it leapt over.
    pub(super) fn is_undone_at(&self, now: Timestamp) -> bool {
        self.from.duration_since(now) <= SLIP && self.to.duration_since(now) > SHORTEST
    }
}
