//! Encrypted direct messages over Nostr. `docs/nostr.md` describes the behaviour.

mod account;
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

use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Result, ensure};
use crab_store::config::{UsageError, edit, lenient};
use crab_store::mutex::lock;
use crab_store::secret::SecretSource;
use crab_store::session::{Incoming, Outgoing};
use crab_store::{Store, text};
use nostr::prelude::{Keys, Nip19Profile, PublicKey, RelayUrl, ToBech32};
use secrecy::ExposeSecret;
use serde::Deserialize;
use serde_json::Value;

use crate::kind::{Address, Kind, Links, Pairing, Section, SetUp, lower_case};
use crate::owners::Owners;
use crate::{Accept, Channel};
use account::{Account, Phase};
use envelope::{Protocol, Route};
use ledger::{Entry, Ledger};
use relays::{Relays, Role};
use send::Sender;

pub const KIND: Kind = Kind {
    name: "nostr",
    links: Links::Previewed,
    pairing: Some(Pairing { app: "a Nostr app", set_up: SetUp::Itself(set_up) }),
    proof: "a private message to itself came back",
    canonical: |id| PublicKey::parse(id.trim()).map_or_else(|_| lower_case(id), |key| key.to_hex()),
    display: |id| PublicKey::parse(id.trim()).map_or_else(|_| id.into(), npub),
};

const OWN_KEY: &str = "secrets/nostr.key";
/// A turn that takes longer is acknowledged, since Nostr has no sign for typing.
const SLOW_TURN: Duration = Duration::from_secs(20);

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// Left out, crab makes a key of its own.
    key: Option<SecretSource>,
    #[serde(deserialize_with = "lenient::list")]
    relays: Vec<String>,
    #[serde(deserialize_with = "lenient::list")]
    owners: Vec<String>,
}

impl Section for Settings {
    fn secret(&self) -> (&'static str, SecretSource) {
        ("key", self.key.clone().unwrap_or_else(|| SecretSource::File(OWN_KEY.into())))
    }

    fn open(&self, store: &Arc<Store>) -> Result<Arc<dyn Channel>> {
        Ok(Arc::new(Nostr::new(store, self)?))
    }
}

/// Gives the configuration a Nostr section, and the home a key.
fn set_up(store: &Arc<Store>, relays: &[String]) -> Result<Address> {
    relays.iter().try_for_each(|url| relay(url).map(drop).map_err(UsageError))?;
    let (path, keys) = (store.home.config_path(), |key| ["channels", KIND.name, key]);
    if !relays.is_empty() {
        edit::change_list(&path, &keys("relays"), |url| relays.iter().any(|it| it == url), relays)?;
    } else if !store.config.channels.names.contains(&KIND.name) {
        edit::change_list(&path, &keys("owners"), |_| false, &[])?;
    }
    let written: Value = serde_saphyr::from_str(&text::read(&path)?)?;
    Ok(Nostr::new(store, &Settings::deserialize(&written["channels"][KIND.name])?)?.address())
}

struct Nostr {
    account: Arc<Account>,
    sender: Sender,
    /// The configured relays, which a phone cannot know of unless it is told.
    hints: Vec<RelayUrl>,
    /// The last message that was acknowledged, whose turn may be tried many times.
    acknowledged: Mutex<String>,
}

fn npub(key: PublicKey) -> String {
    let Ok(npub) = key.to_bech32();
    npub
}

fn relay(url: &str) -> Result<RelayUrl, String> {
    RelayUrl::parse(url).map_err(|_| format!("`{url}` is not a ws:// or wss:// address"))
}

impl Nostr {
    fn new(store: &Arc<Store>, config: &Settings) -> Result<Self> {
        let wrong = |key: &str, cause: String| UsageError(format!("channels.nostr.{key}: {cause}"));
        let (home, (_, source)) = (&store.home, config.secret());
        if source == Settings::default().secret().1 {
            home.create_private(&home.path().join(OWN_KEY), Keys::generate().secret_key().to_bech32()?)?;
        }
        let secret = source.read(home.path()).map_err(|error| wrong("key", format!("{error:#}")))?;
        let keys = Keys::parse(secret.expose_secret())
            .map_err(|_| wrong("key", "it is neither an nsec nor 64 hex digits".into()))?;
        for (owner, number) in config.owners.iter().zip(1..) {
            // The entry is not repeated, since it may be a secret key pasted by mistake.
            let wrong = |cause: &str| wrong("owners", format!("entry {number} {cause}"));
            let owner = PublicKey::parse(owner.trim()).map_err(|_| wrong("is neither an npub nor 64 hex digits"))?;
            ensure!(owner != keys.public_key(), wrong("is crab's own key; crab needs one apart from yours"));
        }
        let hints: Result<Vec<RelayUrl>, String> = config.relays.iter().map(|url| relay(url)).collect();
        let hints = hints.map_err(|cause| wrong("relays", cause))?;
        crab_store::tls::install();
        let owners = Owners::new(store, &KIND, config.owners.clone());
        let account = Arc::new(Account::new(store, keys, owners, Relays::new(hints.clone()))?);
        let sender = Sender::new(account.clone());
        Ok(Self { account, sender, hints, acknowledged: Mutex::default() })
    }

