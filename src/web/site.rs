//! What the routes share.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result};
use crab_store::Store;
use crab_store::config::{UsageError, Web};
use crab_store::secret::SecretSource;
use secrecy::SecretString;
use tokio::sync::Notify;

use super::live::Live;
use super::passes::Passes;
use super::rates::Rates;
use crate::api::Client;

pub struct Site {
    pub(super) client: Client,
    pub(super) config: Web,
    pub(super) token: Option<SecretString>,
    /// By the hook's name.
    pub(super) secrets: BTreeMap<String, SecretString>,
    pub(super) rates: Rates,
    pub(super) live: Live,
    /// Held from deciding that a program's message is new until it is logged.
    pub(super) admitting: tokio::sync::Mutex<()>,
    /// Woken when there may be work that no request waits for.
    pub(super) has_work: Notify,
}

impl Site {
    pub fn open(client: &Client) -> Result<Arc<Self>> {
        let Store { config, home, clock, .. } = &*client.store;
        let config = config.web.clone().unwrap_or_default();
        let read = |key: &str, source: &SecretSource| {
            source.read(home.path()).context(UsageError(format!("web.{key} cannot be read")))
        };
        let secrets = config
            .hooks
            .iter()
            .map(|(name, it)| Ok((name.clone(), read(&format!("hooks.{name}.secret"), &it.secret)?)));
        Ok(Arc::new(Self {
            client: client.clone(),
            token: config.token.as_ref().map(|source| read("token", source)).transpose()?,
            secrets: secrets.collect::<Result<_>>()?,
            config,
            rates: Rates::new(clock),
            live: Live::default(),
            admitting: Default::default(),
            has_work: Notify::new(),
        }))
    }

    pub(super) fn store(&self) -> &Store {
        &self.client.store
    }

    pub(super) fn passes(&self) -> Passes<'_> {
        Passes(self.store())
    }
}

/// Does work on a thread of its own, so that reading files holds up no other request. It goes on if its caller goes
/// away.
pub(super) fn apart<T: Send + 'static>(
    work: impl AsyncFnOnce() -> Result<T> + Send + 'static,
) -> impl Future<Output = Result<T>> + Send + 'static {
    let thread = tokio::task::spawn_blocking(move || tokio::runtime::Handle::current().block_on(work()));
    async { thread.await? }
}
