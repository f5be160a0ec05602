//! What the channel keeps in `state/nostr/`, so that a restart or a copied workspace carries on.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use jiff::Timestamp;
use nostr_sdk::prelude::{EventId, PublicKey, RelayUrl};
use serde::{Deserialize, Serialize};

use super::envelope::Protocol;
use crate::clock::Clock;
use crate::workspace::{StateLog, Workspace};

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
    /// This message's file is not to be fetched again.
    Fetched { message: EventId },
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct List {
    pub created: u64,
    pub read: Vec<RelayUrl>,
    pub write: Vec<RelayUrl>,
}

#[derive(Default)]
pub struct Peer {
    pub lists: HashMap<u16, List>,
    pub protocol: Option<Protocol>,
    pub paired: Option<Timestamp>,
    /// What they wrote before, they wrote as a stranger.
    pub owner_since: Option<Timestamp>,
    pub is_warned: bool,
    /// The time of the latest message in the chat.
    pub last_second: u64,
}

pub struct Ledger {
    log: StateLog<Entry>,
    clock: Clock,
    key: PublicKey,
    pub started: Option<Timestamp>,
    /// Another key that served this workspace, if nobody has paired since.
    pub other_key: Option<PublicKey>,
    pub cursors: HashMap<(RelayUrl, Protocol), Timestamp>,
    pub fetched: HashSet<EventId>,
    peers: HashMap<PublicKey, Peer>,
}

impl Ledger {
    pub fn load(workspace: &Workspace, clock: &Clock, key: PublicKey) -> Result<Self> {
        let mut ledger = Self {
            log: StateLog::new(workspace, "nostr"),
            clock: clock.clone(),
            key,
            started: None,
            other_key: None,
            cursors: HashMap::new(),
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

    fn apply(&mut self, time: Timestamp, entry: Entry) {
        match entry {
            Entry::Started { key } if key == self.key => self.started = self.started.or(Some(time)),
            // A key that came after this one was a mistake, which the owner has put right.
            Entry::Started { key } => self.other_key = Some(key).filter(|_| self.started.is_none()),
            Entry::Read { relay, protocol, until } => drop(self.cursors.insert((relay, protocol), until)),
            Entry::Listed { owner, kind, list } => drop(self.peer(owner).lists.insert(kind, list)),
            Entry::Paired { owner, protocol, written, was_stranger } => {
                self.other_key = None;
                let peer = self.peer(owner);
                (peer.protocol, peer.paired) = (Some(protocol), Some(written));
                peer.owner_since = if was_stranger { Some(written) } else { peer.owner_since };
            }
            Entry::Wrote { owner, protocol } => self.peer(owner).protocol = Some(protocol),
            Entry::Warned { owner } => self.peer(owner).is_warned = true,
            Entry::Dated { owner, second } => {
                let peer = self.peer(owner);
                peer.last_second = peer.last_second.max(second);
            }
            Entry::Fetched { message } => drop(self.fetched.insert(message)),
        }
    }
}
