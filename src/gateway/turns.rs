//! Taking a conversation's turns in order, and stopping them.
//! A turn is safe to start at any time, and to drop at any point.

use std::panic::AssertUnwindSafe;

use anyhow::{Result, anyhow};
use futures_util::FutureExt;
use tokio_util::sync::CancellationToken;

use super::core::Core;
use super::pause::PAUSED;
use crate::agent::{Turn, TurnEnd, word_from_errand};
use crab_model::Progress;
use crab_store::config::Job;
use crab_store::mutex::lock;
use crab_store::session::{Conversation, Event, Incoming, MessageKind, Outcome, Session};

/// A message that this many processes have ended on may be what ends them.
const MOST_RESUMPTIONS: usize = 5;

/// No model can answer for now.
#[derive(Debug, thiserror::Error)]
#[error("{cause}\nYour message is kept, and will be answered {}.", if cause == PAUSED { "then" } else { "once a model works" })]
pub(super) struct Stalled {
    pub cause: String,
}

impl Core {
    /// Takes a turn for each waiting message in order, up to `last` if one is named.
    pub(super) async fn answer(&self, conversation: &Conversation, last: Option<&str>) -> Result<()> {
        let lane = self.lane(conversation);
        loop {
            // Taken anew for each turn, so that whoever waits for an earlier message is let go.
            let _turn = lane.turn.lock().await;
            self.ensure_serving()?;
            self.refresh();
            let stop = CancellationToken::new();
            let (session, message) = {
                // `stop_where` holds this too, so a message is either running or can be dropped.
                let mut running = lock(&lane.running);
                let waiting = self.waiting(conversation);
                let is_done = last.is_some_and(|last| !waiting.iter().any(|(_, message)| message.id == last));
                let Some(next) = waiting.into_iter().next().filter(|_| !is_done) else { return Ok(()) };
                *running = Some((next.1.id.clone(), stop.clone()));
                next
            };
            let _over = stop.clone().drop_guard();
            let end = self.unless_paused(Box::pin(self.take_or_fail(&session, &message, &stop))).await.transpose()?;
            // An errand's end lets the next run of its schedule start.
            session.log().errand().inspect(|_| self.timetable.changed.notify_one());
            if let TurnEnd::Stalled(cause) = end.unwrap_or(TurnEnd::Stalled(PAUSED.into())) {
                self.stall(&session, &message, &cause)?;
                return Err(Stalled { cause }.into());
            }
        }
    }

    /// A fault that comes twice costs this one turn. If not even that can be logged, the message stays owed.
    async fn take_or_fail(&self, session: &Session, message: &Incoming, stop: &CancellationToken) -> Result<TurnEnd> {
        let turn = Turn {
            store: &self.services.store,
            memory: &self.services.memory,
            router: &self.services.router,
            tools: &self.tools,
            session,
            message,
            watch: &|_| (),
            stop,
        };
        if session.has_inherited(&message.id) && session.log().stall(&message.id).is_none() {
            if session.log().resumptions(&message.id) >= MOST_RESUMPTIONS {
                return turn.fail("crab stopped each time that it tried");
            }
            session.append([Event::Resumed { message: message.id.clone() }])?;
        }
        let attempt = async || {
            let end = AssertUnwindSafe(self.take_turn(session, message, stop)).catch_unwind().await;
            end.unwrap_or_else(|_| Err(anyhow!("crab met a fault of its own")))
        };
        let is_owed = || session.log().outcome(&message.id).is_none();
        let had_stalled = session.log().stall(&message.id).is_some();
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
        self.waiting(&session.conversation).len() > 1
            && self.services.router.probe(Job::Chat, chosen.as_deref()).await.is_ok()
    }

    async fn take_turn(&self, session: &Session, message: &Incoming, stop: &CancellationToken) -> Result<TurnEnd> {
        if self.answer_errand(session, message)? {
            return Ok(TurnEnd::Ended);
        }
        // Twice, since what was forgotten may be back in the log.
        let catch_up = async || self.notebook().await.map(drop);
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
        let turn = Turn {
            store: &self.services.store,
            memory: &self.services.memory,
            router: &self.services.router,
            tools: &self.tools,
            session,
            message,
            watch: &watch,
            stop,
        };
        tokio::select! {
            end = turn.run() => end,
            never = activity => never,
        }
    }

    /// The messages that wait for a model, oldest first.
    pub(super) fn waiting(&self, conversation: &Conversation) -> Vec<(Session, Incoming)> {
        let each = self.sessions_of(conversation).into_iter().flat_map(|session| {
            let log = session.log();
            let speech = log.unanswered().into_iter().filter(|message| message.kind != MessageKind::Command);
            speech.map(|message| (session.clone(), message.clone())).collect::<Vec<_>>()
        });
        each.collect()
    }

    /// Tells the owner once. In the terminal, the waiting command does that.
    fn stall(&self, session: &Session, message: &Incoming, cause: &str) -> Result<()> {
        let earlier = session.log().stall(&message.id).map(String::from);
        if earlier.as_deref() == Some(cause) {
            return Ok(());
        }
        let tell = earlier.is_none() && session.conversation != Conversation::terminal();
        let is_errand = session.log().errand().is_some();
        let notice = match is_errand {
            true if cause == PAUSED => return Ok(()),
            true => word_from_errand(
                &session.log(),
                "stalled",
                &format!("Work in the background waits for a model: {cause}"),
            ),
            false => Some(Event::notice(Some(&message.id), Stalled { cause: cause.into() }.to_string())),
        };
        let notice = notice.filter(|_| tell);
        session.append([Event::Stalled { message: message.id.clone(), cause: cause.into() }].into_iter().chain(notice))
    }

    /// Stops the turns of the messages that `wanted` accepts, running or waiting. Returns how many.
    pub(super) fn stop_where(&self, conversation: &Conversation, wanted: impl Fn(&Incoming) -> bool) -> Result<usize> {
        let lane = self.lane(conversation);
        let running = lock(&lane.running);
        let mut waiting = self.waiting(conversation);
        waiting.retain(|(_, message)| wanted(message));
        for (session, message) in &waiting {
            match running.as_ref().filter(|(id, stop)| *id == message.id && !stop.is_cancelled()) {
                Some((_, stop)) => stop.cancel(),
                None => session.append([Event::ended(&message.id, Outcome::Stopped)])?,
            }
        }
        Ok(waiting.len())
    }
}
