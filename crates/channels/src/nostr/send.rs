//! Turning a reply into events, and getting them onto a relay from which the owner can read them.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use crab_store::mutex::lock;
use crab_store::text;
use futures_util::{StreamExt, stream::FuturesUnordered};
use nostr::prelude::{Event, EventBuilder, EventId, Kind, PublicKey, RelayUrl, Timestamp};
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use super::envelope::{self, Protocol, seconds};
use super::link::{Declined, Link, Oversized, in_time};
use super::proof::Verdict;
use super::{Account, Entry, Phase};
use crate::{Refused, markdown::plain};

/// At most 12 KB of text, whose wrap is well under the 64 KiB that relays take.
const PART_TOKENS: usize = 3000;
const PART_BYTES: usize = 12_000;
/// A time that is further ahead of both crab's clock and the phone's came from a wrong clock.
const LONGEST_LEAD_SECONDS: u64 = 3600;
/// A NIP-04 event's time is checked by relays, which refuse one far ahead.
const NIP04_SECONDS_AHEAD: u64 = 360;
/// Nothing answers a relay's pings between replies, so an older connection is not trusted.
const REUSE: Duration = Duration::from_secs(30);
const NIP04_WARNING: &str = "Your app sends NIP-04 messages. Their text is encrypted, but anyone can see that you \
    and I talk, and when. An app with NIP-17, such as Amethyst or 0xchat, hides that too. I will not mention it again.";

/// A reply as it is stored and sent.
#[derive(Serialize, Deserialize)]
pub struct Payload {
    protocol: Protocol,
    events: Vec<Event>,
    /// What the owner's app knows each as, which cannot be read off a wrap.
    #[serde(default)]
    ids: Vec<EventId>,
    /// The last event is the warning about NIP-04.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    warns: bool,
}

impl Payload {
    pub fn empty(protocol: Protocol) -> Self {
        Self { protocol, events: Vec::new(), ids: Vec::new(), warns: false }
    }

    pub fn holds(&self, id: EventId) -> bool {
        self.ids.contains(&id)
    }
}

/// The relay has the event, and has not shown that it would give it to anyone.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Withheld(String);

type Tries = FuturesUnordered<tokio::task::JoinHandle<Result<()>>>;
type Writer = tokio::sync::Mutex<Option<(Link, Instant)>>;

pub struct Sender {
    account: Arc<Account>,
    /// An earlier process may have dated a message up to this second without recording it.
    loaded: Timestamp,
    /// Connections apart from the readers', so that a reply never queues behind a flood.
    writers: Mutex<HashMap<RelayUrl, Arc<Writer>>>,
}

impl Sender {
    pub fn new(account: Arc<Account>) -> Self {
        Self { loaded: seconds(account.store.clock.now()), writers: Mutex::default(), account }
    }

    pub fn compose(&self, to: PublicKey, protocol: Protocol, text: &str, may_warn: bool) -> Result<Payload> {
        let text = plain(text);
        let mut parts = text::pieces(&text, PART_TOKENS).into_iter().flat_map(within_bytes).collect::<Vec<_>>();
        parts.retain(|part| !part.trim().is_empty());
        let warns = may_warn && protocol == Protocol::Nip04 && !self.account.ledger().peer(to).is_warned;
        parts.extend(warns.then_some(NIP04_WARNING));
        let mut sealed = Vec::new();
        for part in parts {
            let time = self.next_time(to, protocol)?;
            sealed.push(envelope::seal(&self.account.keys, to, protocol, part.trim(), time)?);
        }
        let (ids, events) = sealed.into_iter().unzip();
        Ok(Payload { protocol, events, ids, warns })
    }

    /// Adds a NIP-17 message that is not text.
    pub fn add(&self, to: PublicKey, mut payload: Payload, message: EventBuilder) -> Result<Payload> {
        let (id, event) = envelope::wrap(&self.account.keys, to, message, self.next_time(to, Protocol::Nip17)?)?;
        payload.ids.push(id);
        payload.events.push(event);
        Ok(payload)
    }

    /// Later than all before it in the chat: equal text in one second would share an id, and be shown once.
    fn next_time(&self, owner: PublicKey, protocol: Protocol) -> Result<Timestamp> {
        let (now, mut ledger) = (seconds(self.account.store.clock.now()).as_secs(), self.account.ledger());
        let peer = ledger.peer(owner);
        let taken = [peer.last_second, self.loaded.as_secs()].into_iter();
        let taken = taken.filter(|second| *second <= now.max(peer.heard) + LONGEST_LEAD_SECONDS);
        let second = taken.map(|second| second + 1).fold(now, u64::max);
        if second > now {
            ledger.record(Entry::Dated { owner, second })?;
        }
        ledger.peer(owner).last_second = second;
        let dated = if protocol == Protocol::Nip04 { second.min(now + NIP04_SECONDS_AHEAD) } else { second };
        Ok(Timestamp::from_secs(dated))
    }

