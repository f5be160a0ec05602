//! Keeps the time for reminders, nudges and the heartbeat.

mod round;

use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::Result;
use jiff::Timestamp;
use tokio::sync::Notify;

use super::core::Core;
use crate::schedule::{self, Ledger};
use crab_store::config::Config;
use crab_store::mutex::lock;
use crab_store::workspace::FolderWatch;
use round::Round;

/// Tasks and people are looked at this often, and so are reminders, in case the watcher missed a change.
const RESCAN: Duration = Duration::from_mins(5);
const RETRY: Duration = Duration::from_secs(20);
/// The time that an editor is given to finish writing.
const WRITING: Duration = Duration::from_millis(20);

#[derive(Default)]
pub(super) struct Timetable {
    /// Read when it is first needed.
    pub ledger: Mutex<Option<Ledger>>,
    /// Woken when a file changes or a message is delivered.
    pub changed: Arc<Notify>,
    pub last_heartbeat: Mutex<Option<Timestamp>>,
}

impl Core {
    pub(super) fn with_ledger<T>(&self, work: impl FnOnce(&mut Ledger) -> Result<T>) -> Result<T> {
        let mut held = lock(&self.timetable.ledger);
        let ledger = held.take().map_or_else(|| Ledger::load(&self.services.store.workspace), Ok)?;
        work(held.insert(ledger))
    }

    pub(super) fn is_quiet(&self, time: Timestamp) -> bool {
        self.services
            .store
            .config
            .schedule
            .quiet
            .is_some_and(|hours| hours.hold(self.services.store.clock.local(time).time()))
    }

    /// Fires reminders, nudges and the heartbeat for as long as the gateway runs.
    pub(super) async fn keep_time(&self) -> Result<()> {
        let clock = &self.services.store.clock;
        let watch = |root: &Path, folders: &[&str]| {
            let changed = self.timetable.changed.clone();
            FolderWatch::start(root, folders, move |_| changed.notify_one())
        };
        let mut watches = [
            watch(self.services.store.workspace.root(), &[schedule::FOLDER])?,
            watch(self.services.store.home.path(), &[])?,
        ];
        loop {
            for watch in &mut watches {
                watch.renew();
            }
            self.ensure_serving()?;
            if let Err(error) = self.follow_home_zone() {
                tracing::debug!("the time zone stays as it is: {}", error.root_cause());
            }
            let (now, zone, start) = (clock.now(), clock.zone(), Instant::now());
            // One part that fails holds up no other.
            let rerouted = self.reroute().map(|()| Timestamp::MAX);
            let parts = [rerouted, self.fire_in_turns().await, self.nudge().await, self.beat()].map(|next| {
                next.unwrap_or_else(|error| {
                    tracing::warn!("the schedule is held up: {}", error.root_cause());
                    now + RETRY
                })
            });
            // Every delivery wakes this, so it rests for as long as it has worked.
            let rest = start.elapsed().clamp(WRITING, RETRY);
            tokio::select! {
                () = clock.reach(parts.into_iter().fold(now + RESCAN, Timestamp::min)) => {}
                () = clock.fall_behind(now) => {}
                () = clock.leave(&zone) => {}
                () = self.timetable.changed.notified() => tokio::time::sleep(rest).await,
            }
        }
    }

    /// The time zone is the one setting that needs no restart.
    fn follow_home_zone(&self) -> Result<()> {
        let (services, path) = (&self.services, self.services.store.home.config_path());
        // An editor that saves in place leaves the file empty for a moment.
        if path.metadata()?.len() > 0 {
            services.store.clock.set_home_zone(Config::load(&path)?.zone());
        }
        schedule::end_overtaken_move(&services.store.workspace, &services.store.clock)
    }

    /// Without a gateway, only plain reminders for the terminal come.
    pub(super) fn fire_reminders(&self) -> Result<()> {
        loop {
            let mut round = Round::plan(self)?;
            while round.advance()? {}
            // One that had been shown before a crash is finished by the next round.
            if !round.is_owed_another() {
                return Ok(());
            }
        }
    }

    /// Lets the rest of the gateway run between batches. Returns when the next reminder is due.
    async fn fire_in_turns(&self) -> Result<Timestamp> {
        let mut round = Round::plan(self)?;
        while round.advance()? {
            tokio::task::yield_now().await;
        }
        Ok(round.next)
    }
}
