//! The owner's calendars and contacts as crab shows, searches and recalls them. Nothing here calls a model.

mod free;
pub mod listing;
pub mod naming;
mod past;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use crab_calendar::{Agenda, Calendars, Contacts};
use crab_recall::Index;
use crab_store::Store;
use crab_store::mutex::lock;
use jiff::{Timestamp, civil::Date};
use tokio::sync::Notify;

pub use free::{clashes, free_time};

/// How often a gateway asks the servers, and how soon again after someone has looked at the agenda.
const POLL: Duration = Duration::from_mins(1);
const AFTER_A_LOOK: Duration = Duration::from_secs(5);
const CONTACTS_POLL: Duration = Duration::from_mins(15);
/// A copy that a gateway keeps is never older, so it answers at once.
pub const KEPT: Duration = Duration::from_mins(3);
/// How long other work waits for a server.
pub const GLANCE: Duration = Duration::from_secs(3);

pub struct Diary {
    pub calendars: Calendars,
    pub contacts: Contacts,
    store: Arc<Store>,
    index: Arc<Index>,
    /// The calendars' version when the index was last given past events, and the time.
    indexed: Mutex<Option<(u64, Timestamp)>>,
    looked_at: Notify,
}

impl Diary {
    /// Reads nothing yet.
    pub fn open(store: &Arc<Store>, index: &Arc<Index>) -> Arc<Self> {
        let (calendars, contacts) = (Calendars::open(store), Contacts::open(store));
        let (store, index) = (store.clone(), index.clone());
        Arc::new(Self { calendars, contacts, store, index, indexed: Mutex::default(), looked_at: Notify::new() })
    }

    /// From the start of one day to the end of another.
    pub fn span(&self, first: Date, last: Date) -> (Timestamp, Timestamp) {
        crab_calendar::Times::Days(first, last.tomorrow().unwrap_or(last)).span(&self.store.clock.zone())
    }

    /// As of the last refresh.
    pub fn days(&self, first: Date, last: Date) -> Agenda {
        let (from, to) = self.span(first, last);
        self.calendars.between(from, to)
    }

    /// The same without a wait if a gateway keeps the copies. It then asks the servers afterwards.
    pub async fn look_at(&self, first: Date, last: Date) -> Agenda {
        self.calendars.refresh(KEPT).await;
        self.looked_at.notify_one();
        self.days(first, last)
    }

    /// Gives the index the events that have passed. A failure only leaves them out of recall.
    pub async fn catch_up(self: &Arc<Self>) {
        let is_late = tokio::time::timeout(GLANCE, self.calendars.refresh(KEPT)).await.is_err();
        // One that is still being read would lose all its events.
        if is_late && self.calendars.troubles().iter().any(|trouble| trouble.copied.is_none()) {
            return;
        }
        let (version, now) = (self.calendars.version(), self.store.clock.now());
        let has_ended = |since| self.calendars.between(since, now).entries.iter().any(|entry| entry.end <= now);
        let last = *lock(&self.indexed);
        if last.is_some_and(|(known, since)| known == version && since <= now && !has_ended(since)) {
            return;
        }
        let this = self.clone();
        let kept = tokio::task::spawn_blocking(move || {
            this.index.keep_events(&past::events(&this.store, &this.calendars, now))
        });
        match kept.await.unwrap_or_else(|panic| Err(panic.into())) {
            Ok(()) => *lock(&self.indexed) = Some((version, now)),
            Err(error) => tracing::warn!("past events are not recalled for now: {error:#}"),
        }
    }

    /// What a gateway does for as long as it runs.
    pub async fn keep(self: &Arc<Self>) -> Result<()> {
        let Store { config, clock, .. } = &*self.store;
        let (mut age, mut told) = (Duration::ZERO, Vec::new());
        while !config.calendars.is_empty() || config.contacts.is_some() {
            let next = clock.elapsed() + POLL;
            tokio::join!(self.calendars.sync(age), self.contacts.refresh(CONTACTS_POLL));
            self.catch_up().await;
            let troubles = self.calendars.troubles().into_iter().chain(self.contacts.trouble());
            let troubles: Vec<String> = troubles.map(|it| format!("{}: {}", it.source, it.cause)).collect();
            troubles.iter().filter(|it| !told.contains(*it)).for_each(|it| tracing::warn!("{it}"));
            told = troubles;
            age = tokio::select! {
                () = clock.outlast(next) => POLL / 2,
                () = self.looked_at.notified() => AFTER_A_LOOK,
            };
        }
        std::future::pending().await
    }
}
