//! The time, real or set by a test.

use std::sync::Arc;
use std::time::Duration;

use jiff::{Timestamp, ZonedDateTime, tz::TimeZone};
use tokio::sync::watch;

/// A monotonic timer stands still while a laptop sleeps, so long waits look at the wall this often.
const WALL_CHECK: Duration = Duration::from_secs(20);

#[derive(Clone, Debug)]
pub struct Clock {
    zone: TimeZone,
    manual: Option<Arc<watch::Sender<Timestamp>>>,
}

impl Clock {
    pub fn system(zone: TimeZone) -> Self {
        Self { zone, manual: None }
    }

    /// A clock that moves only when told to.
    pub fn manual(start: Timestamp, zone: TimeZone) -> Self {
        Self { zone, manual: Some(Arc::new(watch::Sender::new(start))) }
    }

    pub fn now(&self) -> Timestamp {
        self.manual.as_ref().map_or_else(Timestamp::now, |time| *time.borrow())
    }

    /// The owner's time zone.
    pub fn zone(&self) -> &TimeZone {
        &self.zone
    }

    pub fn local(&self, time: Timestamp) -> ZonedDateTime {
        time.to_zoned_datetime(self.zone.clone())
    }

    pub fn today(&self) -> jiff::civil::Date {
        self.local(self.now()).date()
    }

    /// Moves a manual clock. The system's clock ignores this.
    pub fn set(&self, time: Timestamp) {
        if let Some(manual) = &self.manual {
            manual.send_replace(time);
        }
    }

    pub fn advance(&self, by: Duration) {
        self.set(self.now() + by);
    }

    /// A short pause between attempts. A manual clock jumps over it.
    pub async fn pause(&self, length: Duration) {
        match self.manual {
            Some(_) => self.advance(length),
            None => tokio::time::sleep(length).await,
        }
    }

    /// Waits until the clock shows `deadline`.
    pub async fn reach(&self, deadline: Timestamp) {
        if let Some(manual) = &self.manual {
            let _ = manual.subscribe().wait_for(|now| *now >= deadline).await;
            return;
        }
        while let Ok(left) = Duration::try_from(deadline.duration_since(self.now())) {
            tokio::time::sleep(left.min(WALL_CHECK)).await;
        }
    }
}
