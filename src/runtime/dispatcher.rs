//! The one scheduler. It starts what the logs owe, each piece of work in a task of its own, and tries again what failed.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use crab_store::session::{Conversation, MessageKind};
use futures_util::future::BoxFuture;
use jiff::Timestamp;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::terminal::Unattended;
use super::turns::Stalled;
use super::work::{Wish, Work};
use super::{Runtime, plans, slash, waking};

const LONGEST_SLEEP: Duration = Duration::from_secs(20);

/// Answers the slash commands that wait in a conversation.
pub type Obey = for<'a> fn(&'a Runtime, &'a Conversation) -> BoxFuture<'a, Result<()>>;

/// Which work is started.
#[derive(Clone, Copy, PartialEq)]
pub enum Duty {
    /// All of it, as it comes due.
    Everything,
    /// Only what a request waits for.
    Wishes,
}

/// Runs until `stop`. Work that is under way then is dropped, and stays owed in its log.
pub async fn dispatch(runtime: Arc<Runtime>, duty: Duty, obey: Obey, stop: CancellationToken) -> Result<()> {
    let (running, held_back) = Default::default();
    let mut dispatcher =
        Dispatcher { runtime, duty, obey, tasks: JoinSet::new(), running, held_back, wishes: Vec::new() };
    let result = stop.run_until_cancelled(dispatcher.run()).await;
    dispatcher.tasks.shutdown().await;
    result.unwrap_or(Ok(()))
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

struct Dispatcher {
    runtime: Arc<Runtime>,
    duty: Duty,
    obey: Obey,
    tasks: JoinSet<Result<()>>,
    running: HashMap<tokio::task::Id, Work>,
    held_back: HashMap<Work, HeldBack>,
    wishes: Vec<Wish>,
}

impl Dispatcher {
    async fn run(&mut self) -> Result<()> {
        let runtime = self.runtime.clone();
        let (clock, mut pause) = (&runtime.store.clock, runtime.pause.watch());
        loop {
            self.wishes.extend(runtime.wishes.take());
            let (next, retry) = self.start_due();
            let running = &self.running;
            self.wishes.extract_if(.., |wish| !running.values().any(|work| wish.wants(work))).for_each(Wish::end);
            tokio::select! {
                biased;
                Some(ended) = self.tasks.join_next_with_id() => match ended {
                    Ok((task, Err(error))) => runtime.serving.ensure_not_replaced().map(|()| self.note_end(task, Err(error)))?,
                    Ok((task, result)) => self.note_end(task, result),
                    Err(panic) => self.note_end(panic.id(), Err(panic.into())),
                },
                () = runtime.sessions.changed.notified() => {}
                () = runtime.wishes.made.notified() => {}
                _ = pause.changed() => {}
                () = clock.reach(next) => {}
                () = clock.outlast(retry) => {}
            }
        }
    }

    /// Everything that the logs owe, each with the time from which it is due unasked, if ever.
    fn owed(&self) -> BTreeMap<Work, Option<Timestamp>> {
        let Runtime { store, sessions, learner, errands, outbox, plans, pause, .. } = &*self.runtime;
        let (mut owed, mut sweeps, at_once) = (BTreeMap::new(), Vec::new(), Some(Timestamp::MIN));
        let mut has_learning = self.running.values().any(|work| matches!(work, Work::Learn(_)));
        let (now, elapsed) = (store.clock.now(), store.clock.elapsed());
        for session in sessions.all() {
            sweeps.extend(sessions.idle_deadline(&session));
            let (log, conversation) = (session.log(), &session.conversation);
            sweeps.extend(at_once.filter(|_| log.is_finished()));
            if log.awaits_learning() {
                let (work, due) = (Work::Learn(session.id.clone()), learner.due(&log).filter(|_| !has_learning));
                let is_free = self.held_back.get(&work).is_none_or(|held| held.until <= elapsed);
                has_learning |= is_free && due.is_some_and(|due| due <= now);
                owed.insert(work, due);
            }
            // These two say how the messages after them are answered, so those wait.
            let mut is_held = false;
            for message in log.unanswered() {
                if message.kind == MessageKind::Command {
                    is_held |= slash::is("/model", message) || slash::is("/pause", message);
                    owed.insert(Work::Obey(conversation.clone()), at_once);
                } else if !is_held {
                    owed.insert(Work::Answer(conversation.clone()), at_once);
                }
            }
            owed.extend(errands.can_pass_on(&log).then_some((Work::PassOn, at_once)));
            let slow = log.parcels().into_iter().filter(|(_, parcel)| parcel.takes_time() && !pause.is_on());
            owed.extend(slow.map(|(id, _)| (Work::Await(session.id.clone(), id), at_once)));
            owed.extend(outbox.can_deliver(&log).then(|| (Work::Deliver(conversation.clone()), at_once)));
        }
        owed.extend(plans.owed());
        owed.insert(Work::Sweep, sweeps.into_iter().min());
        owed
    }

    /// Starts what is due, and returns when the next thing will be, and the next retry.
    fn start_due(&mut self) -> (Timestamp, Duration) {
        let (clock, owed) = (&self.runtime.store.clock, self.owed());
        let (now, elapsed) = (clock.now(), clock.elapsed());
        self.held_back.retain(|work, _| owed.contains_key(work));
        let (mut next, mut retry) = (Timestamp::MAX, elapsed + LONGEST_SLEEP);
        for (work, due) in owed {
            if self.running.values().any(|running| *running == work) {
                continue;
            }
            let until = self.held_until(&work).filter(|until| *until > elapsed);
            match (due.filter(|_| self.duty == Duty::Everything), until) {
                _ if self.wishes.iter().any(|wish| wish.wants(&work)) => self.start(work),
                (None, _) => {}
                (Some(due), _) if due > now => next = next.min(due),
                (Some(_), Some(until)) => retry = retry.min(until),
                (Some(_), None) => self.start(work),
            }
        }
        (next, retry)
    }

    fn held_until(&self, work: &Work) -> Option<Duration> {
        let held = self.held_back.get(work)?;
        let is_resumed = held.was_paused && !self.runtime.pause.is_on();
        (self.waiting(work) <= held.waiting && !is_resumed).then_some(held.until)
    }

    fn waiting(&self, work: &Work) -> usize {
        match work {
            Work::Answer(conversation) => self.runtime.lanes.waiting(conversation).len(),
            _ => 0,
        }
    }

    fn start(&mut self, work: Work) {
        let task = self.tasks.spawn(perform(self.runtime.clone(), work.clone(), self.obey));
        self.running.insert(task.id(), work);
    }

    fn note_end(&mut self, task: tokio::task::Id, result: Result<()>) {
        let Some(work) = self.running.remove(&task) else { return };
        let failures = self.held_back.remove(&work).map_or(0, |held| held.failures);
        let Err(error) = result else { return };
        let cause = format!("{error:#}");
        self.wishes.iter_mut().filter(|wish| wish.wants(&work)).for_each(|wish| wish.note_failure(&work, &cause));
        // Otherwise the request tells its command, on the same screen.
        if self.duty == Duty::Everything {
            tracing::warn!("{work} failed: {}", cause.lines().next().unwrap_or_default());
        }
        let held = HeldBack {
            until: self.runtime.store.clock.elapsed() + work.wait_after(failures),
            failures: failures + 1,
            waiting: self.waiting(&work),
            was_paused: matches!(error.downcast_ref(), Some(Stalled::Paused)),
        };
        self.held_back.insert(work, held);
    }
}

async fn perform(runtime: Arc<Runtime>, work: Work, obey: Obey) -> Result<()> {
    let sessions = &runtime.sessions;
    runtime.serving.ensure_not_replaced()?;
    sessions.refresh();
    match work {
        Work::Obey(conversation) => obey(&runtime, &conversation).await,
        Work::Answer(conversation) => runtime.turns.answer(&conversation).await,
        Work::Deliver(conversation) => match runtime.outbox.deliver(&conversation).await {
            // The reply stays owed. As a failure, this would end the next command, which may be collecting already.
            Err(error) if error.is::<Unattended>() => Ok(()),
            result => result,
        },
        Work::Learn(id) => match sessions.all().iter().find(|session| session.id == id) {
            Some(session) => runtime.learner.learn(session).await,
            None => Ok(()),
        },
        Work::PassOn => runtime.errands.pass_on(),
        Work::Await(session, id) => match sessions.all().iter().find(|it| it.id == session) {
            Some(session) => Box::pin(waking::pass_on(&runtime, session, &id)).await,
            None => Ok(()),
        },
        Work::Plan(id, chore) => plans::perform(&runtime.plans, &id, &chore).await,
        Work::Review => plans::review(&runtime.plans).await,
        Work::Sweep => sessions.close_silent().and(sessions.shelve_finished()),
    }
}
