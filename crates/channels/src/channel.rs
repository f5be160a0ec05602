//! What the runtime needs of a channel.

use anyhow::Result;
use crab_store::session::{Incoming, Outgoing};
use serde_json::Value;

/// Takes a chat's name and an owner's messages that came together, to be answered as one. Once it returns `Ok`, they
/// are on disk. A repeat is harmless, in any company.
pub type Accept<'a> = &'a (dyn Fn(&str, Vec<Part>) -> Result<()> + Send + Sync);

/// One of the messages that came together.
pub struct Part {
    pub message: Incoming,
    /// If an app has cut its text, which the next part goes on with: what stood at the cut.
    pub cut: Option<&'static str>,
}

impl Part {
    pub fn alone(message: Incoming) -> Vec<Self> {
        vec![Self { message, cut: None }]
    }
}

/// The service will not take this message, however often it is sent. Any other failure may pass.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Refused(pub String);

/// Each slash command as it is typed, and what it does.
pub type Menu = &'static [(&'static str, &'static str)];

#[async_trait::async_trait]
pub trait Channel: Send + Sync {
    fn name(&self) -> &'static str;

    /// Whether it reaches an owner who is away from this machine.
    fn is_remote(&self) -> bool {
        true
    }

    /// Whether a reply to the message with this id, or to none, can be sent now. One that cannot waits.
    fn takes(&self, _answering: Option<&str>) -> bool {
        true
    }

    /// Comes before `listen`, for a channel that shows a menu.
    fn offer_commands(&self, _menu: Menu) {}

    /// Passes on verified owners' messages, and nobody else's, until it fails.
    async fn listen(&self, accept: Accept<'_>) -> Result<()>;

    /// The reply exactly as it will be sent, each time that it is tried.
    async fn prepare(&self, chat: &str, reply: &Outgoing) -> Result<Value>;

    /// `Ok` means that the service confirmed it. See [`Refused`].
    async fn send(&self, chat: &str, payload: &Value) -> Result<()>;

    /// Runs while a turn for `message` does, to show a sign of life. `draft` is the reply so far.
    async fn show_activity(&self, _chat: &str, _message: &Incoming, _draft: tokio::sync::watch::Receiver<String>) {}

    /// The chats in which an owner can be reached.
    fn owner_chats(&self) -> Vec<String>;

    /// One line for `crab status`.
    fn health(&self) -> String;

    /// Whether a message that an owner sends now would arrive.
    fn is_connected(&self) -> bool {
        true
    }

    /// Tries the service for `crab doctor`, taking no message from a running gateway and sending none to an
    /// owner. `Ok` holds the faults that the channel works in spite of.
    async fn check(&self) -> Result<Vec<String>>;
}
