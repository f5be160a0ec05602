//! The open sessions of this home, held under the writer's lock.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use super::channels::Channels;
use super::feed::Feed;
use super::lock::WriterLock;
use super::seen::Seen;
use super::timetable::Timetable;
use crate::services::Services;
use crate::tool::Tools;
use crab_store::mutex::lock;
use crab_store::session::{Conversation, Event, Log, OPEN_FOLDER, Session};

pub struct Core {
    pub(super) services: Arc<Services>,
    pub(super) tools: Tools,
    /// Empty unless this is the gateway.
    pub(super) channels: Channels,
    pub(super) is_gateway: bool,
    pub(super) started: jiff::Timestamp,
    pub(super) paused: tokio::sync::watch::Sender<bool>,
    pub(super) timetable: Timetable,
    /// Oldest first.
    pub(super) sessions: Mutex<Vec<Session>>,
    pub(super) seen: Seen,
    /// Why the last message could not be logged, if it could not.
    pub(super) refusal: Mutex<Option<String>>,
    pub(super) feed: Feed,
    /// Woken whenever a log grows. It carries nothing: the work is read off the logs.
    pub(super) changed: Arc<Notify>,
    /// Learning takes one session at a time, so that each sees the notes of the one before.
    pub(super) learning: tokio::sync::Mutex<()>,
    lanes: Mutex<HashMap<Conversation, Arc<Lane>>>,
    _lock: WriterLock,
}

/// Lets a conversation take one turn at a time, without holding up any other.
#[derive(Default)]
pub(super) struct Lane {
    pub turn: tokio::sync::Mutex<()>,
    pub command: tokio::sync::Mutex<()>,
    /// The message being answered, and the means to stop that.
    pub running: Mutex<Option<(String, CancellationToken)>>,
}

impl Drop for Core {
    fn drop(&mut self) {
        self.services.memory.index.set_writer(false);
        let held = std::mem::take(&mut *lock(&self.sessions));
        lock(&self.services.logs).extend(held.into_iter().filter_map(Session::into_log));
    }
}

impl Core {
    pub(super) fn open(services: Arc<Services>, writer: WriterLock) -> Result<Self> {
        let core = Self {
            tools: Tools::new(false),
            channels: Channels::default(),
            is_gateway: false,
            started: services.store.clock.now(),
            paused: tokio::sync::watch::Sender::new(super::pause::was_paused(&services.store.workspace)?),
            timetable: Timetable::default(),
            sessions: Mutex::default(),
            seen: Seen::new(&services.store.workspace),
            refusal: Mutex::default(),
            feed: Feed::default(),
            changed: Arc::default(),
            learning: tokio::sync::Mutex::default(),
            lanes: Mutex::default(),
            _lock: writer,
            services,
        };
        core.services.memory.index.set_writer(true);
        crate::schedule::end_overtaken_move(&core.services.store.workspace, &core.services.store.clock)?;
        core.load();
        Ok(core)
    }

    /// Joins the copies that a sync has left, and takes up this home's open logs that it does not hold yet.
    pub(super) fn load(&self) {
        let crab_store::Store { workspace, clock, .. } = &*self.services.store;
        Log::gather_copies(workspace, clock.now(), false).iter().for_each(|fault| tracing::warn!("{fault:#}"));
        self.refresh();
        let (mut sessions, mut others) = (lock(&self.sessions), lock(&self.services.logs));
        let held: HashSet<PathBuf> = sessions.iter().map(|session| session.log().path().into()).collect();
        let known = others.drain(..).filter(Log::is_current).map(|log| (log.path().to_owned(), log));
        let mut known: HashMap<PathBuf, Log> = known.collect();
        for path in Log::open_paths(workspace).filter(|path| !held.contains(path)) {
            match known.remove(&path).map_or_else(|| Log::read(&path), Ok) {
                Ok(log) if self.is_own(&log) && sessions.iter().all(|it| it.id != log.id()) => {
                    sessions.push(self.share(log))
                }
                Ok(log) => others.push(log),
                Err(fault) => tracing::warn!("{fault:#}"),
            }
        }
        if sessions.len() > held.len() {
            // The open one is the latest, even if the clock was wrong when another began.
            sessions.sort_by_cached_key(|session| {
                let log = session.log();
                (log.closed().is_none(), log.header.time)
            });
            self.changed.notify_one();
        }
    }

