//! How a command gets its work done: by the running gateway, or else by itself under the lock.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use serde::de::DeserializeOwned;
use tokio::net::UnixStream;
use tokio_util::sync::CancellationToken;

use super::core::Core;
use super::lock::WriterLock;
use super::request::{Interrupted, Listener, Request, Update};
use super::socket;
use crate::services::Services;
use crab_model::Progress;
use crab_store::config::Home;

const POLL: Duration = Duration::from_millis(50);

pub(super) enum Writer {
    Gateway(UnixStream),
    Here(WriterLock),
}

impl Writer {
    /// Nothing while another command is at work.
    pub async fn try_reach(home: &Home) -> Result<Option<Self>> {
        match socket::connect(home).await {
            Some(stream) => Ok(Some(Self::Gateway(stream))),
            None => Ok(WriterLock::try_take(home)?.map(Self::Here)),
        }
    }

    pub async fn reach(home: &Home) -> Result<Self> {
        loop {
            match Self::try_reach(home).await? {
                Some(writer) => return Ok(writer),
                None => tokio::time::sleep(POLL).await,
            }
        }
    }
}

#[derive(Clone)]
pub struct Client {
    pub services: Arc<Services>,
}

impl Client {
    pub async fn has_gateway(&self) -> bool {
        socket::connect(&self.services.store.home).await.is_some()
    }

    /// For a request that has no progress worth showing.
    pub async fn ask_quietly<T: DeserializeOwned>(&self, request: Request) -> Result<T> {
        self.ask(request, &mut super::Unheard, &CancellationToken::new()).await
    }

    /// The process id of this home's gateway, if one runs. One that hangs never answers.
    pub async fn gateway_process(&self) -> Result<Option<u32>> {
        self.ask_quietly(Request::Ping).await
    }

    /// `T` is what the [`Request`] says it returns.
    pub async fn ask<T: DeserializeOwned>(
        &self,
        request: Request,
        listener: &mut dyn Listener,
        stop: &CancellationToken,
    ) -> Result<T> {
        let home = &self.services.store.home;
        if !self.has_gateway().await
            && let Some(value) =
                stop.run_until_cancelled(request.read(&self.services, None)).await.ok_or(Interrupted)??
        {
            return Ok(serde_json::from_value(value)?);
        }
        let writer = match Writer::try_reach(home).await? {
            Some(writer) => writer,
            None => {
                listener.hear(Update::Progress(Progress::Status("waiting for another crab command".into()))).await?;
                stop.run_until_cancelled(Writer::reach(home)).await.ok_or(Interrupted)??
            }
        };
        let value = match writer {
            Writer::Gateway(stream) => socket::ask(stream, &request, listener, stop).await?,
            Writer::Here(lock) => Core::open(self.services.clone(), lock)?.handle(request, listener, stop).await?,
        };
        Ok(serde_json::from_value(value)?)
    }
}
