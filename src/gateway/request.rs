//! What a command can ask of the writer, whether that is a gateway or its own process.

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Value, to_value};
use tokio_util::sync::CancellationToken;

use super::core::Core;
use super::learning::Learning;
use super::memory::MemoryRequest;
use super::pause::PAUSED;
use super::status::Status;
use crate::import;
use crate::services::Services;
use crate::tool::{Guest, permissions};
use crab_model::Progress;
use crab_recall::Query;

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
    /// Takes back the standing permissions of this name: the receipt.
    Revoke(String),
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
    /// The same, and an error if it would not take a message.
    Check,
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

impl Request {
    /// Answers a request that only reads, and so needs no lock and does no owed work.
    pub(super) async fn read(&self, services: &Services, core: Option<&Core>) -> Result<Option<Value>> {
        Ok(Some(match self {
            Self::Search(query) => to_value(services.memory.current_index().await?.search(query)?)?,
            Self::Ping | Self::Check => {
                let gateway = core.filter(|core| core.is_gateway);
                let checked = gateway.filter(|_| matches!(self, Self::Check)).map(Core::check_intake);
                checked.transpose().context("the gateway is running, and takes no messages")?;
                to_value(gateway.map(|_| std::process::id()))?
            }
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
        let value = match request {
            Request::Say(text) => to_value(self.say(&text, listener, stop).await?)?,
            Request::Attach => to_value(unless_stopped(stop, self.attach(listener)).await?)?,
            Request::Leave => to_value(unless_stopped(stop, self.learn_each(self.close_terminal()?, listener)).await?)?,
            Request::Learn => to_value(unless_stopped(stop, self.learn_all(listener)).await?)?,
            Request::Poll => to_value(unless_stopped(stop, self.poll(listener)).await?)?,
            Request::Pause(paused) => self.set_paused(paused)?.into(),
            Request::Revoke(name) => permissions::revoke(&self.services.store, &name)?.into(),
            Request::Guest(guest) => {
                self.unless_paused(self.tools.serve(&self.services.memory, guest)).await.context(PAUSED)??.into()
            }
            Request::CatchUp if self.is_gateway || self.is_paused() => to_value(Learning::default())?,
            Request::CatchUp => {
                to_value(unless_stopped(stop, self.learn_each(self.close_overdue()?, listener)).await?)?
            }
            Request::Import(batch) => to_value(import::run(self.services.memory.clone(), batch).await?)?,
            Request::Memory(request) => self.change_memory(request).await?,
            Request::Pair(channel) => to_value(self.start_pairing(&channel)?)?,
            reading => return Ok(reading.read(&self.services, Some(self)).await?.unwrap_or_default()),
        };
        if let Err(error) = self.shelve_finished() {
            tracing::warn!("a finished session stays in sessions/open for now: {error:#}");
        }
        Ok(value)
    }
}

async fn unless_stopped<T>(stop: &CancellationToken, work: impl Future<Output = Result<T>>) -> Result<T> {
    stop.run_until_cancelled(work).await.unwrap_or(Err(Interrupted.into()))
}
