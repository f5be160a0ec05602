//! Encrypted direct messages over Nostr. `docs/nostr.md` describes the behaviour.

mod check;
mod envelope;
mod file;
mod intake;
mod ledger;
mod link;
mod listen;
mod read;
mod relays;
mod send;

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use anyhow::{Result, ensure};
use nostr::prelude::{Keys, Nip19Profile, PublicKey, RelayUrl, Timestamp, ToBech32};
use secrecy::ExposeSecret;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::owners::Owners;
use super::{Accept, Address, Channel};
use crab_store::Store;
use crab_store::clock::Clock;
use crab_store::config::{NostrConfig, UsageError};
use crab_store::mutex::lock;
use crab_store::session::{Incoming, Outgoing};
use crab_store::text;
use envelope::Protocol;
use ledger::{Entry, Ledger};
use listen::{Board, Phase};
use relays::{Relays, Role};

/// A turn that takes longer is acknowledged, since Nostr has no sign for typing.
const SLOW_TURN: Duration = Duration::from_secs(20);

#[derive(Serialize, Deserialize)]
struct Route {
    protocol: Protocol,
}

impl Route {
    fn protocol(route: Option<&Value>) -> Protocol {
        route.and_then(|route| Self::deserialize(route).ok()).map_or(Protocol::Nip17, |route| route.protocol)
    }
}

pub struct Nostr {
    keys: Keys,
    owners: Owners,
    relays: Relays,
    /// The configured relays, which a phone cannot know of unless it is told.
    hints: Vec<RelayUrl>,
    clock: Clock,
    store: Arc<Store>,
    /// An earlier process may have dated a message up to this second without recording it.
    loaded: Timestamp,
    ledger: Mutex<Ledger>,
    board: Mutex<Board>,
    writers: Mutex<send::Writers>,
    /// The last message that was acknowledged, whose turn may be tried many times.
    acknowledged: Mutex<String>,
}

fn seconds(time: jiff::Timestamp) -> Timestamp {
    Timestamp::from_secs(time.as_second().try_into().unwrap_or_default())
}

pub fn hex_of(key: &str) -> Option<String> {
    PublicKey::parse(key.trim()).ok().map(|key| key.to_hex())
}

pub fn npub_of(key: &str) -> Option<String> {
    PublicKey::parse(key.trim()).ok().map(npub)
}

fn npub(key: PublicKey) -> String {
    let Ok(npub) = key.to_bech32();
    npub
}

/// For the command line, where a mistyped address should not reach the configuration.
pub fn check_relay(url: &str) -> Result<String, String> {
    RelayUrl::parse(url).map(|_| url.into()).map_err(|_| format!("`{url}` is not a ws:// or wss:// address"))
}

impl Nostr {
    pub fn new(store: &Arc<Store>, config: &NostrConfig) -> Result<Self> {
        let wrong = |key: &str, cause: String| UsageError(format!("channels.nostr.{key}: {cause}"));
        let home = &store.home;
        if config.key_source() == NostrConfig::default().key_source() {
            home.create_private(&home.path().join("secrets/nostr.key"), Keys::generate().secret_key().to_bech32()?)?;
        }
        let secret = config.key_source().read(home.path()).map_err(|error| wrong("key", format!("{error:#}")))?;
        let keys = Keys::parse(secret.expose_secret())
            .map_err(|_| wrong("key", "it is neither an nsec nor 64 hex digits".into()))?;
        for (owner, number) in config.owners.iter().zip(1..) {
            // The entry is not repeated, since it may be a secret key pasted by mistake.
            let wrong = |cause: &str| wrong("owners", format!("entry {number} {cause}"));
            let owner = hex_of(owner).ok_or_else(|| wrong("is neither an npub nor 64 hex digits"))?;
            ensure!(owner != keys.public_key().to_hex(), wrong("is crab's own key; crab needs one apart from yours"));
        }
        let relay = |url: &String| Ok(RelayUrl::parse(&check_relay(url).map_err(|cause| wrong("relays", cause))?)?);
        let hints: Vec<RelayUrl> = config.relays.iter().map(relay).collect::<Result<_>>()?;
        crab_store::tls::install();
        Ok(Self {
            owners: Owners::new(store, "nostr", config.owners.clone()),
            relays: Relays::new(hints.clone()),
            clock: store.clock.clone(),
            store: store.clone(),
            loaded: seconds(store.clock.now()),
            ledger: Mutex::new(Ledger::load(&store.workspace, &store.clock, keys.public_key())?),
            board: Mutex::default(),
            writers: Mutex::default(),
            acknowledged: Mutex::default(),
            keys,
            hints,
        })
    }

