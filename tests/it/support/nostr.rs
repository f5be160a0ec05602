//! A relay inside the test that can be killed, and a phone that reads and writes its store directly.

use std::sync::{Arc, Mutex};

use futures_util::FutureExt;
use nostr_long::nips::nip44::v2 as long;
use nostr_relay_builder::prelude::*;

use super::{Home, Model, Running, eventually, free_port};

pub use nostr_relay_builder::prelude::{Event, EventBuilder, Keys, Kind, PublicKey, Tag, Timestamp};

pub const NIP17: Kind = Kind::GiftWrap;
pub const NIP04: Kind = Kind::EncryptedDirectMessage;

/// Refuses messages of more bytes than this, and notes the id of each that it is offered.
#[derive(Clone, Debug)]
pub struct Door(pub Arc<Mutex<(usize, Vec<EventId>)>>);

impl WritePolicy for Door {
    fn admit_event<'a>(&'a self, event: &'a Event, _: &'a std::net::SocketAddr) -> BoxedFuture<'a, PolicyResult> {
        let mut door = self.0.lock().unwrap();
        door.1.extend([NIP17, NIP04].contains(&event.kind).then_some(event.id));
        let fits = event.as_json().len() <= door.0;
        Box::pin(async move { if fits { PolicyResult::Accept } else { PolicyResult::Reject("not that".into()) } })
    }
}

pub struct Relay {
    pub url: String,
    pub door: Door,
    port: u16,
    store: Arc<MemoryDatabase>,
    set_up: fn(RelayBuilder) -> RelayBuilder,
    running: Option<(LocalRelay, tokio::runtime::Runtime)>,
}

fn wait<T>(future: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(future)
}

impl Relay {
    pub fn start() -> Self {
        Self::with(|builder| builder)
    }

    pub fn with(set_up: fn(RelayBuilder) -> RelayBuilder) -> Self {
        let store = Arc::new(MemoryDatabase::with_opts(MemoryDatabaseOptions { events: true, max_events: None }));
        let (port, door) = (free_port(), Door(Arc::new(Mutex::new((65_536, Vec::new())))));
        let mut relay = Self { url: format!("ws://127.0.0.1:{port}"), door, port, store, set_up, running: None };
        relay.restart();
        relay
    }

    /// Its connections are cut, and its store stays.
    pub fn kill(&mut self) {
        self.running = None;
    }

    pub fn restart(&mut self) {
        self.kill();
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let builder = RelayBuilder::default().port(self.port).database(self.store.clone());
        let builder = builder.rate_limit(RateLimit { max_reqs: 8, notes_per_minute: 1_000_000 });
        let relay = LocalRelay::new((self.set_up)(builder.write_policy(self.door.clone())));
        eventually("the port was free", || runtime.block_on(relay.run()).is_ok());
        self.running = Some((relay, runtime));
    }

    pub fn refuse_over(&self, bytes: usize) {
        self.door.0.lock().unwrap().0 = bytes;
    }

    pub fn put(&self, event: &Event) {
        wait(self.store.save_event(event)).unwrap();
        if let Some((relay, _)) = &self.running {
            relay.notify_event(event.clone());
        }
    }

    pub fn holds(&self, filter: Filter) -> Vec<Event> {
        wait(self.store.query(filter)).unwrap().into_iter().collect()
    }

    pub fn of_kind(&self, kind: Kind) -> Vec<Event> {
        self.holds(Filter::new().kind(kind))
    }

    /// The messages for a phone, unopened.
    pub fn mail(&self, phone: &Phone) -> Vec<Event> {
        self.holds(Filter::new().kinds([NIP17, NIP04]).pubkey(phone.keys.public_key()))
    }
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Received {
    pub time: Timestamp,
    pub text: String,
    pub kind: Kind,
    pub id: EventId,
}

pub struct Phone {
    pub keys: Keys,
    pub crab: PublicKey,
}

impl Phone {
    pub fn new(crab: PublicKey) -> Self {
        Self { keys: Keys::generate(), crab }
    }

    pub fn npub(&self) -> String {
        self.keys.public_key().to_bech32().unwrap()
    }

    pub fn rumor(&self, text: &str) -> EventBuilder {
        EventBuilder::private_msg_rumor(self.crab, text)
    }

