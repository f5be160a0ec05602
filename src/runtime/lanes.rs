//! Lets a conversation take one turn at a time without holding up any other, and stops its turns.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex};

use anyhow::Result;
use crab_store::mutex::lock;
use crab_store::session::{Conversation, Event, Incoming, MessageKind, Outcome, Session};
use tokio::sync::OwnedMutexGuard;
use tokio_util::sync::CancellationToken;

use super::sessions::Sessions;

pub struct Lanes {
    pub(super) sessions: Arc<Sessions>,
    pub(super) lanes: Mutex<HashMap<Conversation, Arc<Lane>>>,
}

#[derive(Default)]
pub struct Lane {
    turn: Arc<tokio::sync::Mutex<()>>,
    /// The message being answered, and the means to stop that.
    running: Mutex<Option<(String, CancellationToken)>>,
}

/// No other turn runs in the conversation until this is dropped.
pub struct Claimed {
    _turn: OwnedMutexGuard<()>,
    lane: Arc<Lane>,
}

impl Claimed {
    /// For a turn that has left its message waiting. Returns whether it was told to stop, too late to see that.
    pub fn let_go(&self) -> bool {
        lock(&self.lane.running).take().is_some_and(|(_, stop)| stop.is_cancelled())
    }
}

/// Does nothing if the message's turn has ended meanwhile.
pub fn end_as_stopped(session: &Session, id: &str) -> Result<()> {
    session.append_if(|log| log.outcome(id).is_none(), [Event::ended(id, Outcome::Stopped)]).map(drop)
}

impl Lanes {
    fn lane(&self, conversation: &Conversation) -> Arc<Lane> {
        let mut lanes = lock(&self.lanes);
        // Each subagent has a conversation of its own, and a lane that nobody holds keeps nothing.
        lanes.retain(|_, lane| Arc::strong_count(lane) > 1);
        lanes.entry(conversation.clone()).or_default().clone()
    }

    pub async fn claim(&self, conversation: &Conversation) -> Claimed {
        let lane = self.lane(conversation);
        Claimed { _turn: lane.turn.clone().lock_owned().await, lane }
    }

    /// Waits for every turn under way.
    pub async fn claim_all(&self) -> Vec<Claimed> {
        let conversations: BTreeSet<_> = self.sessions.all().into_iter().map(|session| session.conversation).collect();
        let mut claimed = Vec::new();
        for conversation in &conversations {
            claimed.push(self.claim(conversation).await);
        }
        claimed
    }

    /// The messages that wait for a model, oldest first.
    pub fn waiting(&self, conversation: &Conversation) -> Vec<(Session, Incoming)> {
        let each = self.sessions.of(conversation).into_iter().flat_map(|session| {
            let log = session.log();
            let speech = log.unanswered().into_iter().filter(|message| message.kind != MessageKind::Command);
            speech.map(|message| (session.clone(), message.clone())).collect::<Vec<_>>()
        });
        each.collect()
    }

    /// Takes up the message that has waited longest. From here until `stop` is cancelled, stopping it cancels `stop`.
    pub fn begin(
        &self,
        claimed: &Claimed,
        conversation: &Conversation,
        stop: &CancellationToken,
    ) -> Option<(Session, Incoming)> {
        // `stop_where` holds this too, so a message is either running or can be dropped.
        let mut running = lock(&claimed.lane.running);
        let next = self.waiting(conversation).into_iter().next()?;
        *running = Some((next.1.id.clone(), stop.clone()));
        Some(next)
    }

    /// Stops the turns of the messages that `wanted` accepts, running or waiting. Returns whether there were any.
    pub fn stop_where(&self, conversation: &Conversation, wanted: impl Fn(&Incoming) -> bool) -> Result<bool> {
        let lane = self.lane(conversation);
        let running = lock(&lane.running);
        let mut waiting = self.waiting(conversation);
        waiting.retain(|(_, message)| wanted(message));
        for (session, message) in &waiting {
            match running.as_ref().filter(|(id, stop)| *id == message.id && !stop.is_cancelled()) {
                Some((_, stop)) => stop.cancel(),
                None => end_as_stopped(session, &message.id)?,
            }
        }
        Ok(!waiting.is_empty())
    }
}
