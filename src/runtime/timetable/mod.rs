//! Keeps the time for reminders, alerts, nudges, plans and the heartbeat.

mod alerts;
mod briefs;
mod heartbeat;
mod nudges;
mod reminders;
mod under_way;

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use crab_store::Store;
use crab_store::config::Config;
use crab_store::workspace::FolderWatch;
use jiff::Timestamp;
use tokio::sync::Notify;

pub use self::briefs::Briefs;
pub use self::heartbeat::Heartbeat;
use self::reminders::RETRY;
pub use self::reminders::Reminders;
use super::plans::{self, Plans};
use super::{Questions, Serving};
use crate::notebook::Memory;
use crate::schedule;

/// Tasks and people are looked at at least this often, and so are reminders, in case the watcher missed a change.
const RESCAN: Duration = Duration::from_mins(5);
/// The time that an editor is given to finish writing.
const WRITING: Duration = Duration::from_millis(20);

pub struct Timetable {
    memory: Arc<Memory>,
    questions: Arc<Questions>,
    plans: Arc<Plans>,
    pub reminders: Reminders,
    heartbeat: Heartbeat,
    started: Timestamp,
}

impl Timetable {
    pub fn new(
        memory: Arc<Memory>,
        questions: Arc<Questions>,
        plans: Arc<Plans>,
        reminders: Reminders,
        heartbeat: Heartbeat,
    ) -> Self {
        Self { started: memory.store.clock.now(), memory, questions, plans, reminders, heartbeat }
    }

    /// Runs for as long as this home serves the workspace.
    pub async fn keep(&self, serving: &Serving) -> Result<()> {
        let Reminders { store, sessions, pause, ledger, outbox, .. } = &self.reminders;
        let (clock, saved, mut pause) = (&store.clock, Arc::new(Notify::new()), pause.watch());
        let watch = |root: &Path, folders: &[&str]| {
            let saved = saved.clone();
            FolderWatch::start(root, folders, move |_| saved.notify_one())
        };
        let mut watches =
            [watch(store.workspace.root(), &[schedule::FOLDER, crate::plan::FOLDER])?, watch(store.home.path(), &[])?];
        loop {
            for watch in &mut watches {
                watch.renew();
            }
            serving.ensure_not_replaced()?;
            if let Err(error) = follow_home_zone(store) {
                tracing::debug!("the time zone stays as it is: {}", error.root_cause());
            }
            let (now, zone, start) = (clock.now(), clock.zone(), Instant::now());
            // One part that fails holds up no other.
            let parts = [
                self.questions.expire().and_then(|()| outbox.reroute()).map(|()| Timestamp::MAX),
                self.reminders.fire_all(self.started, now).await,
                alerts::tell(store, &self.memory.diary, ledger, outbox, now).await,
                // The brief names what is due, and no nudge repeats that. Both go by one `now`, so the brief is first.
                match self.reminders.briefs.is_coming() {
                    true => Ok(Timestamp::MAX),
                    false => nudges::nudge(&self.memory, ledger, outbox, now).await.map(|()| Timestamp::MAX),
                },
                self.heartbeat.beat(),
                plans::tend(&self.plans),
            ];
            let next = parts.map(|next| {
                next.unwrap_or_else(|error| {
                    tracing::warn!("the schedule is held up: {}", error.root_cause());
                    now + RETRY
                })
            });
            // Every delivery wakes this, so it rests for as long as it has worked.
            let rest = start.elapsed().clamp(WRITING, RETRY);
            tokio::select! {
                () = clock.reach(next.into_iter().fold(now + RESCAN, Timestamp::min)) => continue,
                () = clock.fall_behind(now) => continue,
                () = clock.leave(&zone) => continue,
                () = saved.notified() => {}
                () = sessions.settled.notified() => {}
                _ = pause.changed() => {}
            }
            tokio::time::sleep(rest).await;
        }
    }
}

/// The time zone is the one setting that needs no restart.
fn follow_home_zone(store: &Store) -> Result<()> {
    let yaml = crab_store::text::read(&store.home.config_path())?;
    // An editor that saves in place leaves the file empty for a moment.
    if !yaml.is_empty() {
        store.clock.set_home_zone(Config::parse(&yaml, crab_channels::sections)?.zone());
    }
    schedule::end_overtaken_move(&store.workspace, &store.clock)
}