    pub async fn post(&self, to: PublicKey, payload: Payload) -> Result<()> {
        ensure!(self.account.owners.contains(&to.to_hex()), Refused("they are no longer an owner".into()));
        let list = if payload.protocol == Protocol::Nip17 { Kind::InboxRelays } else { Kind::RelayList };
        if !self.account.ledger().peer(to).lists.contains_key(&list.as_u16()) {
            self.account.wait_out(&[Phase::Asking]).await;
        }
        let reach = self.account.relays.to_reach(self.account.ledger().peer(to), payload.protocol);
        for event in &payload.events {
            let needed = self.start(&reach.needed, event, Some(payload.protocol));
            drop(self.start(&reach.copies, event, None));
            let Err(mut failures) = first_confirmation(needed).await else { continue };
            if failures.iter().any(|failure| failure.is::<Withheld>()) {
                // While one of the owner's relays is only down, the reply stays owed to it.
                let is_hopeless = failures.iter().all(|failure| failure.is::<Withheld>() || failure.is::<Refused>());
                match first_confirmation(self.start(&reach.spare, event, Some(payload.protocol))).await {
                    Ok(()) if is_hopeless => continue,
                    spare => failures.extend(spare.err().into_iter().flatten()),
                }
            }
            let mut causes: Vec<String> = failures.iter().map(|failure| format!("{failure:#}")).collect();
            causes.sort();
            // A relay that is down may be gone for good, so it does not keep a refusal from counting.
            ensure!(!failures.iter().any(|failure| failure.is::<Refused>()), Refused(causes.join("; ")));
            bail!(causes.join("; "))
        }
        if payload.warns {
            self.account.ledger().record(Entry::Warned { owner: to })?;
        }
        Ok(())
    }

    /// Tasks of their own, so that the slower relays get their copies after the first has confirmed.
    fn start(&self, urls: &[RelayUrl], event: &Event, prove: Option<Protocol>) -> Tries {
        let start = |url: &RelayUrl| {
            let writer = lock(&self.writers).entry(url.clone()).or_default().clone();
            let (account, url, event) = (self.account.clone(), url.clone(), event.clone());
            tokio::spawn(async move {
                in_time(publish(&account, &writer, &url, &event, prove)).await.with_context(|| url.to_string())
            })
        };
        urls.iter().map(start).collect()
    }
}

/// A piece is longer only if it is one letter under thousands of accents.
fn within_bytes(mut piece: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let part;
        (part, piece) = piece.split_at(piece.floor_char_boundary(PART_BYTES));
        Some(part).filter(|part| !part.is_empty())
    })
}

async fn first_confirmation(mut tries: Tries) -> Result<(), Vec<anyhow::Error>> {
    let mut failures = Vec::new();
    while let Some(result) = tries.next().await {
        match result.unwrap_or_else(|panic| Err(anyhow!(panic))) {
            Ok(()) => return Ok(()),
            Err(failure) => failures.push(failure),
        }
    }
    Err(failures)
}

/// With `prove`, the relay must also serve that protocol. Only the owner may read their own, so crab's stand in.
async fn publish(
    account: &Account,
    writer: &Writer,
    url: &RelayUrl,
    event: &Event,
    prove: Option<Protocol>,
) -> Result<()> {
    let mut kept = writer.lock().await;
    let mut reused = kept.take().filter(|(_, used)| used.elapsed() < REUSE).map(|(link, _)| link);
    let mut link = loop {
        let is_fresh = reused.is_none();
        let mut link = match reused.take() {
            Some(link) => link,
            None => Link::open(url, &account.keys).await?,
        };
        match link.publish(event).await {
            Ok(()) => break link,
            Err(error) if is_fresh || error.is::<Refused>() || error.is::<Declined>() => return Err(error),
            Err(_) => {}
        }
    };
    if let Some(protocol) = prove {
        match account.judge(&mut link, url, protocol, false).await {
            Ok(Verdict::Carries | Verdict::Refuses(_)) => {}
            Ok(Verdict::Withholds(cause)) => bail!(Withheld(cause)),
            Err(error) if error.is::<Oversized>() => return Ok(()),
            Err(error) => bail!(Withheld(format!("{error:#}"))),
        }
    }
    *kept = Some((link, Instant::now()));
    Ok(())
}
