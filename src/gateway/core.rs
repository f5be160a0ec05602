//! The open sessions of this home, held under the writer's lock.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use super::channels::Channels;
use super::feed::Feed;
use super::lock::WriterLock;
use super::seen::Seen;
use super::timetable::Timetable;
use crate::mutex::lock;
use crate::services::Services;
use crate::session::{Conversation, Event, Log, Session};
use crate::tool::Tools;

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
        self.services.index.set_writer(false);
    }
}

impl Core {
    pub(super) fn open(services: Arc<Services>, writer: WriterLock) -> Result<Self> {
        let core = Self {
            tools: Tools::default(),
            channels: Channels::default(),
            is_gateway: false,
            started: services.clock.now(),
            paused: tokio::sync::watch::Sender::new(super::pause::was_paused(&services.workspace)?),
            timetable: Timetable::default(),
            sessions: Mutex::default(),
            seen: Seen::new(&services.workspace),
            feed: Feed::default(),
            changed: Arc::default(),
            learning: tokio::sync::Mutex::default(),
            lanes: Mutex::default(),
            _lock: writer,
            services,
        };
        core.services.index.set_writer(true);
        crate::schedule::end_overtaken_move(&core.services.workspace, &core.services.clock)?;
        core.load();
        Ok(core)
    }

    /// Takes up this home's open logs that it does not hold yet.
    pub(super) fn load(&self) {
        let mut sessions = lock(&self.sessions);
        let (logs, faults) = Log::read_open(&self.services.workspace);
        faults.iter().for_each(|fault| tracing::warn!("{fault:#}"));
        for log in logs.into_iter().filter(|log| log.home() == self.services.home.id()) {
            if !sessions.iter().any(|session| session.id == log.id()) {
                sessions.push(self.share(log));
            }
        }
        sessions.sort_by_cached_key(|session| session.log().header.time);
    }

    /// Takes over those of other homes' open sessions that `wanted` accepts.
    pub(super) fn adopt(&self, wanted: impl Fn(&Log) -> bool) -> Result<()> {
        let home = self.services.home.id();
        for mut log in Log::read_open(&self.services.workspace).0 {
            if log.home() != home && wanted(&log) {
                log.append(self.services.clock.now(), [Event::Adopted { home: home.into() }])?;
            }
        }
        self.load();
        Ok(())
    }

    /// Makes a log a session whose every append wakes the dispatcher and the index.
    pub(super) fn share(&self, log: Log) -> Session {
        let (index, changed) = (self.services.index.clone(), self.changed.clone());
        Session::new(log, &self.services.clock, move |path| {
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
        let mut sessions = lock(&self.sessions);
        while let Some(at) = sessions.iter().position(|session| session.log().is_finished()) {
            let mut log = sessions[at].log();
            self.seen.record(&log)?;
            let (open, finished) = (log.path().to_owned(), Log::finished_path(&self.services.workspace, log.id()));
            log.move_to(finished)?;
            [&open, log.path()].into_iter().for_each(|path| self.services.index.touch(path));
            drop(log);
            sessions.remove(at);
        }
        Ok(())
    }
}
