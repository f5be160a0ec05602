//! What the channel keeps in `state/nostr/`, so that a restart or a copied workspace carries on.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use crab_store::Store;
use crab_store::clock::Clock;
use crab_store::workspace::StateLog;
use jiff::Timestamp;
use nostr::prelude::{EventId, PublicKey, RelayUrl};
use serde::{Deserialize, Serialize};

use super::envelope::{BACKDATING, Protocol, SKEW};

const MOST_CURSORS: usize = 1000;

#[derive(Clone, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Entry {
    /// The channel first ran with this key.
    Started { key: PublicKey },
    /// All that the relay held at `until` is in the session logs.
    Read { relay: RelayUrl, protocol: Protocol, until: Timestamp },
    /// The owner's relay list of this kind.
    Listed { owner: PublicKey, kind: u16, list: List },
    /// The owner sent a pairing code, at `written` by their own clock.
    Paired { owner: PublicKey, protocol: Protocol, written: Timestamp, was_stranger: bool },
    /// The most private protocol in which the owner has written since pairing.
    Wrote { owner: PublicKey, protocol: Protocol },
    /// The owner was told what NIP-04 shows.
    Warned { owner: PublicKey },
    /// A message to the owner was dated ahead of the clock, to keep it after the one before.
    Dated { owner: PublicKey, second: u64 },
    /// This message is dealt with, so its files are not fetched nor what it names looked up again.
    Fetched { message: EventId },
}

#[derive(Clone, Serialize, Deserialize)]
pub struct List {
    pub created: u64,
    pub read: Vec<RelayUrl>,
    pub write: Vec<RelayUrl>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub servers: Vec<String>,
}

#[derive(Default)]
pub struct Peer {
    pub lists: HashMap<u16, List>,
    pub protocol: Option<Protocol>,
    pub paired: Option<Timestamp>,
    /// What they wrote before, they wrote as a stranger.
    owner_since: Option<Timestamp>,
    pub is_warned: bool,
    /// The time of the latest message in the chat.
    pub last_second: u64,
    /// The time of their latest message, by their own clock.
    pub heard: u64,
}

impl Peer {
    /// The protocol for a message that answers none. The owner has not chosen to expose it.
    pub fn best(&self) -> Protocol {
        self.protocol.unwrap_or(Protocol::Nip17)
    }
}

pub struct Ledger {
    log: StateLog<Entry>,
    clock: Clock,
    key: PublicKey,
    pub started: Option<Timestamp>,
    /// Another key that served this workspace, if nobody has paired since.
    pub other_key: Option<PublicKey>,
    /// Each time up to which a relay was read, rising.
    cursors: HashMap<(RelayUrl, Protocol), Vec<Timestamp>>,
    /// The earliest time that the clock showed at any record.
    earliest: Timestamp,
    pub fetched: HashSet<EventId>,
    peers: HashMap<PublicKey, Peer>,
}

impl Ledger {
    pub fn load(store: &Store, key: PublicKey) -> Result<Self> {
        let mut ledger = Self {
            log: StateLog::new(&store.workspace, "nostr"),
            clock: store.clock.clone(),
            key,
            started: None,
            other_key: None,
            cursors: HashMap::new(),
            earliest: Timestamp::MAX,
            fetched: HashSet::new(),
            peers: HashMap::new(),
        };
        ledger.log.since(Timestamp::MIN)?.into_iter().for_each(|record| ledger.apply(record.time, record.value));
        Ok(ledger)
    }

    pub fn record(&mut self, entry: Entry) -> Result<()> {
        let now = self.clock.now();
        self.log.append(now, entry.clone())?;
        self.apply(now, entry);
        Ok(())
    }

    pub fn peer(&mut self, owner: PublicKey) -> &mut Peer {
        self.peers.entry(owner).or_default()
    }

    /// The last cursor that is not later than `horizon`.
    pub fn cursor(&self, relay: &RelayUrl, protocol: Protocol, horizon: Timestamp) -> Option<Timestamp> {
        self.cursors.get(&(relay.clone(), protocol))?.iter().copied().rfind(|cursor| *cursor <= horizon)
    }

    /// Whether it was written before its author paired, or else before the channel first ran.
    pub fn is_early(&mut self, owner: PublicKey, written: Timestamp) -> bool {
        let now = self.clock.now();
        let start = self.peer(owner).owner_since.or(self.started).unwrap_or(now);
        // A start that is yet to come was noted by a wrong clock, if the phone agrees with the present one.
        let is_wrong = start > now + SKEW && (self.earliest.min(now) - BACKDATING..now + SKEW).contains(&written);
        written.as_second() < start.as_second() && !is_wrong
    }

    fn apply(&mut self, time: Timestamp, entry: Entry) {
        self.earliest = self.earliest.min(time);
        match entry {
            Entry::Started { key } if key == self.key => self.started = self.started.or(Some(time)),
            // A key that came after this one was a mistake, which the owner has put right.
            Entry::Started { key } => self.other_key = Some(key).filter(|_| self.started.is_none()),
            Entry::Read { relay, protocol, until } => {
                let cursors = self.cursors.entry((relay, protocol)).or_default();
                cursors.truncate(cursors.partition_point(|cursor| *cursor < until));
                cursors.push(until);
                // Without an old one, reading starts from the beginning.
                cursors.drain(..cursors.len().saturating_sub(MOST_CURSORS));
            }
            Entry::Listed { owner, kind, list } => drop(self.peer(owner).lists.insert(kind, list)),
            Entry::Paired { owner, protocol, written, was_stranger } => {
                self.other_key = None;
                let peer = self.peer(owner);
                (peer.protocol, peer.paired) = (Some(protocol), Some(written));
                peer.owner_since = if was_stranger { Some(written) } else { peer.owner_since };
            }
            Entry::Wrote { owner, protocol } => self.peer(owner).protocol = Some(protocol),
            Entry::Warned { owner } => self.peer(owner).is_warned = true,
            Entry::Dated { owner, second } => self.peer(owner).last_second = second,
            Entry::Fetched { message } => drop(self.fetched.insert(message)),
        }
    }
}
