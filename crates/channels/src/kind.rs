//! What a channel says of itself, so that nothing else need name it.

use std::sync::Arc;

use anyhow::Result;
use crab_store::Store;
use crab_store::secret::SecretSource;

use crate::Channel;

pub struct Kind {
    pub name: &'static str,
    pub links: Links,
    /// Nothing if its owners are named in the configuration by hand.
    pub pairing: Option<Pairing>,
    /// What `crab doctor` has shown once the channel's check passes.
    pub proof: &'static str,
    /// The one spelling of an owner's id, which is also the name of their chat.
    pub canonical: fn(&str) -> String,
    /// An id as its owner would recognise it.
    pub display: fn(&str) -> String,
}

/// What the owner's app does with an address in a message.
#[derive(Clone, Copy, PartialEq)]
pub enum Links {
    /// It shows code as code, and fetches nothing.
    Inert,
    /// It may make a link of any.
    Made,
    /// It also fetches each, for a preview.
    Previewed,
}

pub struct Pairing {
    /// As in "Yes, with Telegram".
    pub app: &'static str,
    pub set_up: SetUp,
}

pub enum SetUp {
    /// It needs no account. This gives the section for a configuration that has none yet.
    Itself(fn() -> Box<dyn Section>),
    /// The owner gives the section's `token`, and is asked for it in these words. `usual` is its variable.
    Token { question: &'static str, usual: &'static str },
}

/// Where a phone finds crab.
pub struct Address {
    pub text: String,
    /// For a QR code.
    pub link: String,
    /// What pairing goes ahead in spite of.
    pub faults: Vec<String>,
}

/// A channel's part of `config.yaml`.
#[async_trait::async_trait(?Send)]
pub trait Section {
    /// The key under which its secret is named, and where that is read from.
    fn secret(&self) -> (&'static str, SecretSource);

    /// Its other settings that have a default, for `crab config show`.
    fn defaults(&self) -> serde_json::Value {
        serde_json::json!({})
    }

    fn open(&self, store: &Arc<Store>) -> Result<Arc<dyn Channel>>;

    /// For [`SetUp::Itself`]: tries the service, and writes the section to the configuration with these relays added.
    async fn set_up(&self, _store: &Arc<Store>, _relays: &[String]) -> Result<Address> {
        anyhow::bail!("this channel does not set itself up")
    }
}

/// For ids in which neither letter case nor the space around them counts.
pub fn lower_case(id: &str) -> String {
    id.trim().to_lowercase()
}
