//! The open sessions of this home, held under the writer's lock.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use crab_recall::Index;
use crab_store::Store;
use crab_store::mutex::lock;
use crab_store::session::{CloseReason, Conversation, Event, Incoming, Log, OPEN_FOLDER, Session, gather_copies};
use jiff::Timestamp;
use tokio::sync::Notify;

use super::lock::WriterLock;
use super::seen::Seen;

/// Open logs that no writer holds now, which need not be read again unless their files change.
pub type LogCache = Arc<Mutex<Vec<Log>>>;

pub struct Sessions {
    store: Arc<Store>,
    index: Arc<Index>,
    /// Oldest first.
    held: Mutex<Vec<Session>>,
    others: LogCache,
    seen: Seen,
    /// Woken whenever a log grows. It carries nothing: the work is read off the logs.
    pub changed: Arc<Notify>,
    /// Woken when something has ended that the next run of a schedule may wait behind.
    pub settled: Notify,
    _lock: WriterLock,
}

impl Drop for Sessions {
    fn drop(&mut self) {
        self.index.set_writer(false);
        lock(&self.others).extend(lock(&self.held).drain(..).filter_map(Session::into_log));
    }
}

impl Sessions {
    pub fn open(store: Arc<Store>, index: Arc<Index>, others: LogCache, writer: WriterLock) -> Self {
        index.set_writer(true);
        let (seen, held) = (Seen::new(&store.workspace), Mutex::default());
        let sessions =
            Self { store, index, held, others, seen, changed: Arc::default(), settled: Notify::new(), _lock: writer };
        sessions.load();
        sessions
    }

