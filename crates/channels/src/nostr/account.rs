//! What reading and sending share: crab's key, its owners and relays, and what is known of each.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use anyhow::Result;
use crab_store::Store;
use crab_store::mutex::lock;
use nostr::prelude::{Keys, PublicKey, RelayUrl};
use tokio::time::Instant;

use super::envelope::{Letter, SKEW, seconds};
use super::{Ledger, Relays, Role};
use crate::owners::Owners;

/// A relay that has been silent this long is not waited for.
const QUIET: Duration = Duration::from_secs(5);
/// Nor is one that is still sending after this long, as under a flood.
const LONGEST_WAIT: Duration = Duration::from_secs(30);

#[derive(Clone, PartialEq)]
pub enum Phase {
    /// Connecting, or asking for the owners' lists.
    Asking,
    CatchingUp,
    /// With why the relay refused some kinds, if it did.
    Live(Option<String>),
    /// A directory between visits.
    Resting,
    Failed(String),
}

/// What each relay's reader is doing and when it last got on, and for which owners.
#[derive(Default)]
pub struct Board {
    pub owners: Vec<PublicKey>,
    pub relays: BTreeMap<RelayUrl, (Phase, Instant)>,
}

pub struct Account {
    pub store: Arc<Store>,
    pub keys: Keys,
    pub owners: Owners,
    pub relays: Relays,
    ledger: Mutex<Ledger>,
    board: Mutex<Board>,
}

impl Account {
    pub fn new(store: &Arc<Store>, keys: Keys, owners: Owners, relays: Relays) -> Result<Self> {
        let ledger = Mutex::new(Ledger::load(store, keys.public_key())?);
        Ok(Self { store: store.clone(), keys, owners, relays, ledger, board: Mutex::default() })
    }

    pub fn ledger(&self) -> MutexGuard<'_, Ledger> {
        lock(&self.ledger)
    }

    pub fn board(&self) -> MutexGuard<'_, Board> {
        lock(&self.board)
    }

    /// What was written before this is not answered.
    pub fn started(&self) -> jiff::Timestamp {
        self.ledger().started.unwrap_or(self.store.clock.now())
    }

    pub fn owner_keys(&self) -> Vec<PublicKey> {
        self.owners.all().iter().filter_map(|owner| PublicKey::from_hex(owner).ok()).collect()
    }

    /// crab's own relays, and those to which the owners say they write.
    pub fn plan(&self, owners: &[PublicKey]) -> BTreeMap<RelayUrl, Role> {
        let (mut plan, mut ledger) = (self.relays.own(), self.ledger());
        for owner in owners {
            let listed = ledger.peer(*owner).lists.values().flat_map(|list| &list.write);
            plan.extend(listed.map(|url| (url.clone(), Role::Messages)));
        }
        plan
    }

    /// Waits, within limits, until no relay is in one of `phases`.
    pub async fn wait_out(&self, phases: &[Phase]) {
        let start = Instant::now();
        while start.elapsed() < LONGEST_WAIT {
            let owners = self.owner_keys();
            let plan = self.plan(&owners);
            let is_busy = {
                let board = self.board();
                plan.keys().any(|url| match board.relays.get(url).filter(|_| board.owners == owners) {
                    Some((phase, since)) => phases.contains(phase) && since.elapsed() < QUIET,
                    None => start.elapsed() < QUIET,
                })
            };
            if !is_busy {
                return;
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }

    /// A phone sorts by time, so an answer is dated after its question even if the phone's clock is ahead.
    pub fn note_time(&self, ledger: &mut Ledger, letter: &Letter) {
        let peer = ledger.peer(letter.author);
        peer.heard = seconds(letter.written).as_secs();
        peer.last_second = peer.last_second.max(seconds(letter.written.min(self.store.clock.now() + SKEW)).as_secs());
    }
}
