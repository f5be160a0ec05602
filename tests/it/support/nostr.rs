//! A phone that reads and writes a relay's store directly.

use nostr::prelude::{EventId, UnsignedEvent, UnwrappedGift, nip04, nip44};

use super::{Home, Model, Running, eventually};

pub use super::relay::{Gate, Relay, SignIn};
pub use nostr::prelude::{
    Event, EventBuilder, FinalizeEvent, FinalizeUnsignedEvent, Keys, Kind, PublicKey, Tag, Timestamp, ToBech32,
};

pub const NIP17: Kind = Kind::GiftWrap;
pub const NIP04: Kind = Kind::EncryptedDirectMessage;

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Received {
    pub time: Timestamp,
    pub text: String,
    pub kind: Kind,
    pub id: EventId,
    is_text: bool,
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
        EventBuilder::new(Kind::PrivateDirectMessage, text).tag(Tag::public_key(self.crab))
    }

    pub fn seal(&self, rumor: &UnsignedEvent, kind: Kind) -> Event {
        self.layer(&self.keys, kind, rumor.as_json()).finalize(&self.keys).unwrap()
    }

    /// The wrap is dated as far before `time` as the protocol allows.
    pub fn wrap_seal(&self, seal: &Event, time: Timestamp) -> Event {
        let once = Keys::generate();
        let wrap = self.layer(&once, NIP17, seal.as_json()).tag(Tag::public_key(self.crab));
        wrap.custom_created_at(time - fastrand::u64(..=2 * 86_400)).finalize(&once).unwrap()
    }

    fn layer(&self, keys: &Keys, kind: Kind, json: String) -> EventBuilder {
        EventBuilder::new(kind, nip44::encrypt(keys.secret_key(), &self.crab, json, nip44::Version::V2).unwrap())
    }

    pub fn wrap_built(&self, rumor: UnsignedEvent, seal_kind: Kind) -> Event {
        self.wrap_seal(&self.seal(&rumor, seal_kind), rumor.created_at)
    }

    pub fn wrap(&self, rumor: EventBuilder) -> Event {
        self.wrap_built(rumor.finalize_unsigned(self.keys.public_key()), Kind::Seal)
    }

    pub fn message_at(&self, kind: Kind, text: &str, time: Timestamp) -> Event {
        if kind == NIP17 {
            return self.wrap(self.rumor(text).custom_created_at(time));
        }
        let builder = EventBuilder::new(kind, nip04::encrypt(self.keys.secret_key(), &self.crab, text).unwrap());
        builder.tag(Tag::public_key(self.crab)).custom_created_at(time).finalize(&self.keys).unwrap()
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
        EventBuilder::new(kind, "").tags(tags).custom_created_at(time).finalize(&self.keys).unwrap()
    }

    pub fn open(&self, event: &Event) -> Received {
        if event.kind == NIP04 {
            let text = nip04::decrypt(self.keys.secret_key(), &self.crab, &event.content).unwrap();
            return Received { time: event.created_at, text, kind: NIP04, id: event.id, is_text: true };
        }
        let mut gift = UnwrappedGift::from_gift_wrap(&self.keys, event).unwrap();
        assert_eq!(gift.sender, self.crab);
        let is_text = gift.rumor.kind == Kind::PrivateDirectMessage;
        Received { is_text, id: gift.rumor.id(), time: gift.rumor.created_at, text: gift.rumor.content, kind: NIP17 }
    }

    fn rumor_in(&self, event: &Event) -> Option<UnsignedEvent> {
        Some(UnwrappedGift::from_gift_wrap(&self.keys, event).ok()?.rumor)
    }

    /// The wrapped messages of one kind.
    pub fn rumors(&self, relay: &Relay, kind: u16) -> Vec<UnsignedEvent> {
        relay
            .mail(&self.keys)
            .iter()
            .filter_map(|event| self.rumor_in(event))
            .filter(|it| it.kind.as_u16() == kind)
            .collect()
    }

    /// Its texts, in the order that an app shows.
    pub fn inbox(&self, relay: &Relay) -> Vec<Received> {
        let mut all: Vec<Received> = relay.mail(&self.keys).iter().map(|event| self.open(event)).collect();
        all.retain(|it| it.is_text);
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
            let count = relay.mail(&self.keys).len();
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
