//! The terminal as a channel. Its messages come as requests, and its replies wait until a command collects them.

use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use crab_channels::{Accept, Channel};
use crab_model::Progress;
use crab_store::mutex::lock;
use crab_store::session::{Conversation, Outgoing};
use crab_store::text;
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};

use super::{Feed, Listener, Sessions, Update};

#[derive(Debug, thiserror::Error)]
#[error("no command is there to show it")]
pub struct Unattended;

pub struct Terminal {
    pub(super) sessions: Arc<Sessions>,
    pub(super) feed: Arc<Feed>,
    /// Commands collect one at a time, so that no reply is shown twice.
    pub(super) queue: tokio::sync::Mutex<()>,
    pub(super) seat: Mutex<Option<Seat>>,
}

/// The command that collects.
#[derive(Clone)]
pub struct Seat {
    /// The id of the message that it sent.
    own: Option<String>,
    /// Each update goes with the means to say that it was shown.
    updates: mpsc::UnboundedSender<(Update, oneshot::Sender<()>)>,
}

impl Terminal {
    /// Shows `listener` what the outbox sends until `delivered` ends. Returns whether any of it was unprompted.
    pub async fn collect(
        &self,
        own: Option<&str>,
        listener: &mut dyn Listener,
        delivered: impl Future<Output = Result<()>>,
    ) -> Result<bool> {
        let _first_in_line = self.queue.lock().await;
        let (updates, mut sent) = mpsc::unbounded_channel();
        *lock(&self.seat) = Some(Seat { own: own.map(String::from), updates });
        let (mut delivered, mut has_unprompted) = (std::pin::pin!(delivered), false);
        loop {
            tokio::select! {
                result = &mut delivered => return result.map(|()| has_unprompted),
                Some((update, shown)) = sent.recv() => {
                    has_unprompted |= matches!(update, Update::Unprompted(_));
                    listener.hear(update).await?;
                    let _ = shown.send(());
                }
            }
        }
    }

    fn seat(&self) -> Result<Seat> {
        lock(&self.seat).clone().filter(|seat| !seat.updates.is_closed()).context(Unattended)
    }

    fn update(&self, reply: &Outgoing) -> Result<Update> {
        let text = reply.file.as_ref().map_or(reply.text.clone(), |path| format!("{}\n{path}", reply.text));
        let Some(id) = &reply.answers else { return Ok(Update::Unprompted(text)) };
        let sessions = self.sessions.of(&Conversation::terminal());
        let is_own = self.seat()?.own.as_ref() == Some(id);
        Ok(match is_own {
            true if !reply.is_notice => Update::Reply(text),
            true if sessions.iter().any(|session| session.log().is_obeyed(id)) => Update::Answer(text),
            true => Update::Progress(Progress::Notice(text)),
            false => {
                let asked = sessions.iter().find_map(|session| Some(text::one_line(&session.log().message(id)?.text)));
                Update::Late { reply: text, question: text::clip(&asked.unwrap_or_default(), 16) }
            }
        })
    }
}

#[async_trait::async_trait]
impl Channel for Terminal {
    fn name(&self) -> &'static str {
        "terminal"
    }

    fn is_remote(&self) -> bool {
        false
    }

    /// A reply that another command waits for is left to that one.
    fn takes(&self, answering: Option<&str>) -> bool {
        let is_anothers = |seat: &Seat, id: &str| seat.own.as_deref() != Some(id) && self.feed.is_followed(id);
        self.seat().is_ok_and(|seat| !answering.is_some_and(|id| is_anothers(&seat, id)))
    }

    async fn listen(&self, _: Accept<'_>) -> Result<()> {
        std::future::pending().await
    }

    async fn prepare(&self, _: &str, reply: &Outgoing) -> Result<Value> {
        Ok(serde_json::to_value(self.update(reply)?)?)
    }

    async fn send(&self, _: &str, payload: &Value) -> Result<()> {
        let (shown, confirmed) = oneshot::channel();
        let _ = self.seat()?.updates.send((serde_json::from_value(payload.clone())?, shown));
        confirmed.await.context(Unattended)
    }

    fn owner_chats(&self) -> Vec<String> {
        vec![Conversation::terminal().chat]
    }

    fn health(&self) -> String {
        "ready".into()
    }

    async fn check(&self) -> Result<Vec<String>> {
        Ok(Vec::new())
    }
}
