//! `crab gateway`: listens on the channels and the socket, and starts whatever the logs owe.

use std::collections::{BTreeSet, HashMap};
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use futures_util::FutureExt;
use jiff::Timestamp;
use tokio::net::UnixListener;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::client::Writer;
use super::core::Core;
use super::socket;
use crate::channel::{Channel, code, owners::Owners};
use crate::services::Services;
use crate::session::{CloseReason, Conversation, Incoming, MessageKind};

/// How often the gateway looks whether another home has taken over.
const SERVING_CHECK: Duration = Duration::from_secs(20);

/// Runs until `shutdown`. Work that is under way then is dropped, and stays owed in its log.
pub async fn serve(
    services: Arc<Services>,
    channels: Vec<Arc<dyn Channel>>,
    take_over: bool,
    shutdown: CancellationToken,
) -> Result<()> {
    let home = services.home.clone();
    let lock = match shutdown.run_until_cancelled(Writer::reach(&home)).await.transpose()? {
        Some(Writer::Here(lock)) => lock,
        Some(Writer::Gateway(_)) => bail!("a gateway is already running for {}", home.path().display()),
        None => return Ok(()),
    };
    serve_with(Core::open(services, lock)?, channels, Purpose::Serving { take_over }, &shutdown).await
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    Serving {
        take_over: bool,
    },
    /// Only one channel runs, and not for long, so schedules are left alone.
    Pairing,
}

pub(super) async fn serve_with(
    mut core: Core,
    channels: Vec<Arc<dyn Channel>>,
    purpose: Purpose,
    shutdown: &CancellationToken,
) -> Result<()> {
    (core.is_gateway, core.tools.has_gateway) = (true, true);
    channels.into_iter().for_each(|channel| core.channels.add(channel));
    core.claim(purpose == Purpose::Serving { take_over: true })?;
    core.services.index.watch()?;
    let core = Arc::new(core);
    let listener = socket::bind(&core.services.home)?;
    tracing::info!("serving {}", core.services.workspace.root().display());

    let (mut listeners, mut commands) = (JoinSet::new(), JoinSet::new());
    let mut scheduler =
        Scheduler { core: core.clone(), tasks: JoinSet::new(), running: HashMap::new(), held_back: HashMap::new() };
    let result = tokio::select! {
        () = shutdown.cancelled() => Ok(()),
        () = keep_listening(&core, &mut listeners) => Ok(()),
        result = attend(&core, listener, &mut commands) => result,
        result = scheduler.run() => result,
        result = core.keep_time(), if purpose != Purpose::Pairing => result,
    };
    socket::remove(&core.services.home);
    listeners.shutdown().await;
    commands.shutdown().await;
    scheduler.tasks.shutdown().await;
    tracing::info!("stopped");
    result
}

async fn attend(core: &Arc<Core>, listener: UnixListener, tasks: &mut JoinSet<()>) -> Result<()> {
    loop {
        tokio::select! {
            accepted = listener.accept() => {
                let (core, (stream, _)) = (core.clone(), accepted?);
                tasks.spawn(async move { drop(socket::attend(&core, stream).await) });
            }
            Some(_) = tasks.join_next() => {}
        }
    }
}

/// Starts each channel, also one that pairing adds later.
async fn keep_listening(core: &Arc<Core>, listeners: &mut JoinSet<()>) {
    let mut started = BTreeSet::new();
    loop {
        for channel in core.channels.all().into_iter().filter(|channel| started.insert(channel.name())) {
            listeners.spawn(listen(core.clone(), channel));
        }
        core.tend_pairing().await;
    }
}

/// A channel that fails is started again, and takes no other with it.
async fn listen(core: Arc<Core>, channel: Arc<dyn Channel>) {
    channel.offer_commands(super::COMMANDS);
    let accept = |chat: &str, message: Incoming| {
        core.ensure_serving()?;
        // From someone who is an owner already, or a repeat of the one that made them so. It is never logged.
        if code::is_code(&message.text) {
            return Owners::read(&core.services, channel.name()).try_pair(chat, &message.text).map(drop);
        }
        core.accept(&Conversation::new(channel.name(), chat), message).map(drop)
    };
    let (longest, mut failures) = (Duration::from_mins(1), 0);
    loop {
        let start = tokio::time::Instant::now();
        match AssertUnwindSafe(channel.listen(&accept)).catch_unwind().await {
            Ok(Ok(())) => {}
            Ok(Err(error)) => {
                tracing::warn!("{}: {}", channel.name(), core.services.masker.mask(&format!("{error:#}")))
            }
            Err(_) => tracing::warn!("{}: it panicked, and is started again", channel.name()),
        }
        failures = if start.elapsed() > longest { 0 } else { failures + 1 };
        tokio::time::sleep(backoff(Duration::from_millis(500), longest, failures)).await;
    }
}