    pub fn address(&self) -> Address {
        let key = self.keys.public_key();
        let with_relays = Nip19Profile::new(key, self.hints.iter().take(2).cloned()).to_bech32().ok();
        let link = with_relays.filter(|_| !self.hints.is_empty()).unwrap_or(npub(key));
        Address { text: npub(key), link: format!("nostr:{link}") }
    }

    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        lock(&self.ledger)
    }

    fn board(&self) -> MutexGuard<'_, Board> {
        lock(&self.board)
    }

    /// What was written before this is not answered.
    fn started(&self) -> jiff::Timestamp {
        self.ledger().started.unwrap_or(self.clock.now())
    }

    fn owner_keys(&self) -> Vec<PublicKey> {
        self.owners.all().iter().filter_map(|owner| PublicKey::from_hex(owner).ok()).collect()
    }

    /// A workspace that was moved without its key leaves the phone writing to an address that nobody reads.
    fn changed_key(&self) -> Option<String> {
        let old = self.ledger().other_key?;
        Some(format!("this workspace was served as {}: copy that key here, or run `crab pair`", npub(old)))
    }
}

#[async_trait::async_trait]
impl Channel for Nostr {
    fn name(&self) -> &'static str {
        "nostr"
    }

    async fn listen(&self, accept: Accept<'_>) -> Result<()> {
        {
            let mut ledger = self.ledger();
            // The process that held the writer's lock before this one may have added to it.
            if self.board().relays.is_empty() {
                *ledger = Ledger::load(&self.store.workspace, &self.clock, self.keys.public_key())?;
            }
            if ledger.started.is_none() {
                ledger.record(Entry::Started { key: self.keys.public_key() })?;
            }
        }
        tracing::info!("nostr: crab is {}", npub(self.keys.public_key()));
        self.changed_key().inspect(|warning| tracing::warn!("nostr: {warning}"));
        self.read_all(accept).await
    }

    async fn prepare(&self, chat: &str, reply: &Outgoing) -> Result<Value> {
        let to = PublicKey::from_hex(chat)?;
        let protocol = match reply.answers {
            Some(_) => Route::protocol(reply.route.as_ref()),
            // The owner has not chosen to expose this message, so it gets the best that they can read.
            None => self.ledger().peer(to).protocol.unwrap_or(Protocol::Nip17),
        };
        Ok(serde_json::to_value(self.compose(to, protocol, &reply.text, true)?)?)
    }

    async fn send(&self, chat: &str, payload: &Value) -> Result<()> {
        self.post(PublicKey::from_hex(chat)?, send::Payload::deserialize(payload)?).await
    }

    async fn show_activity(&self, chat: &str, message: &Incoming, _draft: tokio::sync::watch::Receiver<String>) {
        self.clock.reach(self.clock.now() + SLOW_TURN).await;
        let is_first = std::mem::replace(&mut *lock(&self.acknowledged), message.id.clone()) != message.id;
        if let (true, Ok(to)) = (is_first, PublicKey::from_hex(chat))
            && let Ok(payload) = self.compose(to, Route::protocol(message.route.as_ref()), "Working on it…", false)
        {
            let _ = self.post(to, payload).await;
        }
    }

    fn owner_chats(&self) -> Vec<String> {
        self.owners.all()
    }

    async fn check(&self) -> Result<Vec<String>> {
        Ok(self.write_to_self().await?.into_iter().chain(self.changed_key()).collect())
    }

    fn health(&self) -> String {
        let (own, changed_key, board) = (self.relays.own(), self.changed_key(), self.board());
        let relays = board.relays.iter().filter(|(url, _)| own.get(url) != Some(&Role::Directory));
        let live = relays.clone().filter(|(_, (phase, _))| matches!(phase, Phase::Live(_))).count();
        let (all, address) = (text::count(relays.clone().count(), "relay"), npub(self.keys.public_key()));
        let faults = relays.filter_map(|(url, (phase, _))| match phase {
            Phase::Failed(cause) | Phase::Live(Some(cause)) => Some(format!("; {url}: {cause}")),
            _ => None,
        });
        let faults: String = faults.chain(changed_key.map(|warning| format!("; {warning}"))).collect();
        format!("listening on {live} of {all} as {address}{faults}")
    }
}
