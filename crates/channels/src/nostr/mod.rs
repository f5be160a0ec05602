//! Encrypted direct messages over Nostr. `docs/nostr.md` describes the behaviour.

mod account;
mod blossom;
mod check;
mod earlier;
mod envelope;
mod file;
mod intake;
mod ledger;
mod link;
mod listen;
mod message;
mod proof;
mod read;
mod relays;
mod send;
mod shape;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use crab_store::config::{UsageError, edit, lenient};
use crab_store::mutex::lock;
use crab_store::secret::SecretSource;
use crab_store::session::{Incoming, Outgoing};
use crab_store::{Store, text};
use nostr::prelude::{EventBuilder, EventId, Keys, Nip19Profile, PublicKey, RelayUrl, Tag, ToBech32};
use secrecy::ExposeSecret;
use serde::Deserialize;
use serde_json::Value;

use crate::enclosure::Enclosure;
use crate::kind::{Address, Kind, Links, Pairing, Section, SetUp, lower_case};
use crate::owners::Owners;
use crate::{Accept, Channel, Refused};
use account::{Account, Phase};
use blossom::Blossom;
use check::Survey;
use envelope::{Protocol, Route};
use ledger::{Entry, Ledger};
use relays::{Relays, Role};
use send::Sender;

pub const KIND: Kind = Kind {
    name: "nostr",
    links: Links::Previewed,
    pairing: Some(Pairing { app: "a Nostr app", set_up: SetUp::Itself(|| Box::<Settings>::default()) }),
    proof: "a private message to itself came back",
    canonical: |id| PublicKey::parse(id.trim()).map_or_else(|_| lower_case(id), |key| key.to_hex()),
    display: |id| PublicKey::parse(id.trim()).map_or_else(|_| id.into(), npub),
};

const OWN_KEY: &str = "secrets/nostr.key";
/// A turn that takes longer is acknowledged, since Nostr has no sign for typing.
const SLOW_TURN: Duration = Duration::from_secs(20);
/// The same by a reaction, which disturbs less.
const SEEN_AFTER: Duration = Duration::from_secs(8);
const NO_FILES: &str = "your app uses NIP-04, which has no encrypted files, and I upload nothing unencrypted. \
    An app with NIP-17, such as Amethyst or 0xchat, can get it";
const FILE_MESSAGE: u16 = 15;
const REACTION: u16 = 7;

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// Left out, crab makes a key of its own.
    key: Option<SecretSource>,
    #[serde(deserialize_with = "lenient::list")]
    relays: Vec<String>,
    #[serde(deserialize_with = "lenient::list")]
    owners: Vec<String>,
    #[serde(deserialize_with = "lenient::list")]
    blossom: Vec<String>,
}

#[async_trait::async_trait(?Send)]
impl Section for Settings {
    fn secret(&self) -> (&'static str, SecretSource) {
        ("key", self.key.clone().unwrap_or_else(|| SecretSource::File(OWN_KEY.into())))
    }

    fn open(&self, store: &Arc<Store>) -> Result<Arc<dyn Channel>> {
        Ok(Arc::new(Nostr::new(store, self)?))
    }

    /// Gives the home a key. The configuration is changed only once a relay has passed, since any that is set there
    /// takes the place of the defaults.
    async fn set_up(&self, store: &Arc<Store>, relays: &[String]) -> Result<Address> {
        relays.iter().try_for_each(|url| relay(url).map(drop).map_err(UsageError))?;
        let mut settings = self.clone();
        settings.relays.retain(|url| !relays.contains(url));
        settings.relays.extend_from_slice(relays);
        let nostr = Nostr::new(store, &settings)?;
        let survey = Survey::take(&nostr.account).await;
        let survey =
            survey.map_err(|error| anyhow!("{error}. Check the network, or name another with `crab pair --relay`"))?;
        let (path, keys) = (store.home.config_path(), |key| ["channels", KIND.name, key]);
        if !relays.is_empty() {
            edit::change_list(&path, &keys("relays"), |url| relays.iter().any(|it| it == url), relays)?;
        } else if !store.config.channels.names.contains(&KIND.name) {
            edit::change_list(&path, &keys("owners"), |_| false, &[])?;
        }
        Ok(nostr.address(&survey))
    }
}

