//! How often each door may be used.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use axum::http::StatusCode;
use crab_store::clock::Clock;
use crab_store::mutex::lock;

use super::fault::Fault;

pub const WINDOW: Duration = Duration::from_mins(1);

/// Each is counted by itself, so that a stranger's tries use up nothing of the owner's.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Door {
    Page,
    Api,
    Hook(String),
    /// Tries with a wrong token or secret. Links and cookies are past guessing.
    Wrong,
}

pub struct Rates {
    clock: Clock,
    /// When each one's minute began, and its requests since.
    counts: Mutex<HashMap<Door, (Duration, usize)>>,
}

impl Rates {
    pub fn new(clock: &Clock) -> Self {
        Self { clock: clock.clone(), counts: Mutex::default() }
    }

    /// Counts `more` requests, and fails past the limit.
    pub fn count(&self, door: Door, more: usize) -> Result<(), Fault> {
        let (most, what) = match door {
            Door::Page => (1200, "requests"),
            Door::Api => (120, "requests"),
            Door::Hook(_) => (60, "deliveries"),
            Door::Wrong => (30, "wrong tries"),
        };
        let (now, mut counts) = (self.clock.elapsed(), lock(&self.counts));
        counts.retain(|_, (start, _)| now < *start + WINDOW);
        let (_, count) = counts.entry(door).or_insert((now, 0));
        *count += more;
        let refusal = format!("That is more than {most} {what} in a minute. Wait, and try again.");
        if *count <= most { Ok(()) } else { Err(Fault(StatusCode::TOO_MANY_REQUESTS, refusal)) }
    }
}
