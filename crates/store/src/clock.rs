//! The time, real or set by a test.

use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::{Timestamp, ZonedDateTime, tz::TimeZone};
use tokio::sync::watch;

/// A monotonic timer stands still while a laptop sleeps, so long waits look at the wall this often.
const WALL_CHECK: Duration = Duration::from_secs(20);

#[derive(Debug)]
struct Zones {
    home: TimeZone,
    away: Option<TimeZone>,
}

/// Its clones share their time and their zone.
#[derive(Clone, Debug)]
pub struct Clock {
    zones: Arc<watch::Sender<Zones>>,
    /// The time, and how far it has been moved forward in all.
    manual: Option<Arc<watch::Sender<(Timestamp, Duration)>>>,
    started: Instant,
}

impl Clock {
    pub fn system(zone: TimeZone) -> Self {
        Self {
            zones: Arc::new(watch::Sender::new(Zones { home: zone, away: None })),
            manual: None,
            started: Instant::now(),
        }
    }

    /// A clock that moves only when told to.
    pub fn manual(start: Timestamp, zone: TimeZone) -> Self {
        Self { manual: Some(Arc::new(watch::Sender::new((start, Duration::ZERO)))), ..Self::system(zone) }
    }

    pub fn now(&self) -> Timestamp {
        self.manual.as_ref().map_or_else(Timestamp::now, |time| time.borrow().0)
    }

    /// The time that has passed since the clock was made. It never goes back, so waits and limits count by it.
    pub fn elapsed(&self) -> Duration {
        self.manual.as_ref().map_or_else(|| self.started.elapsed(), |time| time.borrow().1)
    }

    /// The time zone that the owner is in.
    pub fn zone(&self) -> TimeZone {
        let zones = self.zones.borrow();
        zones.away.as_ref().unwrap_or(&zones.home).clone()
    }

    /// The configured time zone, or else the system's.
    pub fn home_zone(&self) -> TimeZone {
        self.zones.borrow().home.clone()
    }

    /// A new home ends a stay elsewhere.
    pub fn set_home_zone(&self, home: TimeZone) {
        if home.iana_name() != self.home_zone().iana_name() {
            self.zones.send_replace(Zones { home, away: None });
        }
    }

    pub fn set_away_zone(&self, away: Option<TimeZone>) {
        self.zones.send_if_modified(|zones| std::mem::replace(&mut zones.away, away) != zones.away);
    }

    /// Waits until the owner is in another zone than `known`.
    pub async fn leave(&self, known: &TimeZone) {
        let _ = self.zones.subscribe().wait_for(|zones| zones.away.as_ref().unwrap_or(&zones.home) != known).await;
    }

    pub fn local(&self, time: Timestamp) -> ZonedDateTime {
        time.to_zoned_datetime(self.zone())
    }

    pub fn today(&self) -> jiff::civil::Date {
        self.local(self.now()).date()
    }

    /// Moves a manual clock. The system's clock ignores this.
    pub fn set(&self, time: Timestamp) {
        if let Some(manual) = &self.manual {
            manual.send_modify(|(now, elapsed)| {
                *elapsed += Duration::try_from(time.duration_since(*now)).unwrap_or_default();
                *now = time;
            });
        }
    }

    pub fn advance(&self, by: Duration) {
        self.set(self.now() + by);
    }

    /// Waits until the clock has been set back to before `time`.
    pub async fn fall_behind(&self, time: Timestamp) {
        let mut moves = self.manual.as_ref().map(|manual| manual.subscribe());
        while self.now() >= time {
            match &mut moves {
                Some(moves) => drop(moves.changed().await),
                None => tokio::time::sleep(WALL_CHECK).await,
            }
        }
    }

    /// A short pause between attempts. A manual clock jumps over it.
    pub async fn pause(&self, length: Duration) {
        match self.manual {
            Some(_) => self.advance(length),
            None => tokio::time::sleep(length).await,
        }
    }

    /// Waits until [`Self::elapsed`] is `length`.
    pub async fn outlast(&self, length: Duration) {
        match &self.manual {
            Some(manual) => drop(manual.subscribe().wait_for(|(_, elapsed)| *elapsed >= length).await),
            None => tokio::time::sleep(length.saturating_sub(self.elapsed())).await,
        }
    }

    /// Waits until the clock shows `deadline`.
    pub async fn reach(&self, deadline: Timestamp) {
        if let Some(manual) = &self.manual {
            let _ = manual.subscribe().wait_for(|(now, _)| *now >= deadline).await;
            return;
        }
        while let Ok(left) = Duration::try_from(deadline.duration_since(self.now())) {
            tokio::time::sleep(left.min(WALL_CHECK)).await;
        }
    }
}