struct Nostr {
    account: Arc<Account>,
    sender: Sender,
    /// The configured relays, which a phone cannot know of unless it is told.
    hints: Vec<RelayUrl>,
    /// Where files go if the owner's own servers do not take them.
    servers: Vec<String>,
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
    fn live_relays(&self) -> usize {
        let phases = self.account.board().relays.clone();
        phases.iter().filter(|(url, (phase, _))| *phase == Phase::Live && self.account.counts(url)).count()
    }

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
        if let Some(url) = config.blossom.iter().find(|url| blossom::server(url).is_none()) {
            return Err(wrong("blossom", format!("`{url}` is not an http:// or https:// address")).into());
        }
        // An owner who has chosen their relays has not chosen any public server.
        let has_chosen = !config.blossom.is_empty() || !hints.is_empty();
        let servers = if has_chosen { config.blossom.clone() } else { blossom::DEFAULTS.map(String::from).into() };
        crab_store::net::install_tls();
        let owners = Owners::new(store, &KIND, config.owners.clone());
        let account = Arc::new(Account::new(store, keys, owners, Relays::new(hints.clone()))?);
        let sender = Sender::new(account.clone());
        Ok(Self { account, sender, hints, servers, acknowledged: Mutex::default() })
    }

    fn blossom(&self) -> Blossom<'_> {
        Blossom { account: &self.account, spare: &self.servers }
    }

    /// It names the two relays that carry the most.
    fn address(&self, survey: &Survey) -> Address {
        let key = self.account.keys.public_key();
        let mut hints: Vec<RelayUrl> = self.hints.iter().filter(|url| survey.score(url) > 0).cloned().collect();
        hints.sort_by_key(|url| std::cmp::Reverse(survey.score(url)));
        let with_relays = Nip19Profile::new(key, hints.into_iter().take(2)).to_bech32().ok();
        let link = with_relays.filter(|_| !self.hints.is_empty()).unwrap_or(npub(key));
        Address { text: npub(key), link: format!("nostr:{link}"), faults: survey.faults() }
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
        listen::read_all(&self.account, KIND.name, accept).await
    }

    async fn prepare(&self, chat: &str, reply: &Outgoing) -> Result<Value> {
        let to = PublicKey::from_hex(chat)?;
        let protocol = match reply.answers {
            Some(_) => Route::protocol(reply.route.as_ref()),
            None => self.account.ledger().peer(to).best(),
        };
        let Some(path) = &reply.file else {
            return Ok(serde_json::to_value(self.sender.compose(to, protocol, &reply.text, true)?)?);
        };
        ensure!(protocol == Protocol::Nip17, Refused(NO_FILES.into()));
        ensure!(self.account.owners.contains(chat), Refused("they are no longer an owner".into()));
        // The owner's list of servers may be on its way.
        self.account.wait_out(&[Phase::Asking]).await;
        let published = self.blossom().publish(to, Enclosure::read(&self.account.store, path).await?).await;
        // If every relay is out of reach too, the fault is this machine's, and the file waits.
        let is_offline = || {
            let board = self.account.board();
            !board.relays.is_empty()
                && board.relays.values().all(|(phase, _)| !matches!(phase, Phase::Live | Phase::CatchingUp))
        };
        let (address, tags) =
            published.map_err(|error| if is_offline() { error } else { Refused(error.to_string()).into() })?;
        let words = self.sender.compose(to, protocol, &reply.text, false)?;
        Ok(serde_json::to_value(self.sender.add(
            to,
            words,
            EventBuilder::new(FILE_MESSAGE.into(), address).tags(tags),
        )?)?)
    }

    async fn send(&self, chat: &str, payload: &Value) -> Result<()> {
        self.sender.post(PublicKey::from_hex(chat)?, send::Payload::deserialize(payload)?).await
    }

    async fn show_activity(&self, chat: &str, message: &Incoming, _draft: tokio::sync::watch::Receiver<String>) {
        let (clock, protocol) = (&self.account.store.clock, Route::protocol(message.route.as_ref()));
        let target = EventId::from_hex(&message.id).ok().filter(|_| protocol == Protocol::Nip17);
        clock.reach(clock.now() + if target.is_some() { SEEN_AFTER } else { SLOW_TURN }).await;
        let is_first = std::mem::replace(&mut *lock(&self.acknowledged), message.id.clone()) != message.id;
        let Some(to) = PublicKey::from_hex(chat).ok().filter(|_| is_first) else { return };
        let sign = match target.map(|id| EventBuilder::new(REACTION.into(), "👀").tag(Tag::event(id))) {
            Some(reaction) => self.sender.add(to, send::Payload::empty(protocol), reaction),
            // In NIP-04 a reaction would be public.
            None => self.sender.compose(to, protocol, "Working on it…", false),
        };
        if let Ok(sign) = sign {
            let _ = self.sender.post(to, sign).await;
        }
    }

    fn owner_chats(&self) -> Vec<String> {
        self.account.owners.all()
    }

    async fn check(&self) -> Result<Vec<String>> {
        let blossom = self.blossom();
        let (relays, servers) = tokio::join!(check::for_doctor(&self.account), blossom.faults());
        Ok(relays?.into_iter().chain(servers).chain(self.changed_key()).collect())
    }

    fn is_connected(&self) -> bool {
        self.live_relays() > 0
    }

    fn health(&self) -> String {
        let account = &self.account;
        let (own, replied_on, mut phases) =
            (account.relays.own(), account.reply_relays(), account.board().relays.clone());
        phases.retain(|url, _| own.get(url) != Some(&Role::Directory));
        let failed = phases.iter().filter_map(|(url, (phase, _))| match phase {
            Phase::Failed(cause) => Some(format!("{url}: {cause}")),
            _ => None,
        });
        let mut verdicts = account.verdicts();
        verdicts.retain(|key, _| match phases.get(&key.0) {
            Some((phase, _)) => !matches!(phase, Phase::Failed(_)),
            None => replied_on.iter().any(|(url, _)| *url == key.0),
        });
        let faults = failed.chain(proof::faults(&verdicts)).chain(self.changed_key());
        let faults: String = faults.map(|fault| format!("; {fault}")).collect();
        format!(
            "listening on {} of {} as {}{faults}",
            self.live_relays(),
            text::count(phases.len(), "relay"),
            npub(account.keys.public_key())
        )
    }
}
