//! The requests that watch and steer crab itself. An answer that is text is the receipt.

use anyhow::{Context, Result};
use crab_model::Router;
use serde::{Deserialize, Serialize};

use super::request::{Caller, Request};
use crate::notebook::Memory;
use crate::runtime::{Runtime, Status};
use crate::tool::{Guest, permissions};

#[derive(Serialize, Deserialize)]
pub struct GetStatus;

impl Request for GetStatus {
    type Answer = Status;

    async fn answer(self, runtime: &Runtime, _: Caller<'_>) -> Result<Status> {
        runtime.status().await
    }

    async fn read(&self, memory: &Memory, router: &Router) -> Result<Option<Status>> {
        Status::read(memory, router, None).await.map(Some)
    }
}

/// Asks for the gateway's process id. One whose dispatcher hangs never answers.
#[derive(Serialize, Deserialize)]
pub struct Ping;

impl Request for Ping {
    type Answer = Option<u32>;

    async fn answer(self, runtime: &Runtime, _: Caller<'_>) -> Result<Option<u32>> {
        runtime.wishes.settle(|_| false).await.map(|()| Some(std::process::id()))
    }

    async fn read(&self, _: &Memory, _: &Router) -> Result<Option<Option<u32>>> {
        Ok(Some(None))
    }
}

/// The same, and fails if the gateway would not take a message.
#[derive(Serialize, Deserialize)]
pub struct Check;

impl Request for Check {
    type Answer = Option<u32>;

    async fn answer(self, runtime: &Runtime, caller: Caller<'_>) -> Result<Option<u32>> {
        runtime.inbox.check().context("the gateway is running, and takes no messages")?;
        Ping.answer(runtime, caller).await
    }

    async fn read(&self, _: &Memory, _: &Router) -> Result<Option<Option<u32>>> {
        Ok(Some(None))
    }
}

#[derive(Serialize, Deserialize)]
pub struct SetPaused(pub bool);

impl Request for SetPaused {
    type Answer = String;

    async fn answer(self, runtime: &Runtime, _: Caller<'_>) -> Result<String> {
        runtime.pause.set(self.0)
    }
}

/// Takes back the standing permissions of this name.
#[derive(Serialize, Deserialize)]
pub struct Revoke(pub String);

impl Request for Revoke {
    type Answer = String;

    async fn answer(self, runtime: &Runtime, _: Caller<'_>) -> Result<String> {
        permissions::revoke(&runtime.store, &self.0)
    }
}

/// A call by another assistant, through `crab mcp`.
#[derive(Serialize, Deserialize)]
pub struct AskAsGuest(pub Guest);

impl Request for AskAsGuest {
    type Answer = String;

    async fn answer(self, runtime: &Runtime, _: Caller<'_>) -> Result<String> {
        runtime.pause.guard(runtime.tools.serve(&runtime.memory, self.0)).await?
    }
}

/// Has the gateway listen for a pairing code on this channel, which may have been set up since it started.
#[derive(Serialize, Deserialize)]
pub struct Pair(pub String);

impl Request for Pair {
    type Answer = ();

    async fn answer(self, runtime: &Runtime, _: Caller<'_>) -> Result<()> {
        if runtime.channels.get(&self.0).is_none() {
            runtime.channels.add(crab_channels::for_pairing(&runtime.store, &self.0)?);
        }
        runtime.channels.changed.notify_one();
        runtime.sessions.changed.notify_one();
        Ok(())
    }
}
