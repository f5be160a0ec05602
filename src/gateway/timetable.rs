//! Fires what is due. Each thing is logged in a session first and marked as run second, under an id that
//! makes the first step safe to repeat.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use notify::{RecursiveMode, Watcher};
use tokio::sync::Notify;

use super::core::Core;
use crate::config::{Config, Job};
use crate::mutex::lock;
use crate::schedule::{self, Due, Entry, Ledger, Reminded, Reminder, Unreadable, shown};
use crate::session::{Conversation, Errand, Recipient, new_id};
use crate::text;

/// Tasks and people are looked at this often, and so are reminders, in case the watcher missed a change.
const RESCAN: Duration = Duration::from_mins(5);
const LATE: Duration = Duration::from_mins(1);
/// A file that was saved this recently may still be being typed.
const SETTLING: Duration = Duration::from_secs(5);
const DRAFTING: Duration = Duration::from_hours(1);
const RETRY: Duration = Duration::from_secs(20);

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
        let ledger = held.take().map_or_else(|| Ledger::load(&self.services.workspace), Ok)?;
        work(held.insert(ledger))
    }

    pub(super) fn is_quiet(&self, time: Timestamp) -> bool {
        self.services.config.schedule.quiet.is_some_and(|hours| hours.hold(self.services.clock.local(time).time()))
    }

    /// Fires reminders, nudges and the heartbeat for as long as the gateway runs.
    pub(super) async fn keep_time(&self) -> Result<()> {
        let (clock, workspace, changed) =
            (&self.services.clock, &self.services.workspace, self.timetable.changed.clone());
        let mut watcher = notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
            if !event.is_ok_and(|event| event.kind.is_access()) {
                changed.notify_one();
            }
        })?;
        watcher.watch(workspace.root(), RecursiveMode::NonRecursive)?;
        watcher.watch(&workspace.path(schedule::FOLDER), RecursiveMode::Recursive)?;
        watcher.watch(self.services.home.path(), RecursiveMode::NonRecursive)?;
        loop {
            self.ensure_serving()?;
            if let Err(error) = self.follow_home_zone() {
                tracing::debug!("the time zone stays as it is: {}", error.root_cause());
            }
            let (now, zone) = (clock.now(), clock.zone());
            // One part that fails holds up no other.
            let parts =
                [self.reroute().map(|()| Timestamp::MAX), self.fire_reminders(), self.nudge().await, self.beat()].map(
                    |next| {
                        next.unwrap_or_else(|error| {
                            tracing::warn!("the schedule is held up: {}", error.root_cause());
                            now + RETRY
                        })
                    },
                );
            tokio::select! {
                () = clock.reach(parts.into_iter().fold(now + RESCAN, Timestamp::min)) => {}
                () = clock.leave(&zone) => {}
                // Gives an editor the time to finish writing.
                () = self.timetable.changed.notified() => tokio::time::sleep(Duration::from_millis(20)).await,
            }
        }
    }

    /// The time zone is the one setting that needs no restart.
    fn follow_home_zone(&self) -> Result<()> {
        let (services, path) = (&self.services, self.services.home.config_path());
        // An editor that saves in place leaves the file empty for a moment.
        if path.metadata()?.len() > 0 {
            services.clock.set_home_zone(Config::load(&path)?.zone());
        }
        schedule::end_overtaken_move(&services.workspace, &services.clock)
    }

    /// Returns when the next one is due. Without a gateway, only plain reminders for the terminal come.
    pub(super) fn fire_reminders(&self) -> Result<Timestamp> {
        let (clock, workspace) = (&self.services.clock, &self.services.workspace);
        let (now, (all, unreadable)) = (clock.now(), schedule::read_all(workspace, &clock.zone()));
        if !self.is_gateway && (all.is_empty() || super::takeover::other_home(&self.services)?.is_some()) {
            return Ok(Timestamp::MAX);
        }
        self.with_ledger(|ledger| {
            let mut next = if self.is_gateway { self.report_unreadable(ledger, &unreadable)? } else { Timestamp::MAX };
            for reminder in &all {
                let tended = self.tend(ledger, reminder, &all).unwrap_or_else(|error| {
                    tracing::warn!("a reminder is held up: {}", error.root_cause());
                    Some(now + RETRY)
                });
                next = next.min(tended.unwrap_or(next));
            }
            let paths = || all.iter().map(|it| &it.path).chain(unreadable.iter().map(|it| &it.path));
            ledger.retire(now, |path| paths().any(|present| present == path)).map(|()| next)
        })
    }

    fn tend(&self, ledger: &mut Ledger, reminder: &Reminder, all: &[Reminder]) -> Result<Option<Timestamp>> {
        let now = self.services.clock.now();
        let mut mark = ledger.mark(reminder, all, now);
        let to = Recipient { channel: reminder.to.clone(), chat: None };
        if !self.is_gateway && (reminder.is_job || self.reach_owner(&to)?.is_none()) {
            return Ok(None);
        }
        if !ledger.holds(&mark) {
            ledger.record(now, [Entry::Mark(mark.clone())])?;
        }
        let Some(due) = mark.due(reminder, now) else {
            let next = reminder.rule.after(mark.through);
            // One that was past when it was saved may be half typed, and must not vanish under the editor.
            let is_draft = reminder.rule.start() < Some(reminder.saved) && now < reminder.saved + DRAFTING;
            if next.is_none() && !is_draft && !self.is_under_way(&mark.serial) {
                reminder.finish(&self.services.workspace, "done")?;
            }
            return Ok(next);
        };
        let id = format!("{}-{}", mark.serial, due.first.as_second());
        // Runs that come due behind one that has not arrived are sent together, after it.
        let is_behind = self.is_under_way(&mark.serial) && !self.is_under_way(&id);
        if is_behind || (self.is_quiet(now) && !self.is_quiet(due.time)) || (reminder.is_job && self.is_paused()) {
            return Ok(None);
        }
        let (mut entries, outside) = (Vec::new(), reminder.outside);
        if reminder.is_job {
            let errand = Errand { job: Job::Chat, model: None, report_to: to, outside };
            self.start_errand(&Conversation::new("schedule", &mark.serial), &id, &reminder.text, errand)?;
        } else if let Some(contact) = self.reach_owner(&to)? {
            self.announce(&contact, &id, &format!("Reminder{}: {}", self.lateness(&due), reminder.text), outside)?;
            let text = self.services.masker.mask(&reminder.text);
            entries.push(Entry::Reminded(Reminded {
                conversation: contact.conversation,
                text,
                tasks: Vec::new(),
                outside,
            }));
        }
        mark.through = due.time;
        ledger.record(now, entries.into_iter().chain([Entry::Mark(mark)]))?;
        self.tend(ledger, reminder, all)
    }

    fn lateness(&self, due: &Due) -> String {
        let (clock, was_down) = (&self.services.clock, self.is_gateway && due.time < self.started);
        match due.earlier {
            0 if !was_down && clock.now() < due.time + LATE => String::new(),
            0 => format!(" (late, due {})", shown(clock, due.time)),
            earlier => format!(" (late, {} missed since {})", text::count(earlier + 1, "run"), shown(clock, due.first)),
        }
    }

    /// Tells the owner once of each file, until it has been mended. Returns when to look again.
    fn report_unreadable(&self, ledger: &mut Ledger, unreadable: &[Unreadable]) -> Result<Timestamp> {
        let (now, mut next) = (self.services.clock.now(), Timestamp::MAX);
        let mended = ledger.broken.iter().filter(|path| unreadable.iter().all(|it| it.path != **path));
        let mended: Vec<Entry> = mended.map(|path| Entry::Reported { path: path.clone(), is_broken: false }).collect();
        ledger.record(now, mended)?;
        for Unreadable { path, cause } in unreadable.iter().filter(|_| !self.is_quiet(now)) {
            let saved = self.services.workspace.path(path).metadata().and_then(|file| file.modified())?;
            if ledger.broken.contains(path) {
                continue;
            } else if saved.elapsed().is_ok_and(|age| age < SETTLING) {
                next = now + SETTLING;
            } else if let Some(contact) = self.reach_owner(&Recipient::default())? {
                let text = format!("I cannot understand {}, so it will not run: {cause}.", path.display());
                self.announce(&contact, &new_id(), &text, false)?;
                ledger.record(now, [Entry::Reported { path: path.clone(), is_broken: true }])?;
            }
        }
        Ok(next)
    }
}
