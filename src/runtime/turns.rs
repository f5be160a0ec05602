//! Taking a conversation's turns in order. A turn is safe to start at any time, and to drop at any point.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use crab_model::{Progress, Router, charged_to};
use crab_store::config::Job;
use crab_store::session::{Conversation, Event, Incoming, Session};
use futures_util::FutureExt;
use tokio_util::sync::CancellationToken;

use super::lanes::{Lanes, end_as_stopped};
use super::pause::{Pause, Paused};
use super::plans::{Plans, take_reply};
use super::{Channels, Feed, Keeper, Questions, Serving, Sessions};
use crate::agent::{Exchange, Turn, TurnEnd, word_from_errand};
use crate::notebook::Memory;
use crate::tool::Tools;

/// A message that this many processes have ended on may be what ends them.
const MOST_RESUMPTIONS: usize = 5;

/// Why no model can answer for now.
#[derive(Debug, thiserror::Error)]
pub enum Stalled {
    #[error("{Paused}\nYour message is kept, and will be answered then.")]
    Paused,
    #[error("{0}\nYour message is kept, and will be answered once a model works.")]
    NoModel(String),
}

pub struct Turns {
    pub(super) memory: Arc<Memory>,
    pub(super) router: Arc<Router>,
    pub(super) tools: Arc<Tools>,
    pub(super) serving: Arc<Serving>,
    pub(super) sessions: Arc<Sessions>,
    pub(super) pause: Arc<Pause>,
    pub(super) feed: Arc<Feed>,
    pub(super) lanes: Arc<Lanes>,
    pub(super) channels: Arc<Channels>,
    pub(super) keeper: Arc<Keeper>,
    pub(super) questions: Arc<Questions>,
    pub(super) plans: Arc<Plans>,
}

impl Turns {
    /// Takes a turn for each waiting message, in order.
    pub async fn answer(&self, conversation: &Conversation) -> Result<()> {
        loop {
            // Claimed anew for each turn, so that forgetting can come between two.
            let lane = self.lanes.claim(conversation).await;
            self.serving.ensure_not_replaced()?;
            self.sessions.refresh();
            let stop = CancellationToken::new();
            let Some((session, message)) = self.lanes.begin(&lane, conversation, &stop) else { return Ok(()) };
            let _over = stop.clone().drop_guard();
            let (memory, router, tools) = (&*self.memory, &*self.router, &*self.tools);
            let exchange =
                Exchange { store: &memory.store, memory, router, tools, session: &session, message: &message };
            let turn = Turn { exchange, watch: &|_| (), stop: &stop };
            let plan = session.log().plan().cloned();
            let stalled = match self.pause.guard(charged_to(plan, Box::pin(self.take_or_fail(&turn)))).await {
                Ok(Ok(TurnEnd::Ended)) => None,
                Ok(Ok(TurnEnd::Stalled(cause))) => Some(Stalled::NoModel(cause)),
                Ok(Err(error)) => return Err(error),
                Err(Paused) => Some(Stalled::Paused),
            };
            // An errand's end lets the next run of its schedule start.
            session.log().errand().inspect(|_| self.sessions.settled.notify_one());
            match stalled {
                Some(_) if lane.let_go() => end_as_stopped(&session, &message.id)?,
                Some(stalled) => return note_stall(&session, &message, &stalled).and(Err(stalled.into())),
                None => {}
            }
        }
    }

    /// A fault that comes twice costs this one turn. If not even that can be logged, the message stays owed.
    async fn take_or_fail(&self, turn: &Turn<'_>) -> Result<TurnEnd> {
        let Exchange { session, message, .. } = turn.exchange;
        let had_stalled = session.log().stall(&message.id).is_some();
        if session.has_inherited(&message.id) && !had_stalled {
            if session.log().resumptions(&message.id) >= MOST_RESUMPTIONS {
                return turn.fail("crab stopped each time that it tried");
            }
            session.append([Event::Resumed { message: message.id.clone() }])?;
        }
        let attempt = async || {
            let end = AssertUnwindSafe(self.take(turn)).catch_unwind().await;
            end.unwrap_or_else(|_| Err(anyhow!("crab met a fault of its own")))
        };
        let is_owed = || session.log().outcome(&message.id).is_none();
        match attempt().await {
            Ok(TurnEnd::Stalled(_)) if had_stalled && self.is_in_the_way(session).await => match attempt().await? {
                TurnEnd::Stalled(cause) => {
                    turn.fail(&format!("the model answers other messages, and not this one: {cause}"))
                }
                end => Ok(end),
            },
            Err(_) if is_owed() => attempt().await.or_else(|error| turn.fail(&format!("{error:#}")).or(Err(error))),
            end => end,
        }
    }

    /// Whether later messages wait behind one that found no model, although a model is there for them.
    async fn is_in_the_way(&self, session: &Session) -> bool {
        let chosen = session.log().chosen_model().map(String::from);
        self.lanes.waiting(&session.conversation).len() > 1
            && self.router.probe(Job::Chat, chosen.as_deref()).await.is_ok()
    }

    async fn take(&self, turn: &Turn<'_>) -> Result<TurnEnd> {
        let Exchange { session, message, .. } = turn.exchange;
        if self.questions.take_answer(session, message)? || take_reply(&self.plans, session, message).await? {
            return Ok(TurnEnd::Ended);
        }
        // Twice, since what was forgotten may be back in the log.
        let catch_up = async || self.keeper.notebook().await.map(drop);
        if catch_up().await.is_err()
            && let Err(error) = catch_up().await
        {
            tracing::warn!("memory has not caught up with its files: {}", error.root_cause());
        }
        let draft = tokio::sync::watch::Sender::new(String::new());
        let watch = |progress: Progress| {
            match &progress {
                Progress::Text(more) => draft.send_modify(|draft| draft.push_str(more)),
                Progress::Restart | Progress::Status(_) => draft.send_modify(String::clear),
                _ => {}
            }
            self.feed.tell(&message.id, progress);
        };
        let activity = async {
            if let Some(channel) = self.channels.get(&session.conversation.channel) {
                channel.show_activity(&session.conversation.chat, message, draft.subscribe()).await;
            }
            std::future::pending().await
        };
        let turn = Turn { watch: &watch, ..*turn };
        tokio::select! {
            // First, so that its clock starts before the turn does.
            biased;
            never = activity => never,
            end = turn.run() => end,
        }
    }
}

/// Tells the owner once. In the terminal, the waiting command does that.
fn note_stall(session: &Session, message: &Incoming, stalled: &Stalled) -> Result<()> {
    let is_errand = session.log().errand().is_some();
    let cause = match stalled {
        Stalled::Paused if is_errand => return Ok(()),
        Stalled::Paused => Paused.to_string(),
        Stalled::NoModel(cause) => cause.clone(),
    };
    let earlier = session.log().stall(&message.id).map(String::from);
    if earlier.as_ref() == Some(&cause) {
        return Ok(());
    }
    let notice = match is_errand {
        true => {
            word_from_errand(&session.log(), "stalled", &format!("Work in the background waits for a model: {cause}"))
        }
        false => Some(Event::notice(Some(&message.id), stalled.to_string())),
    };
    let notice = notice.filter(|_| earlier.is_none() && session.conversation != Conversation::terminal());
    let events = [Event::Stalled { message: message.id.clone(), cause }].into_iter().chain(notice);
    session.append_if(|log| log.outcome(&message.id).is_none(), events).map(drop)
}
