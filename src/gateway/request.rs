//! What a command can ask of the writer, whether that is a gateway or its own process.

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, to_value};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio_util::sync::CancellationToken;

use super::core::Core;
use super::memory::MemoryRequest;
use super::pause::PAUSED;
use super::status::Status;
use crate::config::UsageError;
use crate::import;
use crate::learn::{self, Report};
use crate::model::Progress;
use crate::recall::Query;
use crate::services::Services;
use crate::session::{CloseReason, Conversation, Event, Outcome, Session};
use crate::text;
use crate::tool::Guest;

/// Each variant's comment ends with what it returns.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Request {
    /// A turn in the terminal's session: its `Outcome`.
    Say(String),
    /// Answers and shows what the terminal is still owed: nothing.
    Attach,
    /// Ends the terminal's session and learns it: `Learning`.
    Leave,
    /// Ends every open session, other homes' too, and learns them: `Learning`.
    Learn,
    /// The closing and learning that is due, unless a gateway sees to it: `Learning`.
    CatchUp,
    /// Shows what has come for the terminal, and does the work in the background unless a gateway does: nothing.
    Poll,
    /// Pauses or resumes: the receipt.
    Pause(bool),
    /// A call by another assistant: its answer.
    Guest(Guest),
    /// `import::Report`.
    Import(import::Batch),
    /// What the [`MemoryRequest`] says.
    Memory(MemoryRequest),
    /// A list of `Hit`.
    Search(Query),
    /// The gateway's process id, or nothing if none runs.
    Ping,
    /// `Status`.
    Status,
    /// Has the gateway listen for a pairing code on this channel: nothing.
    Pair(String),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Update {
    Progress(Progress),
    /// A whole reply by a model.
    Reply(String),
    /// What code answers to a slash command.
    Answer(String),
    /// A reminder, or word from the background.
    Unprompted(String),
    /// One that an earlier command did not live to show, with the start of the message that it answers.
    Late {
        reply: String,
        question: String,
    },
}

#[async_trait::async_trait]
pub trait Listener: Send {
    /// Returns once the update has been shown, or passed on.
    async fn hear(&mut self, update: Update) -> Result<()>;
}

/// For a request whose progress nobody watches.
pub struct Unheard;

#[async_trait::async_trait]
impl Listener for Unheard {
    async fn hear(&mut self, _: Update) -> Result<()> {
        Ok(())
    }
}

#[derive(Debug, thiserror::Error)]
#[error("interrupted")]
pub struct Interrupted;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Learning {
    pub learned: Vec<Report>,
    /// Sessions that are still to be learned.
    pub remaining: usize,
    /// Why, if something failed.
    pub cause: Option<String>,
}

impl Request {
    /// Answers a request that only reads, and so needs no lock and does no owed work.
    pub(super) async fn read(&self, services: &Services, core: Option<&Core>) -> Result<Option<Value>> {
        Ok(Some(match self {
            Self::Search(query) => to_value(services.current_index().await?.search(query)?)?,
            Self::Ping => to_value(core.filter(|core| core.is_gateway).map(|_| std::process::id()))?,
            Self::Status => to_value(Status::read(services, core).await?)?,
            _ => return Ok(None),
        }))
    }
}

impl Core {
    pub(super) async fn handle(
        &self,
        request: Request,
        listener: &mut dyn Listener,
        stop: &CancellationToken,
    ) -> Result<Value> {
        let terminal = Conversation::terminal();
        let is_terminal = |session: &Session| session.conversation == terminal;
        let value = match request {
            Request::Say(text) => to_value(self.say(&text, listener, stop).await?)?,
            Request::Attach => to_value(unless_stopped(stop, self.attach(listener)).await?)?,
            Request::Leave => {
                let mut leaving = self.sessions_of(&terminal);
                leaving.retain(|session| !session.log().is_learned());
                self.close(CloseReason::Left, is_terminal)?;
                to_value(unless_stopped(stop, self.learn_each(leaving, listener)).await?)?
            }
            Request::Learn => to_value(unless_stopped(stop, self.learn_all(listener)).await?)?,
            Request::Poll => to_value(unless_stopped(stop, self.poll(listener)).await?)?,
            Request::Pause(paused) => self.set_paused(paused)?.into(),
            Request::Guest(guest) => {
                self.unless_paused(self.tools.serve(&self.services, guest)).await.context(PAUSED)??.into()
            }
            Request::CatchUp if self.is_gateway || self.is_paused() => to_value(Learning::default())?,
            Request::CatchUp => {
                self.close(CloseReason::Idle, |session| self.is_overdue(session))?;
                let mut due = self.sessions();
                due.retain(|session| self.learning_due(session).is_some_and(|due| due <= self.services.clock.now()));
                to_value(unless_stopped(stop, self.learn_each(due, listener)).await?)?
            }
            Request::Import(batch) => to_value(import::run(self.services.clone(), batch).await?)?,
            Request::Memory(request) => self.change_memory(request).await?,
            Request::Pair(channel) => to_value(self.start_pairing(&channel)?)?,
            reading => return Ok(reading.read(&self.services, Some(self)).await?.unwrap_or_default()),
        };
        self.shelve_finished()?;
        Ok(value)
    }

