//! A message in either protocol: NIP-17's rumor in a seal in a gift wrap, or NIP-04's one event.

use std::time::Duration;

use anyhow::Result;
use nostr::prelude::{
    Event, EventBuilder, EventId, FinalizeEvent, FinalizeUnsignedEvent, GiftWrapBuilder, Keys, Kind, PublicKey, Tag,
    Tags, Timestamp, UnsignedEvent, nip04, nip44,
};
use serde::{Deserialize, Serialize};

/// A pairing code's rumor fits in this much ciphertext, whatever tags a phone adds.
const STRANGER_BYTES: usize = 4096;
const FILE: Kind = Kind::Custom(15);
/// How far a phone's clock may be from crab's.
pub const SKEW: Duration = Duration::from_mins(5);
/// A wrap is dated up to two days before it was sent, by a clock that may be wrong.
pub const BACKDATING: Duration = Duration::from_hours(54);

pub fn seconds(time: jiff::Timestamp) -> Timestamp {
    Timestamp::from_secs(time.as_second().try_into().unwrap_or_default())
}

#[derive(Serialize, Deserialize)]
pub struct Route {
    pub protocol: Protocol,
}

impl Route {
    pub fn protocol(route: Option<&serde_json::Value>) -> Protocol {
        route.and_then(|route| Self::deserialize(route).ok()).map_or(Protocol::Nip17, |route| route.protocol)
    }
}

/// In the order of their privacy.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Protocol {
    Nip04,
    Nip17,
}

impl Protocol {
    pub fn kind(self) -> Kind {
        match self {
            Self::Nip04 => Kind::EncryptedDirectMessage,
            Self::Nip17 => Kind::GiftWrap,
        }
    }
}

/// A message to crab alone, whose author is proven.
pub struct Letter {
    /// The same in every copy, unlike a wrap's.
    pub id: EventId,
    pub author: PublicKey,
    pub protocol: Protocol,
    pub written: jiff::Timestamp,
    /// A file's address, if it `is_file`.
    pub content: String,
    pub is_file: bool,
    pub tags: Tags,
}

impl Letter {
    pub fn tag(&self, name: &str) -> Option<&str> {
        self.tags.iter().find(|tag| tag.kind() == name)?.content()
    }
}

/// Nothing for a forgery, a group's message, a reaction, or a stranger's text that cannot be a code.
pub fn open(keys: &Keys, owners: &[PublicKey], is_pairing: bool, event: &Event) -> Option<Letter> {
    let (me, secret) = (keys.public_key(), keys.secret_key());
    let is_worth_opening = |event: &Event| {
        (owners.contains(&event.pubkey) || (is_pairing && event.content.len() <= STRANGER_BYTES))
            && event.verify().is_ok()
    };
    let decrypted = |layer: &Event| nip44::decrypt_to_bytes(secret, &layer.pubkey, &layer.content).ok();
    let (protocol, message) = if event.kind == Kind::GiftWrap {
        let seal = Event::from_json(decrypted(event)?).ok();
        let seal = seal.filter(|seal| seal.kind == Kind::Seal && is_worth_opening(seal) && event.verify().is_ok())?;
        let rumor = UnsignedEvent::from_json(decrypted(&seal)?).ok()?;
        let is_sound = rumor.pubkey == seal.pubkey && [Kind::PrivateDirectMessage, FILE].contains(&rumor.kind);
        (Protocol::Nip17, is_sound.then_some(rumor)?)
    } else if event.kind == Kind::EncryptedDirectMessage && is_worth_opening(event) {
        (Protocol::Nip04, UnsignedEvent::from(event.clone()))
    } else {
        return None;
    };
    // The id that a rumor claims is not checked by anyone, so it is worked out again.
    let (id, author) = (message.compute_id(), message.pubkey);
    let is_private = message.tags.public_keys().all(|party| [me, author].contains(&party));
    let content = match protocol {
        Protocol::Nip17 => message.content,
        Protocol::Nip04 => nip04::decrypt(secret, &author, &message.content).ok()?,
    };
    let written = jiff::Timestamp::from_second(message.created_at.as_secs().try_into().ok()?).ok()?;
    let mut letter =
        Letter { id, author, protocol, written, content, is_file: message.kind == FILE, tags: message.tags };
    // Some apps say when in the second a message was written.
    let within = letter.tag("ms").and_then(|ms| ms.parse::<i64>().ok()).filter(|ms| (0..1000).contains(ms));
    letter.written = jiff::Timestamp::from_millisecond(written.as_millisecond() + within.unwrap_or(0)).ok()?;
    (is_private && author != me && !letter.content.trim().is_empty()).then_some(letter)
}

pub fn seal(keys: &Keys, to: PublicKey, protocol: Protocol, text: &str, time: Timestamp) -> Result<Event> {
    let message = |kind, content| EventBuilder::new(kind, content).tag(Tag::public_key(to)).custom_created_at(time);
    Ok(match protocol {
        Protocol::Nip17 => {
            let rumor = message(Kind::PrivateDirectMessage, text.into()).finalize_unsigned(keys.public_key());
            GiftWrapBuilder::new(to, rumor).finalize(keys)?
        }
        Protocol::Nip04 => message(protocol.kind(), nip04::encrypt(keys.secret_key(), &to, text)?).finalize(keys)?,
    })
}

/// Sorts by time, and within the same instant puts a message after the one that it replies to.
pub fn sort_as_written(letters: &mut Vec<Letter>) {
    letters.sort_by_key(|letter| letter.written);
    let mut sorted = Vec::with_capacity(letters.len());
    while let Some(first) = letters.first() {
        let tied = &letters[..letters.partition_point(|letter| letter.written == first.written)];
        let follows_another = |letter: &Letter| letter.tags.event_ids().any(|id| tied.iter().any(|it| it.id == id));
        sorted.push(letters.remove(tied.iter().position(|letter| !follows_another(letter)).unwrap_or(0)));
    }
    *letters = sorted;
}
