//! Starts whatever the logs owe, each piece of work in a task of its own, and tries again what failed.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use tokio::task::JoinSet;

use super::core::Core;
use crab_store::session::{CloseReason, Conversation, Incoming, Log, MessageKind};

/// How often the gateway looks at what other homes and a sync have done.
const LOOK_AROUND: Duration = Duration::from_secs(20);

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Work {
    Obey(Conversation),
    Answer(Conversation),
    Deliver(Conversation),
    Learn(String),
    PassOn,
    /// Changes to memory, and forgetting, that a crash cut short.
    Finish,
    /// Closing silent sessions and shelving finished ones.
    Sweep,
}

impl Work {
    async fn run(&self, core: &Core) -> Result<()> {
        core.ensure_serving()?;
        core.refresh();
        match self {
            Self::Obey(conversation) => core.obey(conversation).await,
            Self::Answer(conversation) => core.answer(conversation, None).await,
            Self::Deliver(conversation) => core.deliver(conversation).await,
            Self::Learn(id) => match core.sessions().iter().find(|session| session.id == *id) {
                Some(session) => core.learn(session).await,
                None => Ok(()),
            },
            Self::PassOn => core.pass_on(),
            Self::Finish => {
                drop(core.notebook().await?);
                if core.is_paused() { Ok(()) } else { core.rewrite_journal("").await }
            }
            Self::Sweep => core.close(CloseReason::Idle, |it| core.is_overdue(it)).and(core.shelve_finished()),
        }
    }

    fn wait_after(&self, failures: u32) -> Duration {
        match self {
            Self::Answer(_) | Self::Learn(_) => backoff(Duration::from_secs(15), Duration::from_mins(15), failures),
            _ => backoff(Duration::from_secs(1), Duration::from_mins(1), failures),
        }
    }
}

impl std::fmt::Display for Work {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Obey(conversation) | Self::Answer(conversation) => {
                write!(out, "answering on {}", conversation.channel)
            }
            Self::Deliver(conversation) => write!(out, "sending on {}", conversation.channel),
            Self::Learn(session) => write!(out, "learning {session}"),
            Self::PassOn => write!(out, "passing on a message or a task"),
            Self::Finish => write!(out, "finishing a change to memory"),
            Self::Sweep => write!(out, "closing sessions"),
        }
    }
}

/// Work that failed, and waits before its next try.
struct HeldBack {
    /// By the time that has elapsed, which no setting of the clock moves.
    until: Duration,
    failures: u32,
    /// How many messages waited then. One more is a reason to try at once.
    waiting: usize,
    /// So is the end of a pause.
    was_paused: bool,
}

pub(super) struct Dispatcher {
    core: Arc<Core>,
    tasks: JoinSet<Result<()>>,
    running: HashMap<tokio::task::Id, Work>,
    held_back: HashMap<Work, HeldBack>,
}

impl Dispatcher {
    pub fn new(core: Arc<Core>) -> Self {
        Self { core, tasks: JoinSet::new(), running: HashMap::new(), held_back: HashMap::new() }
    }

    /// Drops the work that is under way, which stays owed in its log.
    pub async fn shutdown(&mut self) {
        self.tasks.shutdown().await;
    }

    pub async fn run(&mut self) -> Result<()> {
        let core = self.core.clone();
        self.start(Work::Finish);
        let mut look_around = tokio::time::interval(LOOK_AROUND);
        loop {
            let (next, retry) = self.start_due();
            tokio::select! {
                biased;
                _ = look_around.tick() => core.ensure_serving().map(|()| self.look_around())?,
                Some(ended) = self.tasks.join_next_with_id() => match ended {
                    Ok((task, Err(error))) => core.ensure_serving().map(|()| self.note_end(task, Err(error)))?,
                    Ok((task, result)) => self.note_end(task, result),
                    Err(panic) => self.note_end(panic.id(), Err(panic.into())),
                },
                () = core.changed.notified() => {}
                () = core.services.store.clock.reach(next) => {}
                () = core.services.store.clock.outlast(retry) => {}
            }
        }
    }

    fn look_around(&mut self) {
        let core = &self.core;
        // A home that learned a session cannot send word of it.
        let is_stranded = |log: &Log| {
            log.is_learned() && log.owes_delivery() && core.channels.get(&log.header.conversation.channel).is_some()
        };
        if let Err(error) = core.adopt(is_stranded) {
            tracing::warn!("{error:#}");
        }
        if crate::notebook::has_unfinished(&core.services.memory)
            && self.running.values().all(|work| *work != Work::Finish)
        {
            self.start(Work::Finish);
        }
    }

