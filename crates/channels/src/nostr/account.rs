//! What reading and sending share: crab's key, its owners and relays, and what is known of each.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use anyhow::Result;
use crab_store::Store;
use crab_store::mutex::lock;
use nostr::prelude::{Keys, PublicKey, RelayUrl};
use tokio::sync::watch;
use tokio::time::Instant;

use super::envelope::{Letter, Protocol, SKEW, seconds};
use super::link::Link;
use super::proof::{Evidence, Prober, Verdict, Verdicts};
use super::relays::Lists;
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
    Live,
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
    pub prober: Prober,
    /// What this process last found. A relay that is down keeps its verdict.
    verdicts: watch::Sender<Verdicts>,
    ledger: Mutex<Ledger>,
    board: Mutex<Board>,
}

impl Account {
    pub fn new(store: &Arc<Store>, keys: Keys, owners: Owners, relays: Relays) -> Result<Self> {
        let ledger = Mutex::new(Ledger::load(store, keys.public_key())?);
        let (prober, verdicts) = (Prober::new(keys.clone(), store.clock.clone()), watch::Sender::default());
        Ok(Self { store: store.clone(), keys, owners, relays, prober, verdicts, ledger, board: Mutex::default() })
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

    /// Where the owners' replies must go.
    pub fn reply_relays(&self) -> Vec<(RelayUrl, Protocol)> {
        let of = |owner| {
            let mut ledger = self.ledger();
            let protocol = ledger.peer(owner).best();
            self.relays.to_reach(ledger.peer(owner), protocol).needed.into_iter().map(move |url| (url, protocol))
        };
        self.owner_keys().into_iter().flat_map(of).collect()
    }

    pub fn verdicts(&self) -> Verdicts {
        self.verdicts.borrow().clone()
    }

    pub fn withholds(&self, url: &RelayUrl, protocol: Protocol) -> bool {
        matches!(self.verdicts.borrow().get(&(url.clone(), protocol)), Some(Verdict::Withholds(_)))
    }

    /// Whether something can be read there that crab looks for there.
    pub fn counts(&self, url: &RelayUrl) -> bool {
        let own = Protocol::BOTH.map(|protocol| self.relays.offered(protocol).contains(url));
        let mut wanted = Protocol::BOTH.into_iter().zip(own).filter(|(_, is_own)| *is_own || own == [false; 2]);
        wanted.any(|(protocol, _)| !self.withholds(url, protocol))
    }

    /// Finds out whether a relay carries a protocol, and notes it.
    pub async fn judge(&self, link: &mut Link, url: &RelayUrl, protocol: Protocol, afresh: bool) -> Result<Verdict> {
        let evidence = match afresh {
            true => Evidence::Fresh,
            false if self.withholds(url, protocol) => Evidence::AnyAtOnce,
            false => Evidence::Any,
        };
        let verdict = self.prober.judge(link, protocol, evidence).await?;
        let is_no_fault = matches!(verdict, Verdict::Refuses(_)) && !self.relays.offered(protocol).contains(url);
        self.note(url, protocol, Some(verdict.clone()).filter(|_| !is_no_fault));
        Ok(verdict)
    }

    pub fn note(&self, url: &RelayUrl, protocol: Protocol, verdict: Option<Verdict>) {
        self.verdicts.send_modify(|verdicts| {
            let key = (url.clone(), protocol);
            let was_sound = verdicts.remove(&key).is_none_or(|old| old.fault().is_none());
            if let Some(cause) = verdict.as_ref().and_then(Verdict::fault).filter(|_| was_sound) {
                tracing::warn!("nostr: {url} ({}): {cause}", protocol.name());
            }
            verdicts.extend(verdict.map(|verdict| (key, verdict)));
        });
    }

    /// crab's lists, once they differ from `last` and the relays that are being tried have had their chance.
    pub async fn next_lists(&self, last: Option<Lists>) -> Lists {
        drop(self.verdicts.subscribe().wait_for(|verdicts| Some(self.relays.lists(verdicts)) != last).await);
        self.wait_out(&[Phase::Asking, Phase::CatchingUp]).await;
        self.relays.lists(&self.verdicts.borrow())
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
