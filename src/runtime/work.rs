//! The kinds of work that a log can owe, and how a request asks for some of it.

use std::collections::HashSet;
use std::sync::Mutex;
use std::time::Duration;

use anyhow::{Context, Result};
use crab_store::mutex::lock;
use crab_store::session::Conversation;
use tokio::sync::{Notify, oneshot};

use crate::plan::Chore;

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Work {
    /// Answering slash commands.
    Obey(Conversation),
    Answer(Conversation),
    Deliver(Conversation),
    /// Learning the session with this id.
    Learn(String),
    PassOn,
    /// Passing on a parcel that takes time, by its session's id and its own.
    Await(String, String),
    /// For the plan with this id.
    Plan(String, Chore),
    /// Looking at goals and stale tasks.
    Review,
    /// Closing silent sessions and shelving finished ones.
    Sweep,
}

impl Work {
    pub(super) fn wait_after(&self, failures: u32) -> Duration {
        match self {
            Self::Obey(_) | Self::Deliver(_) | Self::PassOn | Self::Sweep => {
                backoff(Duration::from_secs(1), Duration::from_mins(1), failures)
            }
            _ => backoff(Duration::from_secs(15), Duration::from_mins(15), failures),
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
            Self::PassOn | Self::Await(..) => write!(out, "passing on a message or a task"),
            Self::Plan(id, _) => write!(out, "working on plan {id}"),
            Self::Review => write!(out, "looking at goals and tasks"),
            Self::Sweep => write!(out, "closing sessions"),
        }
    }
}

pub fn backoff(first: Duration, longest: Duration, failures: u32) -> Duration {
    first.saturating_mul(2u32.saturating_pow(failures)).min(longest)
}

/// Work that a request waits for.
pub struct Wish {
    covers: Box<dyn Fn(&Work) -> bool + Send>,
    failed: HashSet<Work>,
    result: Result<()>,
    done: oneshot::Sender<Result<()>>,
}

impl Wish {
    pub fn wants(&self, work: &Work) -> bool {
        !self.done.is_closed() && !self.failed.contains(work) && (self.covers)(work)
    }

    pub fn note_failure(&mut self, work: &Work, cause: &str) {
        self.failed.insert(work.clone());
        if self.result.is_ok() {
            self.result = Err(anyhow::anyhow!("{cause}"));
        }
    }

    pub fn end(self) {
        let _ = self.done.send(self.result);
    }
}

/// The wishes that the dispatcher has yet to take up.
#[derive(Default)]
pub struct Wishes {
    new: Mutex<Vec<Wish>>,
    pub(super) made: Notify,
}

impl Wishes {
    /// Has all owed work that `covers` accepts done now, however long it would otherwise wait. Returns once each
    /// piece is done or has failed, with the first failure.
    pub async fn settle(&self, covers: impl Fn(&Work) -> bool + Send + 'static) -> Result<()> {
        let (done, result) = oneshot::channel();
        lock(&self.new).push(Wish { covers: Box::new(covers), failed: HashSet::new(), result: Ok(()), done });
        self.made.notify_one();
        result.await.context("crab is stopping")?
    }

    pub(super) fn take(&self) -> Vec<Wish> {
        std::mem::take(&mut lock(&self.new))
    }
}
