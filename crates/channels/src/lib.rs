//! The ways in which the owner reaches crab.

pub mod attachment;
pub mod code;
pub mod email;
mod nostr;
pub mod owners;
pub mod plain;
pub mod telegram;

use std::sync::Arc;

use anyhow::Result;
use serde_json::Value;

pub use self::nostr::check_relay;
use crab_store::Store;
use crab_store::config::{Config, UsageError};
use crab_store::session::{Incoming, Outgoing};

/// Takes a chat's name and an owner's message. Once it returns `Ok`, the message is on disk; a repeat is harmless.
pub type Accept<'a> = &'a (dyn Fn(&str, Incoming) -> Result<()> + Send + Sync);

/// The service will not take this message, however often it is sent. Any other failure may pass.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Refused(pub String);

/// Each slash command as it is typed, and what it does.
pub type Menu = &'static [(&'static str, &'static str)];

/// Where a phone finds crab.
pub struct Address {
    pub text: String,
    /// For a QR code.
    pub link: String,
}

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

    /// Tries the service for `crab doctor`, taking no message from a running gateway and sending none to an
    /// owner. `Ok` holds the faults that the channel works in spite of.
    async fn check(&self) -> Result<Vec<String>>;
}

pub fn configured(store: &Arc<Store>) -> Result<Vec<Arc<dyn Channel>>> {
    each_configured(store).into_iter().collect()
}

/// A channel for each section of the configuration, or what is wrong with that section.
pub fn each_configured(store: &Arc<Store>) -> Vec<Result<Arc<dyn Channel>>> {
    fn shared(channel: impl Channel + 'static) -> Arc<dyn Channel> {
        Arc::new(channel)
    }
    let sections = &store.config.channels;
    let nostr = sections.nostr.iter().map(|config| nostr::Nostr::new(store, config).map(shared));
    let telegram = sections.telegram.iter().map(|config| telegram::Telegram::new(store, config).map(shared));
    let email = sections.email.iter().map(|config| email::Email::new(store, config).map(shared));
    nostr.chain(telegram).chain(email).collect()
}

/// Nostr is set up by `crab pair` itself, so its section is read afresh. Others need a secret from the owner.
pub fn for_pairing(store: &Arc<Store>, name: &str) -> Result<Arc<dyn Channel>> {
    if name == "nostr" {
        return Ok(Arc::new(fresh_nostr(store)?));
    }
    let missing =
        || UsageError(format!("set channels.{name}.token in config.yaml first, and restart a running gateway"));
    Ok(configured(store)?.into_iter().find(|channel| channel.name() == name).ok_or_else(missing)?)
}

/// Makes crab's key if it has none.
pub fn nostr_address(store: &Arc<Store>) -> Result<Address> {
    Ok(fresh_nostr(store)?.address())
}

fn fresh_nostr(store: &Arc<Store>) -> Result<nostr::Nostr> {
    nostr::Nostr::new(store, &Config::load(&store.home.config_path())?.channels.nostr.unwrap_or_default())
}