    fn address(&self) -> Address {
        let key = self.account.keys.public_key();
        let with_relays = Nip19Profile::new(key, self.hints.iter().take(2).cloned()).to_bech32().ok();
        let link = with_relays.filter(|_| !self.hints.is_empty()).unwrap_or(npub(key));
        Address { text: npub(key), link: format!("nostr:{link}") }
    }

    /// A workspace that was moved without its key leaves the phone writing to an address that nobody reads.
    fn changed_key(&self) -> Option<String> {
        let old = self.account.ledger().other_key?;
        Some(format!("this workspace was served as {}: copy that key here, or run `crab pair`", npub(old)))
    }
}

#[async_trait::async_trait]
impl Channel for Nostr {
    fn name(&self) -> &'static str {
        KIND.name
    }

    async fn listen(&self, accept: Accept<'_>) -> Result<()> {
        {
            let mut ledger = self.account.ledger();
            // The process that held the writer's lock before this one may have added to it.
            if self.account.board().relays.is_empty() {
                *ledger = Ledger::load(&self.account.store, self.account.keys.public_key())?;
            }
            if ledger.started.is_none() {
                ledger.record(Entry::Started { key: self.account.keys.public_key() })?;
            }
        }
        tracing::info!("nostr: crab is {}", npub(self.account.keys.public_key()));
        self.changed_key().inspect(|warning| tracing::warn!("nostr: {warning}"));
        listen::read_all(&self.account, accept).await
    }

    async fn prepare(&self, chat: &str, reply: &Outgoing) -> Result<Value> {
        let to = PublicKey::from_hex(chat)?;
        let protocol = match reply.answers {
            Some(_) => Route::protocol(reply.route.as_ref()),
            // The owner has not chosen to expose this message, so it gets the best that they can read.
            None => self.account.ledger().peer(to).protocol.unwrap_or(Protocol::Nip17),
        };
        Ok(serde_json::to_value(self.sender.compose(to, protocol, &reply.text, true)?)?)
    }

    async fn send(&self, chat: &str, payload: &Value) -> Result<()> {
        self.sender.post(PublicKey::from_hex(chat)?, send::Payload::deserialize(payload)?).await
    }

    async fn show_activity(&self, chat: &str, message: &Incoming, _draft: tokio::sync::watch::Receiver<String>) {
        self.account.store.clock.reach(self.account.store.clock.now() + SLOW_TURN).await;
        let is_first = std::mem::replace(&mut *lock(&self.acknowledged), message.id.clone()) != message.id;
        if let (true, Ok(to)) = (is_first, PublicKey::from_hex(chat))
            && let Ok(payload) =
                self.sender.compose(to, Route::protocol(message.route.as_ref()), "Working on it…", false)
        {
            let _ = self.sender.post(to, payload).await;
        }
    }

    fn owner_chats(&self) -> Vec<String> {
        self.account.owners.all()
    }

    async fn check(&self) -> Result<Vec<String>> {
        Ok(check::write_to_self(&self.account).await?.into_iter().chain(self.changed_key()).collect())
    }

    fn health(&self) -> String {
        let (own, changed_key, board) = (self.account.relays.own(), self.changed_key(), self.account.board());
        let relays = board.relays.iter().filter(|(url, _)| own.get(url) != Some(&Role::Directory));
        let live = relays.clone().filter(|(_, (phase, _))| matches!(phase, Phase::Live(_))).count();
        let (all, address) = (text::count(relays.clone().count(), "relay"), npub(self.account.keys.public_key()));
        let faults = relays.filter_map(|(url, (phase, _))| match phase {
            Phase::Failed(cause) | Phase::Live(Some(cause)) => Some(format!("; {url}: {cause}")),
            _ => None,
        });
        let faults: String = faults.chain(changed_key.map(|warning| format!("; {warning}"))).collect();
        format!("listening on {live} of {all} as {address}{faults}")
    }
}