fn backoff(first: Duration, longest: Duration, failures: u32) -> Duration {
    first.saturating_mul(2u32.saturating_pow(failures)).min(longest)
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Work {
    Obey(Conversation),
    Answer(Conversation),
    Deliver(Conversation),
    Learn(String),
    PassOn,
    /// Closing silent sessions and shelving finished ones.
    Sweep,
}

impl Work {
    async fn run(&self, core: &Core) -> Result<()> {
        core.ensure_serving()?;
        match self {
            Self::Obey(conversation) => core.obey(conversation).await,
            Self::Answer(conversation) => core.answer(conversation, None).await,
            Self::Deliver(conversation) => core.deliver(conversation).await,
            Self::Learn(id) => match core.sessions().iter().find(|session| session.id == *id) {
                Some(session) => core.learn(session).await,
                None => Ok(()),
            },
            Self::PassOn => core.pass_on(),
            Self::Sweep => {
                core.close(CloseReason::Idle, |session| core.is_overdue(session)).and_then(|()| core.shelve_finished())
            }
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
            Self::Sweep => write!(out, "closing sessions"),
        }
    }
}

/// Work that failed, and waits before its next try.
struct HeldBack {
    until: Timestamp,
    failures: u32,
    /// How many messages waited then. One more is a reason to try at once.
    waiting: usize,
    /// So is the end of a pause.
    was_paused: bool,
}

struct Scheduler {
    core: Arc<Core>,
    tasks: JoinSet<Result<()>>,
    running: HashMap<tokio::task::Id, Work>,
    held_back: HashMap<Work, HeldBack>,
}

impl Scheduler {
    async fn run(&mut self) -> Result<()> {
        let core = self.core.clone();
        let mut serving_check = tokio::time::interval(SERVING_CHECK);
        loop {
            let next = self.start_due();
            tokio::select! {
                biased;
                _ = serving_check.tick() => core.ensure_serving()?,
                Some(ended) = self.tasks.join_next_with_id() => match ended {
                    Ok((task, Err(error))) => core.ensure_serving().map(|()| self.note(task, Err(error)))?,
                    Ok((task, result)) => self.note(task, result),
                    Err(panic) => self.note(panic.id(), Err(panic.into())),
                },
                () = core.changed.notified() => {}
                () = core.services.clock.reach(next) => {}
            }
        }
    }

    /// Everything that the logs owe, each with the time from which it is due.
    fn owed(&self) -> BTreeSet<(Timestamp, Work)> {
        let mut owed = BTreeSet::new();
        let mut has_learning = self.running.values().any(|work| matches!(work, Work::Learn(_)));
        let now = self.core.services.clock.now();
        for session in self.core.sessions() {
            owed.extend(self.core.idle_deadline(&session).map(|deadline| (deadline, Work::Sweep)));
            let learning = Work::Learn(session.id.clone());
            if let Some(due) = self.core.learning_due(&session).filter(|_| !has_learning && !self.core.is_paused()) {
                has_learning = due <= now && self.held_back.get(&learning).is_none_or(|held| held.until <= now);
                owed.insert((due, learning));
            }
            let (log, conversation) = (session.log(), &session.conversation);
            let (commands, speech): (Vec<&Incoming>, Vec<_>) =
                log.unanswered().into_iter().partition(|message| message.kind == MessageKind::Command);
            owed.extend(commands.first().map(|_| (Timestamp::MIN, Work::Obey(conversation.clone()))));
            owed.extend(speech.first().map(|_| (Timestamp::MIN, Work::Answer(conversation.clone()))));
            owed.extend(log.parcels().first().map(|_| (Timestamp::MIN, Work::PassOn)));
            match log.undelivered().is_empty() {
                true => owed.extend(log.is_finished().then_some((Timestamp::MIN, Work::Sweep))),
                false if self.core.channels.get(&conversation.channel).is_some() => {
                    owed.insert((Timestamp::MIN, Work::Deliver(conversation.clone())));
                }
                false => {}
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

    /// Starts what is due, and returns when the next thing will be.
    fn start_due(&mut self) -> Timestamp {
        let (now, owed) = (self.core.services.clock.now(), self.owed());
        self.held_back.retain(|held, _| matches!(held, Work::Learn(_)) || owed.iter().any(|(_, work)| work == held));
        let mut next = Timestamp::MAX;
        for (due, work) in owed {
            let held = self
                .held_back
                .get(&work)
                .filter(|held| self.waiting(&work) <= held.waiting && (self.core.is_paused() || !held.was_paused));
            let due = held.map_or(due, |held| held.until.max(due));
            if self.running.values().any(|running| *running == work) {
                continue;
            } else if due > now {
                next = next.min(due);
            } else {
                let (core, started) = (self.core.clone(), work.clone());
                self.running.insert(self.tasks.spawn(async move { started.run(&core).await }).id(), work);
            }
        }
        next
    }

    fn note(&mut self, task: tokio::task::Id, result: Result<()>) {
        let Some(work) = self.running.remove(&task) else { return };
        let failures = self.held_back.remove(&work).map_or(0, |held| held.failures);
        if let Err(error) = result {
            let wait = work.wait_after(failures);
            tracing::warn!("{work} failed: {}", format!("{error:#}").lines().next().unwrap_or_default());
            let held = HeldBack {
                until: self.core.services.clock.now() + wait,
                failures: failures + 1,
                waiting: self.waiting(&work),
                was_paused: format!("{error:#}").contains(super::pause::PAUSED),
            };
            self.held_back.insert(work, held);
        }
    }
}