    /// Any home may shelve a log that owes nothing.
    fn is_own(&self, log: &Log) -> bool {
        log.home() == self.services.store.home.id() || log.is_finished()
    }

    /// Takes in what others have done to the logs that it holds, and lets go of those that another home has taken.
    pub(super) fn refresh(&self) {
        let open = self.services.store.workspace.path(OPEN_FOLDER);
        lock(&self.sessions).retain(|session| {
            let stays = session.refresh().and_then(|()| {
                let log = session.log();
                let stays = self.is_own(&log) && log.path().starts_with(&open);
                if stays { Ok(true) } else { self.seen.record(&log).map(|()| false) }
            });
            stays.inspect_err(|fault| tracing::debug!("{fault:#}")).unwrap_or(true)
        });
    }

    /// Takes over those of other homes' open sessions that `wanted` accepts.
    pub(super) fn adopt(&self, wanted: impl Fn(&Log) -> bool) -> Result<()> {
        self.load();
        let home = self.services.store.home.id();
        let taken: Vec<Log> =
            lock(&self.services.logs).extract_if(.., |log| log.home() != home && wanted(log)).collect();
        if taken.is_empty() {
            return Ok(());
        }
        let adopted = taken.into_iter().map(|log| self.share(log).append([Event::Adopted { home: home.into() }]));
        let adopted = first_error(adopted);
        self.load();
        adopted
    }

    /// Joins the conflicting copies of finished logs too, which takes a look at them all.
    pub(super) fn gather_finished(&self) {
        let faults = Log::gather_copies(&self.services.store.workspace, self.services.store.clock.now(), true);
        faults.iter().for_each(|fault| tracing::warn!("{fault:#}"));
    }

    /// Makes a log a session whose every change wakes the dispatcher and the index.
    pub(super) fn share(&self, log: Log) -> Session {
        let (index, changed) = (self.services.memory.index.clone(), self.changed.clone());
        Session::new(log, &self.services.store.workspace, &self.services.store.clock, move |path| {
            index.touch(path);
            changed.notify_one();
        })
    }

    pub(super) fn sessions(&self) -> Vec<Session> {
        lock(&self.sessions).clone()
    }

    pub(super) fn sessions_of(&self, conversation: &Conversation) -> Vec<Session> {
        lock(&self.sessions).iter().filter(|session| session.conversation == *conversation).cloned().collect()
    }

    pub(super) fn lane(&self, conversation: &Conversation) -> Arc<Lane> {
        let mut lanes = lock(&self.lanes);
        // Each subagent has a conversation of its own, and a lane that nobody holds keeps nothing.
        lanes.retain(|_, lane| Arc::strong_count(lane) > 1);
        lanes.entry(conversation.clone()).or_default().clone()
    }

    /// Moves the logs in which nothing is owed out of `sessions/open`.
    pub(super) fn shelve_finished(&self) -> Result<()> {
        let mut faults = Vec::new();
        lock(&self.sessions).retain(|session| {
            let is_finished = session.log().is_finished();
            !(is_finished && self.shelve(session).map_err(|fault| faults.push(Err(fault))) == Ok(true))
        });
        first_error(faults)
    }

    /// Returns false if a copy of the log turns out to owe something.
    fn shelve(&self, session: &Session) -> Result<bool> {
        let (crab_store::Store { workspace, clock, .. }, index) = (&*self.services.store, &self.services.memory.index);
        let finished = Log::finished_path(workspace, &session.id);
        if finished.exists() {
            first_error(Log::gather_copies(workspace, clock.now(), false).into_iter().map(Err))?;
        }
        session.refresh()?;
        let mut log = session.log();
        if !log.is_finished() {
            return Ok(false);
        }
        self.seen.record(&log)?;
        if log.path() != finished {
            log.move_to(finished)?;
        }
        index.touch(log.path());
        Ok(true)
    }
}

/// Runs them all, so that one which fails holds up no other.
pub(super) fn first_error(results: impl IntoIterator<Item = Result<()>>) -> Result<()> {
    let mut first = Ok(());
    for result in results {
        first = first.and(result);
    }
    first
}