    /// Joins the copies that a sync has left, and takes up this home's open logs that it does not hold yet.
    pub fn load(&self) {
        self.gather_copies(false);
        self.refresh();
        let (mut sessions, mut others) = (lock(&self.held), lock(&self.others));
        let held: HashSet<PathBuf> = sessions.iter().map(|session| session.log().path().into()).collect();
        let known = others.drain(..).filter(Log::is_current).map(|log| (log.path().to_owned(), log));
        let mut known: HashMap<PathBuf, Log> = known.collect();
        for path in Log::open_paths(&self.store.workspace).filter(|path| !held.contains(path)) {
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

    /// Joins the conflicting copies of open logs. Doing so for finished ones too takes a look at them all.
    pub fn gather_copies(&self, finished_too: bool) {
        // A log that is shelved meanwhile would look like two copies.
        let _held = self.hold();
        let faults = gather_copies(&self.store.workspace, self.store.clock.now(), finished_too);
        faults.iter().for_each(|fault| tracing::warn!("{fault:#}"));
    }

    /// Any home may shelve a log that owes nothing.
    fn is_own(&self, log: &Log) -> bool {
        log.home() == self.store.home.id() || log.is_finished()
    }

    /// Takes in what others have done to the logs that it holds, and lets go of those that another home has taken.
    pub fn refresh(&self) {
        let open = self.store.workspace.path(OPEN_FOLDER);
        self.retain(|session| {
            let stays = session.refresh().and_then(|()| {
                let log = session.log();
                let stays = self.is_own(&log) && log.path().starts_with(&open);
                if stays { Ok(true) } else { self.seen.record(&log).map(|()| false) }
            });
            stays.inspect_err(|fault| tracing::debug!("{fault:#}")).unwrap_or(true)
        });
    }

    pub fn retain(&self, stays: impl FnMut(&Session) -> bool) {
        lock(&self.held).retain(stays);
    }

    /// Takes over those of other homes' open sessions that `wanted` accepts.
    pub fn adopt(&self, wanted: impl Fn(&Log) -> bool) -> Result<()> {
        self.load();
        let home = self.store.home.id();
        let taken: Vec<Log> = lock(&self.others).extract_if(.., |log| log.home() != home && wanted(log)).collect();
        if taken.is_empty() {
            return Ok(());
        }
        let adopted = taken.into_iter().map(|log| self.share(log).append([Event::Adopted { home: home.into() }]));
        let adopted = first_error(adopted);
        self.load();
        adopted
    }

    /// Makes a log a session whose every change wakes the dispatcher and the index.
    fn share(&self, log: Log) -> Session {
        let (index, changed) = (self.index.clone(), self.changed.clone());
        Session::new(log, &self.store.workspace, &self.store.clock, move |path| {
            index.touch(path);
            changed.notify_one();
        })
    }

    pub fn all(&self) -> Vec<Session> {
        lock(&self.held).clone()
    }

    pub fn of(&self, conversation: &Conversation) -> Vec<Session> {
        lock(&self.held).iter().filter(|session| session.conversation == *conversation).cloned().collect()
    }

    /// Keeps all others from starting, closing or shelving a session, so that a check and the write that rests on it
    /// are one step. Locks are taken in this order: the ledger or a lane's running turn, then this, then a log.
    pub fn hold(&self) -> Held<'_> {
        Held { sessions: self, all: lock(&self.held) }
    }

    pub fn idle_deadline(&self, session: &Session) -> Option<Timestamp> {
        let (idle, now) = (self.store.config.session.idle, self.store.clock.now());
        let deadline = session.log().idle_deadline(idle)?;
        // A session whose last words lie well ahead is from before the clock was put back.
        Some(if deadline > now + idle * 2 { Timestamp::MIN } else { deadline })
    }

    fn is_overdue(&self, session: &Session) -> bool {
        self.idle_deadline(session).is_some_and(|deadline| deadline <= self.store.clock.now())
    }

    /// Closes each open session that `wanted` accepts.
    pub fn close(&self, reason: CloseReason, wanted: impl Fn(&Session) -> bool) -> Result<()> {
        let sessions = lock(&self.held);
        let open = sessions.iter().filter(|session| session.log().closed().is_none());
        first_error(open.filter(|session| wanted(session)).map(|session| session.append([Event::Closed { reason }])))
    }

    pub fn close_silent(&self) -> Result<()> {
        self.close(CloseReason::Idle, |session| self.is_overdue(session))
    }

    /// Moves the logs in which nothing is owed out of `sessions/open`.
    pub fn shelve_finished(&self) -> Result<()> {
        let mut faults = Vec::new();
        self.retain(|session| {
            let is_finished = session.log().is_finished();
            !(is_finished && self.shelve(session).map_err(|fault| faults.push(Err(fault))) == Ok(true))
        });
        first_error(faults)
    }

    /// Returns false if a copy of the log turns out to owe something.
    fn shelve(&self, session: &Session) -> Result<bool> {
        let Store { workspace, clock, .. } = &*self.store;
        let finished = Log::finished_path(workspace, &session.id);
        if finished.exists() {
            first_error(gather_copies(workspace, clock.now(), false).into_iter().map(Err))?;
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
        self.index.touch(log.path());
        Ok(true)
    }
}

pub struct Held<'a> {
    sessions: &'a Sessions,
    pub all: std::sync::MutexGuard<'a, Vec<Session>>,
}

impl Held<'_> {
    /// Whether a session, open or finished, has this message already.
    pub fn has_seen(&self, message: &Incoming) -> Result<bool> {
        let holds_it = |session: &Session| session.log().holds(&message.id);
        Ok(self.all.iter().any(holds_it) || self.sessions.seen.contains(message)?)
    }

    pub fn start(&mut self, log: Log, events: Vec<Event>) -> Result<Session> {
        let session = self.sessions.share(log);
        session.append(events)?;
        self.all.push(session.clone());
        Ok(session)
    }

    /// Appends to the conversation's open session, first replacing one that silence has ended.
    pub fn append(&mut self, conversation: &Conversation, events: Vec<Event>) -> Result<Session> {
        let is_open = |session: &&Session| session.conversation == *conversation && session.log().closed().is_none();
        let mut current = self.all.iter().rfind(is_open).cloned();
        let closes_it = events.iter().any(|event| matches!(event, Event::Closed { .. }));
        if let Some(overdue) = current.take_if(|session| !closes_it && self.sessions.is_overdue(session)) {
            overdue.append([Event::Closed { reason: CloseReason::Idle }])?;
        }
        let Store { workspace, clock, .. } = &*self.sessions.store;
        match current {
            Some(session) => session.append(events).map(|()| session),
            None => self.start(Log::new(workspace, conversation.clone(), clock), events),
        }
    }
}

/// Runs them all, so that one which fails holds up no other.
fn first_error(results: impl IntoIterator<Item = Result<()>>) -> Result<()> {
    let mut first = Ok(());
    for result in results {
        first = first.and(result);
    }
    first
}