    /// The wrap is dated as far before the rumor as the protocol allows.
    pub fn wrap_built(&self, rumor: UnsignedEvent, seal_kind: Kind) -> Event {
        let (time, once) = (rumor.created_at - fastrand::u64(..=2 * 86_400), Keys::generate());
        let layer = |keys: &Keys, kind, json: String| {
            let key = nip44::v2::ConversationKey::derive(keys.secret_key(), &self.crab).unwrap();
            let key = long::ConversationKey::from_slice(key.as_bytes()).unwrap();
            let nonce = std::array::from_fn(|_| fastrand::u8(..));
            let payload = long::encrypt_to_bytes_with_nonce(&key, json.as_bytes(), nonce).unwrap();
            EventBuilder::new(kind, base64::Engine::encode(&base64::prelude::BASE64_STANDARD, payload))
        };
        let seal = layer(&self.keys, seal_kind, rumor.as_json()).sign_with_keys(&self.keys).unwrap();
        let wrap = layer(&once, NIP17, seal.as_json()).tag(Tag::public_key(self.crab));
        wrap.custom_created_at(time).sign_with_keys(&once).unwrap()
    }

    pub fn wrap(&self, rumor: EventBuilder) -> Event {
        self.wrap_built(rumor.build(self.keys.public_key()), Kind::Seal)
    }

    pub fn message_at(&self, kind: Kind, text: &str, time: Timestamp) -> Event {
        if kind == NIP17 {
            return self.wrap(self.rumor(text).custom_created_at(time));
        }
        let builder = EventBuilder::new(kind, nip04::encrypt(self.keys.secret_key(), &self.crab, text).unwrap());
        builder.tag(Tag::public_key(self.crab)).custom_created_at(time).sign_with_keys(&self.keys).unwrap()
    }

    pub fn send(&self, relay: &Relay, kind: Kind, text: &str) {
        relay.put(&self.message_at(kind, text, Timestamp::now()));
    }

    /// Sends a message, and waits for the usual model's answer.
    #[track_caller]
    pub fn ask(&self, relay: &Relay, kind: Kind, text: &str) {
        self.send(relay, kind, text);
        assert_eq!(self.expect(relay, &format!("Echo: {text}")).kind, kind);
    }

    /// A relay list of either kind.
    pub fn list(&self, kind: Kind, tags: &[&[&str]], time: Timestamp) -> Event {
        let tags = tags.iter().map(|tag| Tag::parse(tag.iter().copied()).unwrap());
        EventBuilder::new(kind, "").tags(tags).custom_created_at(time).sign_with_keys(&self.keys).unwrap()
    }

    pub fn open(&self, event: &Event) -> Received {
        if event.kind == NIP04 {
            let text = nip04::decrypt(self.keys.secret_key(), &self.crab, &event.content).unwrap();
            return Received { time: event.created_at, text, kind: NIP04, id: event.id };
        }
        let mut gift = UnwrappedGift::from_gift_wrap(&self.keys, event).now_or_never().unwrap().unwrap();
        assert_eq!((gift.sender, gift.rumor.kind), (self.crab, Kind::PrivateDirectMessage));
        Received { id: gift.rumor.id(), time: gift.rumor.created_at, text: gift.rumor.content, kind: NIP17 }
    }

    /// In the order that an app shows.
    pub fn inbox(&self, relay: &Relay) -> Vec<Received> {
        let mut all: Vec<Received> = relay.mail(self).iter().map(|event| self.open(event)).collect();
        all.sort();
        all
    }

    pub fn texts(&self, relay: &Relay) -> Vec<String> {
        self.inbox(relay).into_iter().map(|received| received.text).collect()
    }

    #[track_caller]
    pub fn expect(&self, relay: &Relay, words: &str) -> Received {
        let (mut found, mut looked_at) = (None, 0);
        eventually(&format!("the phone got {words:?}"), || {
            let count = relay.mail(self).len();
            if std::mem::replace(&mut looked_at, count) != count {
                found = self.inbox(relay).into_iter().find(|received| received.text.contains(words));
            }
            found.is_some()
        });
        found.unwrap()
    }
}

/// A home with a key and these relays, and its owner's phone.
pub fn paired(model: &Model, relays: &[&Relay]) -> (Home, Phone) {
    let keys = Keys::generate();
    let phone = Phone::new(keys.public_key());
    let urls: Vec<&str> = relays.iter().map(|relay| relay.url.as_str()).collect();
    let section = format!("    key: file:key\n    relays: {urls:?}\n    owners: [{}]\n", phone.npub());
    let home = Home::new(model, &format!("channels:\n  nostr:\n{section}"));
    std::fs::write(home.path().join("key"), keys.secret_key().to_secret_hex()).unwrap();
    (home, phone)
}

/// A gateway that has caught up on at least one relay.
pub fn listening(home: &Home) -> Running {
    let gateway = home.gateway();
    eventually("it listened", || gateway.err().contains("listening on"));
    gateway
}

pub fn health(home: &Home) -> String {
    home.run(&["status", "--json"]).json()["channels"]["nostr"].as_str().unwrap_or_default().into()
}

/// What the chat model was asked, in order.
pub fn heard(model: &Model) -> Vec<String> {
    model.asked("chat").iter().map(|asked| asked.words().to_owned()).collect()
}