    pub(super) fn learning_due(&self, session: &Session) -> Option<jiff::Timestamp> {
        let log = session.log();
        log.awaits_learning().then(|| learn::next_try(&log))?
    }

    async fn say(&self, text: &str, listener: &mut dyn Listener, stop: &CancellationToken) -> Result<Outcome> {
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
        let answered = relay(&mut progress, listener, turn).await;
        self.show_replies(Some(&id), listener).await?;
        answered?;
        Ok(session.log().outcome(&id).unwrap_or(Outcome::Stopped))
    }

    async fn attach(&self, listener: &mut dyn Listener) -> Result<()> {
        let terminal = Conversation::terminal();
        self.obey(&terminal).await?;
        if !self.waiting(&terminal).is_empty() {
            listener.hear(Update::Progress(Progress::Status("answering an earlier message".into()))).await?;
        }
        let answered = self.answer(&terminal, None).await;
        self.show_replies(None, listener).await?;
        answered
    }

    async fn poll(&self, listener: &mut dyn Listener) -> Result<()> {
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
    async fn show_replies(&self, own: Option<&str>, listener: &mut dyn Listener) -> Result<bool> {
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
                        let asked = log.messages().find(|(_, message)| Some(message.id.as_str()) == id);
                        Update::Late {
                            question: asked
                                .map(|(_, asked)| text::clip(&text::one_line(&asked.text), 16))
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

    async fn learn_all(&self, listener: &mut dyn Listener) -> Result<Learning> {
        drop(self.notebook().await?);
        self.adopt(|_| true)?;
        self.pass_on()?;
        let mut sessions = self.sessions();
        sessions.retain(|session| !session.log().is_learned());
        self.close(CloseReason::Learn, |_| true)?;
        // A session is learned whole, so what it still owes is answered first.
        let mut cause = None;
        for session in &sessions {
            self.obey(&session.conversation).await?;
            cause = cause.or(self.answer(&session.conversation, None).await.err());
        }
        self.pass_on()?;
        self.show_replies(None, listener).await?;
        let learning = self.learn_each(sessions, listener).await?;
        Ok(Learning { cause: learning.cause.or(cause.map(|cause| format!("{cause:#}"))), ..learning })
    }

    async fn learn_each(&self, sessions: Vec<Session>, listener: &mut dyn Listener) -> Result<Learning> {
        let mut learning = Learning::default();
        // Two failures in a row are more likely the model's fault than the sessions'.
        let mut failures = 0;
        for session in sessions {
            if failures < 2 && session.log().awaits_learning() {
                let learned = relay(&mut self.feed.follow(&session.id), listener, self.learn(&session)).await;
                failures = if learned.is_ok() { 0 } else { failures + 1 };
                learning.cause = learning.cause.or(learned.err().map(|error| format!("{error:#}")));
            }
            let log = session.log();
            if log.is_learned() && log.speech().next().is_some() {
                learning.learned.push(Report::of(&self.services, &log)?);
            }
            learning.remaining += usize::from(!log.is_learned());
        }
        Ok(learning)
    }
}

async fn unless_stopped<T>(stop: &CancellationToken, work: impl Future<Output = Result<T>>) -> Result<T> {
    stop.run_until_cancelled(work).await.unwrap_or(Err(Interrupted.into()))
}

/// Does `work` while passing its progress on. A listener that is slow, or gone, does not hold it up.
async fn relay<T>(
    progress: &mut UnboundedReceiver<Progress>,
    listener: &mut dyn Listener,
    work: impl Future<Output = T>,
) -> T {
    let done = CancellationToken::new();
    let passing_on = async {
        loop {
            let next = tokio::select! {
                biased;
                Some(next) = progress.recv() => next,
                () = done.cancelled() => return,
            };
            let _ = listener.hear(Update::Progress(next)).await;
        }
    };
    let working = async {
        let _done = done.clone().drop_guard();
        work.await
    };
    tokio::join!(working, passing_on).0
}