    fn start(&mut self, work: Work) {
        let (core, started) = (self.core.clone(), work.clone());
        self.running.insert(self.tasks.spawn(async move { started.run(&core).await }).id(), work);
    }

    /// Everything that the logs owe, each with the time from which it is due.
    fn owed(&self) -> BTreeSet<(Timestamp, Work)> {
        let mut owed = BTreeSet::new();
        let mut has_learning = self.running.values().any(|work| matches!(work, Work::Learn(_)));
        let (now, elapsed) = (self.core.services.store.clock.now(), self.core.services.store.clock.elapsed());
        for session in self.core.sessions() {
            owed.extend(self.core.idle_deadline(&session).map(|deadline| (deadline, Work::Sweep)));
            let learning = Work::Learn(session.id.clone());
            if let Some(due) = self.core.learning_due(&session).filter(|_| !has_learning && !self.core.is_paused()) {
                has_learning = due <= now && self.held_back.get(&learning).is_none_or(|held| held.until <= elapsed);
                owed.insert((due, learning));
            }
            let (log, conversation) = (session.log(), &session.conversation);
            let (commands, speech): (Vec<&Incoming>, Vec<_>) =
                log.unanswered().into_iter().partition(|message| message.kind == MessageKind::Command);
            owed.extend(commands.first().map(|_| (Timestamp::MIN, Work::Obey(conversation.clone()))));
            owed.extend(speech.first().map(|_| (Timestamp::MIN, Work::Answer(conversation.clone()))));
            owed.extend(log.owes_passing_on().then_some((Timestamp::MIN, Work::PassOn)));
            match log.owes_delivery() {
                false => owed.extend(log.is_finished().then_some((Timestamp::MIN, Work::Sweep))),
                true if self.core.channels.get(&conversation.channel).is_some() => {
                    owed.insert((Timestamp::MIN, Work::Deliver(conversation.clone())));
                }
                true => {}
            }
        }
        owed
    }

    fn waiting(&self, work: &Work) -> usize {
        match work {
            Work::Answer(conversation) => self.core.waiting(conversation).len(),
            _ => 0,
        }
    }

    /// Starts what is due, and returns when the next thing will be, and the next retry.
    fn start_due(&mut self) -> (Timestamp, Duration) {
        let (now, owed) = (self.core.services.store.clock.now(), self.owed());
        self.held_back.retain(|held, _| matches!(held, Work::Learn(_)) || owed.iter().any(|(_, work)| work == held));
        let (elapsed, mut next) = (self.core.services.store.clock.elapsed(), Timestamp::MAX);
        let mut retry = elapsed + LOOK_AROUND;
        for (due, work) in owed {
            let held = self
                .held_back
                .get(&work)
                .filter(|held| self.waiting(&work) <= held.waiting && (self.core.is_paused() || !held.was_paused));
            let until = held.map(|held| held.until).filter(|until| *until > elapsed);
            if self.running.values().any(|running| *running == work) {
                continue;
            } else if due > now {
                next = next.min(due);
            } else if let Some(until) = until {
                retry = retry.min(until);
            } else {
                self.start(work);
            }
        }
        (next, retry)
    }

    fn note_end(&mut self, task: tokio::task::Id, result: Result<()>) {
        let Some(work) = self.running.remove(&task) else { return };
        let failures = self.held_back.remove(&work).map_or(0, |held| held.failures);
        if let Err(error) = result {
            let wait = work.wait_after(failures);
            tracing::warn!("{work} failed: {}", format!("{error:#}").lines().next().unwrap_or_default());
            let held = HeldBack {
                until: self.core.services.store.clock.elapsed() + wait,
                failures: failures + 1,
                waiting: self.waiting(&work),
                was_paused: error
                    .downcast_ref::<super::turns::Stalled>()
                    .is_some_and(|stalled| stalled.cause == super::pause::PAUSED),
            };
            self.held_back.insert(work, held);
        }
    }
}

pub(super) fn backoff(first: Duration, longest: Duration, failures: u32) -> Duration {
    first.saturating_mul(2u32.saturating_pow(failures)).min(longest)
}
