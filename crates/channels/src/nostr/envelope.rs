//! A message in either protocol: NIP-17's rumor in a seal in a gift wrap, or NIP-04's one event.

use std::time::Duration;

use anyhow::Result;
use nostr::prelude::{
    Event, EventBuilder, EventId, FinalizeEvent, FinalizeUnsignedEvent, GiftWrapBuilder, Keys, Kind, PublicKey, Tag,
    Tags, Timestamp, UnsignedEvent, nip04, nip44,
};
use serde::{Deserialize, Serialize};

use super::shape::{self, Shape};

/// A pairing code's rumor fits in this much ciphertext, whatever tags a phone adds.
const STRANGER_BYTES: usize = 4096;
const DAMAGED: &str = "I could not decrypt or read that message. Please send it again.";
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
    pub const BOTH: [Self; 2] = [Self::Nip17, Self::Nip04];

    pub fn name(self) -> &'static str {
        match self {
            Self::Nip04 => "NIP-04",
            Self::Nip17 => "NIP-17",
        }
    }

    pub fn users(self) -> &'static str {
        match self {
            Self::Nip04 => "Primal needs",
            Self::Nip17 => "Amethyst, 0xchat and Damus use",
        }
    }

    pub fn kind(self) -> Kind {
        match self {
            Self::Nip04 => Kind::EncryptedDirectMessage,
            Self::Nip17 => Kind::GiftWrap,
        }
    }
}

/// A message to crab, whose author is proven.
pub struct Letter {
    /// The same in every copy, unlike a wrap's.
    pub id: EventId,
    pub author: PublicKey,
    pub protocol: Protocol,
    pub written: jiff::Timestamp,
    pub shape: Shape,
    tags: Tags,
}

impl Letter {
    /// The message that it replies or reacts to, or deletes. 0xchat names it in a `q` tag, and the others in an `e`.
    pub fn target(&self) -> Option<EventId> {
        let named = |name| self.tags.iter().filter(move |tag| tag.kind() == name);
        let marked = named("e").find(|tag| tag.as_slice().get(3).is_some_and(|marker| marker == "reply"));
        EventId::from_hex(marked.or(named("e").next_back()).or(named("q").next_back())?.content()?).ok()
    }
}

/// Nothing for a forgery, crab's own probe, or a stranger's text that cannot be a code.
pub fn open(
    keys: &Keys,
    owners: &[PublicKey],
    is_pairing: bool,
    event: &Event,
    now: jiff::Timestamp,
) -> Option<Letter> {
    let (me, secret) = (keys.public_key(), keys.secret_key());
    let is_worth_opening = |event: &Event| {
        (owners.contains(&event.pubkey) || (is_pairing && event.content.len() <= STRANGER_BYTES))
            && event.pubkey != me
            && event.verify().is_ok()
    };
    let decrypted = |layer: &Event| nip44::decrypt_to_bytes(secret, &layer.pubkey, &layer.content).ok();
    let (protocol, message, shape) = if event.kind == Kind::GiftWrap {
        let seal = Event::from_json(decrypted(event)?).ok();
        let seal = seal.filter(|seal| seal.kind == Kind::Seal && is_worth_opening(seal) && event.verify().is_ok())?;
        let Some(rumor) = decrypted(&seal).and_then(|json| rumor(&json)) else {
            let (shape, tags) = (Shape::Unreadable(DAMAGED.into()), Tags::default());
            return Some(Letter {
                id: seal.id,
                author: seal.pubkey,
                protocol: Protocol::Nip17,
                written: now,
                shape,
                tags,
            });
        };
        let rumor = Some(rumor).filter(|rumor| rumor.pubkey == seal.pubkey)?;
        let is_private = rumor.tags.public_keys().all(|party| [me, seal.pubkey].contains(&party));
        let shape = match shape::read(
            rumor.kind.as_u16(),
            &rumor.content,
            shape::tag(&rumor.tags, "subContent"),
            &rumor.tags,
        ) {
            Shape::Message { .. } | Shape::Unreadable(_) if !is_private => Shape::Group,
            shape => shape,
        };
        (Protocol::Nip17, rumor, shape)
    } else if event.kind == Kind::EncryptedDirectMessage && is_worth_opening(event) {
        let decrypted = |text: &str| nip04::decrypt(secret, &event.pubkey, text).ok();
        let inner = shape::tag(&event.tags, "subContent").and_then(decrypted);
        let shape = match decrypted(&event.content) {
            Some(content) => shape::read(event.kind.as_u16(), &content, inner.as_deref(), &event.tags),
            // Any key after the first is only mentioned, in a message for someone else.
            None => (event.tags.public_keys().next() == Some(me)).then(|| Shape::Unreadable(DAMAGED.into()))?,
        };
        (Protocol::Nip04, UnsignedEvent::from(event.clone()), shape)
    } else {
        return None;
    };
    let written = jiff::Timestamp::from_second(message.created_at.as_secs().try_into().ok()?).ok()?;
    // Some apps say when in the second a message was written.
    let within =
        shape::tag(&message.tags, "ms").and_then(|ms| ms.parse::<i64>().ok()).filter(|ms| (0..1000).contains(ms));
    let written = jiff::Timestamp::from_millisecond(written.as_millisecond() + within.unwrap_or(0)).ok()?;
    Some(Letter { id: message.compute_id(), author: message.pubkey, protocol, written, shape, tags: message.tags })
}

/// The id that a rumor claims is not checked by anyone, so it is worked out again.
fn rumor(json: &[u8]) -> Option<UnsignedEvent> {
    let mut fields: serde_json::Map<_, _> = serde_json::from_slice(json).ok()?;
    fields.remove("id");
    UnsignedEvent::from_json(serde_json::to_vec(&fields).ok()?).ok()
}

/// The id by which the recipient's app knows the message, and the event that carries it.
pub fn seal(keys: &Keys, to: PublicKey, protocol: Protocol, text: &str, time: Timestamp) -> Result<(EventId, Event)> {
    let message =
        |kind, content: String| EventBuilder::new(kind, content).tag(Tag::public_key(to)).custom_created_at(time);
    Ok(match protocol {
        Protocol::Nip17 => wrap(keys, to, EventBuilder::new(Kind::PrivateDirectMessage, text), time)?,
        Protocol::Nip04 => {
            let event = message(protocol.kind(), nip04::encrypt(keys.secret_key(), &to, text)?).finalize(keys)?;
            (event.id, event)
        }
    })
}

/// The same for a NIP-17 message of any kind.
pub fn wrap(keys: &Keys, to: PublicKey, message: EventBuilder, time: Timestamp) -> Result<(EventId, Event)> {
    let rumor = message.tag(Tag::public_key(to)).custom_created_at(time).finalize_unsigned(keys.public_key());
    Ok((rumor.compute_id(), GiftWrapBuilder::new(to, rumor).finalize(keys)?))
}

/// Sorts by time, and within the same instant puts a message after the one that it replies to.
pub fn sort_as_written(letters: &mut Vec<Letter>) {
    letters.sort_by_key(|letter| letter.written);
    let mut sorted = Vec::with_capacity(letters.len());
    while let Some(first) = letters.first() {
        let tied = &letters[..letters.partition_point(|letter| letter.written == first.written)];
        let follows_another = |letter: &Letter| letter.target().is_some_and(|id| tied.iter().any(|it| it.id == id));
        sorted.push(letters.remove(tied.iter().position(|letter| !follows_another(letter)).unwrap_or(0)));
    }
    *letters = sorted;
}
