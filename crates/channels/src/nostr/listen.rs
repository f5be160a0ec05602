//! Reads all relays at once, and passes the owners' messages on in the order written.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use futures_util::{StreamExt, stream::FuturesUnordered};
use nostr::prelude::{PublicKey, RelayUrl};
use tokio::sync::mpsc;
use tokio::time::Instant;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::envelope::{self, Letter};
use super::intake::{Found, Intake, SKEW};
use super::ledger::Entry;
use super::read::Reader;
use super::relays::Role;
use super::{Nostr, Route, seconds};
use crate::Accept;
use crab_store::session::Incoming;

/// A relay that has been silent this long is not waited for.
const QUIET: Duration = Duration::from_secs(5);
/// Nor is one that is still sending after this long, as under a flood.
const LONGEST_WAIT: Duration = Duration::from_secs(30);
/// How often `config.yaml` is looked at for owners that were added or removed by hand.
const OWNERS_CHECK: Duration = Duration::from_secs(20);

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

impl Nostr {
    pub(super) async fn read_all(&self, accept: Accept<'_>) -> Result<()> {
        let (found, queue) = mpsc::unbounded_channel();
        let intake = Intake::new(found);
        tokio::select! {
            () = self.keep_reading(&intake) => Ok(()),
            failed = self.pass_on(queue, accept) => failed,
        }
    }

    /// crab's own relays, and those to which the owners say they write.
    fn plan(&self, owners: &[PublicKey]) -> BTreeMap<RelayUrl, Role> {
        let (mut plan, mut ledger) = (self.relays.own(), self.ledger());
        for owner in owners {
            let listed = ledger.peer(*owner).lists.values().flat_map(|list| &list.write);
            plan.extend(listed.map(|url| (url.clone(), Role::Messages)));
        }
        plan
    }

    async fn keep_reading(&self, intake: &Intake) {
        let mut running: BTreeMap<RelayUrl, (Role, DropGuard)> = BTreeMap::new();
        let mut readers = FuturesUnordered::new();
        loop {
            let owners = self.owner_keys();
            let plan = self.plan(&owners);
            {
                let mut board = self.board();
                running.retain(|url, (role, _)| board.owners == owners && plan.get(url) == Some(role));
                board.relays.retain(|url, _| running.contains_key(url));
                for (url, role) in plan {
                    running.entry(url.clone()).or_insert_with(|| {
                        board.relays.insert(url.clone(), (Phase::Asking, Instant::now()));
                        let reader =
                            Reader { nostr: self, intake, owners: owners.clone(), url, role, has_oversized: false };
                        let stop = CancellationToken::new();
                        readers.push(stop.clone().run_until_cancelled_owned(Box::pin(reader.run())));
                        (role, stop.drop_guard())
                    });
                }
                board.owners = owners;
            }
            tokio::select! {
                () = intake.replan.notified() => {}
                () = tokio::time::sleep(OWNERS_CHECK) => {}
                _ = readers.next() => {}
            }
        }
    }

    /// Waits, within limits, until no relay is in one of `phases`.
    pub(super) async fn wait_out(&self, phases: &[Phase]) {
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

    async fn pass_on(&self, mut queue: mpsc::UnboundedReceiver<Found>, accept: Accept<'_>) -> Result<()> {
        while let Some(first) = queue.recv().await {
            // Another relay, or a later page, may hold something that was written earlier.
            self.wait_out(&[Phase::Asking, Phase::CatchingUp]).await;
            let (mut letters, mut cursors) = (Vec::new(), Vec::new());
            for found in std::iter::once(first).chain(std::iter::from_fn(|| queue.try_recv().ok())) {
                match found {
                    Found::Letter(letter) => letters.push(letter),
                    Found::Cursor(cursor) => cursors.push(cursor),
                    Found::Fault(fault) => return Err(fault),
                }
            }
            envelope::sort_as_written(&mut letters);
            for letter in letters {
                self.hand_over(letter, accept).await?;
                tokio::task::yield_now().await;
            }
            cursors.into_iter().try_for_each(|cursor| self.ledger().record(cursor))?;
        }
        Ok(())
    }

    async fn hand_over(&self, letter: Letter, accept: Accept<'_>) -> Result<()> {
        let (owner, protocol) = (letter.author, letter.protocol);
        {
            let mut ledger = self.ledger();
            let is_early = ledger.is_early(owner, letter.written);
            if is_early || ledger.fetched.contains(&letter.id) || !self.owners.contains(&owner.to_hex()) {
                return Ok(());
            }
            self.note_time(&mut ledger, &letter);
            let peer = ledger.peer(owner);
            if Some(protocol) > peer.protocol && Some(letter.written) >= peer.paired {
                ledger.record(Entry::Wrote { owner, protocol })?;
            }
        }
        let message = Incoming {
            id: letter.id.to_hex(),
            written: Some(letter.written),
            route: Some(serde_json::to_value(Route { protocol })?),
            ..Incoming::default()
        };
        if !letter.is_file {
            return accept(&owner.to_hex(), Incoming { text: letter.content, ..message });
        }
        accept(&owner.to_hex(), self.with_file(&letter, message).await)?;
        self.ledger().record(Entry::Fetched { message: letter.id })
    }

    /// A phone sorts by time, so an answer is dated after its question even if the phone's clock is ahead.
    pub(super) fn note_time(&self, ledger: &mut super::Ledger, letter: &Letter) {
        let peer = ledger.peer(letter.author);
        peer.heard = seconds(letter.written).as_secs();
        peer.last_second = peer.last_second.max(seconds(letter.written.min(self.clock.now() + SKEW)).as_secs());
    }
}
