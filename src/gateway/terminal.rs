//! The terminal as a conversation. It has no channel: a command brings its messages and takes its replies.

use anyhow::{Result, ensure};
use tokio_util::sync::CancellationToken;

use super::core::Core;
use super::feed::with_progress;
use super::request::{Listener, Update};
use crab_model::Progress;
use crab_store::config::UsageError;
use crab_store::session::{Conversation, Event, Outcome};
use crab_store::text;

impl Core {
    pub(super) async fn say(
        &self,
        text: &str,
        listener: &mut dyn Listener,
        stop: &CancellationToken,
    ) -> Result<Outcome> {
        super::inbox::check_size(text.len())?;
        ensure!(!text.trim().is_empty(), UsageError("the message is empty".into()));
        let terminal = Conversation::terminal();
        let message = super::message(text);
        let id = message.id.clone();
        let mut progress = self.feed.follow(&id);
        let session = self.accept(&terminal, message)?.ok_or_else(|| anyhow::anyhow!("the message's id is taken"))?;
        let turn = async {
            self.obey(&terminal).await?;
            if session.log().outcome(&id).is_some() {
                return Ok(());
            }
            let mut answering = std::pin::pin!(self.answer(&terminal, Some(&id)));
            tokio::select! {
                biased;
                answered = &mut answering => return answered,
                () = stop.cancelled() => self.stop_where(&terminal, |message| message.id == id)?,
            };
            // A running turn needs a moment to log its end. One that only waited has ended already.
            if session.log().outcome(&id).is_none() { answering.await } else { Ok(()) }
        };
        let answered = with_progress(&mut progress, listener, turn).await;
        self.show_replies(Some(&id), listener).await?;
        answered?;
        Ok(session.log().outcome(&id).unwrap_or(Outcome::Stopped))
    }

    pub(super) async fn attach(&self, listener: &mut dyn Listener) -> Result<()> {
        let terminal = Conversation::terminal();
        if crate::notebook::has_unfinished(&self.services.memory) {
            drop(self.notebook().await?);
        }
        self.obey(&terminal).await?;
        if !self.waiting(&terminal).is_empty() {
            listener.hear(Update::Progress(Progress::Status("answering an earlier message".into()))).await?;
        }
        let answered = self.answer(&terminal, None).await;
        self.show_replies(None, listener).await?;
        answered
    }

    pub(super) async fn poll(&self, listener: &mut dyn Listener) -> Result<()> {
        if !self.is_gateway {
            self.run_errands().await?;
            self.fire_reminders()?;
        }
        // A reminder is done only once it has been shown.
        if self.show_replies(None, listener).await? && !self.is_gateway {
            self.fire_reminders()?;
        }
        Ok(())
    }

    /// Hands over the replies to message `own`, and those that no other command is waiting for.
    /// Returns whether any was unprompted.
    pub(super) async fn show_replies(&self, own: Option<&str>, listener: &mut dyn Listener) -> Result<bool> {
        let mut has_unprompted = false;
        for session in self.sessions_of(&Conversation::terminal()) {
            let undelivered = session.log().undelivered();
            for reply in undelivered {
                let delivered = Event::Delivered { reply: reply.id.clone() };
                let update = match reply.answers.as_deref() {
                    Some(id) if own == Some(id) && !reply.is_notice => Update::Reply(reply.text),
                    Some(id) if own == Some(id) && session.log().is_obeyed(id) => Update::Answer(reply.text),
                    Some(id) if own == Some(id) => Update::Progress(Progress::Notice(reply.text)),
                    Some(id) if self.feed.is_followed(id) => continue,
                    None => Update::Unprompted(reply.text),
                    id => {
                        let log = session.log();
                        let asked = id.and_then(|id| log.message(id));
                        Update::Late {
                            question: asked
                                .map(|asked| text::clip(&text::one_line(&asked.text), 16))
                                .unwrap_or_default(),
                            reply: reply.text,
                        }
                    }
                };
                has_unprompted |= matches!(update, Update::Unprompted(_));
                listener.hear(update).await?;
                session.append([delivered])?;
            }
        }
        if has_unprompted {
            self.timetable.changed.notify_one();
        }
        Ok(has_unprompted)
    }
}
