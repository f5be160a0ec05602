//! The requests by which the page, other programs and webhooks talk.

use anyhow::{Result, ensure};
use crab_store::session::{Conversation, Errand, Incoming};
use serde::{Deserialize, Serialize};

use super::chat::{hand_over, stand_in, turn};
use super::request::{Caller, Request};
use crate::runtime::{Runtime, Update, Work, reads_log, with_progress};

/// Logs a message, unless it has come before, and lasts until its turn has ended. The reply is then in the log.
#[derive(Serialize, Deserialize)]
pub struct Talk(pub Conversation, pub Incoming);

impl Request for Talk {
    /// Its session's id, unless that had finished before.
    type Answer = Option<String>;

    async fn answer(self, runtime: &Runtime, Caller { listener, stop }: Caller<'_>) -> Result<Option<String>> {
        let (Self(conversation, message), mut progress) = (&self, runtime.feed.follow(&self.1.id));
        ensure!(reads_log(conversation), "{} takes no messages in this way", conversation.channel);
        let earlier = || runtime.sessions.of(conversation).into_iter().find(|it| it.log().holds(&message.id));
        let session = runtime.inbox.accept(conversation, message.clone())?.or_else(earlier);
        // The message is owed whether or not anyone hears of it.
        let _ = listener.hear(Update::Logged).await;
        let Some(session) = session else { return Ok(None) };
        let answered = with_progress(&mut progress, listener, turn(runtime, &session, &message.id, stop)).await;
        hand_over(runtime).await.and(answered).map(|()| Some(session.id))
    }
}

/// Logs an errand, and answers whether it is new. It does not wait for the errand's turn.
#[derive(Serialize, Deserialize)]
pub struct StartErrand(pub Conversation, pub Errand, pub Incoming);

impl Request for StartErrand {
    type Answer = bool;

    async fn answer(self, runtime: &Runtime, _: Caller<'_>) -> Result<bool> {
        runtime.serving.ensure_not_replaced()?;
        runtime.errands.start(&self.0, self.1, self.2)
    }
}

/// Does what is owed to those who talk over HTTP, as far as no gateway does. Answers whether all of it could be done.
#[derive(Serialize, Deserialize)]
pub struct Attend {
    /// The owner has the chat in front of them.
    pub is_watched: bool,
}

impl Request for Attend {
    type Answer = bool;

    async fn answer(self, runtime: &Runtime, _: Caller<'_>) -> Result<bool> {
        let bring_to_page = || if self.is_watched { runtime.outbox.reroute_to_page() } else { Ok(()) };
        if runtime.serving.is_here() {
            return bring_to_page().map(|()| true);
        }
        let is_owed = |work: &Work| matches!(work, Work::Obey(it) | Work::Answer(it) if reads_log(it));
        let is_done = runtime.wishes.settle(is_owed).await.is_ok() & stand_in(runtime).await?;
        bring_to_page()?;
        hand_over(runtime).await.map(|()| is_done)
    }
}
