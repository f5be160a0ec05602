//! The ways in which the owner reaches crab, other than the terminal.

pub mod attachment;
pub mod code;
mod nostr;
pub mod owners;

use std::sync::Arc;

use anyhow::Result;
use serde_json::Value;

use crate::services::Services;
use crate::session::{Incoming, Outgoing};

/// Takes a chat's name and an owner's message. Once it returns `Ok`, the message is on disk; a repeat is harmless.
pub type Accept<'a> = &'a (dyn Fn(&str, Incoming) -> Result<()> + Send + Sync);

#[async_trait::async_trait]
pub trait Channel: Send + Sync {
    fn name(&self) -> &'static str;

    /// Passes on verified owners' messages, and nobody else's, until it fails.
    async fn listen(&self, accept: Accept<'_>) -> Result<()>;

    /// The reply exactly as it will be sent, each time that it is tried.
    async fn prepare(&self, chat: &str, reply: &Outgoing) -> Result<Value>;

    /// `Ok` means that the service confirmed it.
    async fn send(&self, chat: &str, payload: &Value) -> Result<()>;

    /// Runs while a turn for `message` does, to show a sign of life. `draft` is the reply so far.
    async fn show_activity(&self, _chat: &str, _message: &Incoming, _draft: tokio::sync::watch::Receiver<String>) {}

    /// The chats in which an owner can be reached.
    fn owner_chats(&self) -> Vec<String>;

    /// One line for `crab status`.
    fn health(&self) -> String;
}

pub fn configured(services: &Services) -> Result<Vec<Arc<dyn Channel>>> {
    let mut channels: Vec<Arc<dyn Channel>> = Vec::new();
    if let Some(config) = &services.config.channels.nostr {
        channels.push(Arc::new(nostr::Nostr::new(services, config)?));
    }
    Ok(channels)
}
