//! Whether a relay gives private messages back. Its `OK` does not show that: many take them and serve none.

use std::collections::{BTreeMap, HashMap};
use std::sync::Mutex;
use std::time::Duration;

use anyhow::Result;
use crab_store::clock::Clock;
use crab_store::mutex::lock;
use nostr::prelude::{Event, Filter, Keys, RelayUrl};

use super::envelope::{self, Protocol, seconds};
use super::link::{Declined, Link, SignedIn, Silent};
use crate::Refused;

/// A relay may confirm an event before it has stored it, so it is asked after each of these.
const PAUSES_MS: [u64; 4] = [0, 300, 700, 2000];
/// One that stores an event and does not say so can still pass.
const CONFIRMATION: Duration = Duration::from_secs(5);

#[derive(Clone, PartialEq)]
pub enum Verdict {
    Carries,
    /// Nothing can be read there.
    Withholds(String),
    /// It takes no message for crab. A personal or paid inbox may still carry its own user's.
    Refuses(String),
}

impl Verdict {
    pub fn declined(error: &anyhow::Error) -> Self {
        Self::Withholds(format!("it serves no private messages: {error}"))
    }

    pub fn fault(&self) -> Option<&str> {
        match self {
            Self::Carries => None,
            Self::Withholds(cause) | Self::Refuses(cause) => Some(cause),
        }
    }
}

pub type Verdicts = BTreeMap<(RelayUrl, Protocol), Verdict>;

/// A line for each relay that fails, or two if the protocols fail differently.
pub fn faults(verdicts: &Verdicts) -> Vec<String> {
    let mut protocols: BTreeMap<(&RelayUrl, &str), Vec<&str>> = BTreeMap::new();
    for ((url, protocol), verdict) in verdicts {
        verdict.fault().inspect(|cause| protocols.entry((url, cause)).or_default().push(protocol.name()));
    }
    protocols.iter().map(|((url, cause), names)| format!("{url} ({}): {cause}", names.join(" and "))).collect()
}

/// What shows that a relay carries messages.
#[derive(Clone, Copy, PartialEq)]
pub enum Evidence {
    /// A probe that is written now.
    Fresh,
    /// Any message to crab, so that a probe is written only to a relay that shows none.
    Any,
    /// The same, without waiting for a relay that has been waited for in vain.
    AnyAtOnce,
}

/// Writes probes, which are messages from crab to itself. `envelope::open` passes over those.
pub struct Prober {
    keys: Keys,
    clock: Clock,
    /// One serves for a day, so that a relay that is tried again and again does not fill up with them.
    probes: Mutex<HashMap<Protocol, (jiff::Timestamp, Event)>>,
}

impl Prober {
    pub fn new(keys: Keys, clock: Clock) -> Self {
        Self { keys, clock, probes: Mutex::default() }
    }

    /// Fails only if the connection does. The link must follow nothing, since what arrives meanwhile is dropped.
    pub async fn judge(&self, link: &mut Link, protocol: Protocol, evidence: Evidence) -> Result<Verdict> {
        match self.round_trip(link, protocol, evidence).await {
            Err(error) if error.is::<Declined>() || error.is::<Silent>() => Ok(Verdict::declined(&error)),
            other => other,
        }
    }

    async fn round_trip(&self, link: &mut Link, protocol: Protocol, evidence: Evidence) -> Result<Verdict> {
        let filter = Filter::new().kind(protocol.kind()).pubkey(self.keys.public_key()).limit(1);
        if evidence != Evidence::Fresh && serves(link, &filter).await? {
            return Ok(Verdict::Carries);
        }
        let probe = self.probe(protocol)?;
        let otherwise = match tokio::time::timeout(CONFIRMATION, link.publish(&probe)).await {
            Ok(Ok(())) => Verdict::Withholds("it takes private messages and gives none back".into()),
            Ok(Err(error)) if error.is::<Refused>() || error.is::<Declined>() => {
                return Ok(Verdict::Refuses(format!("it takes no private messages for crab: {error}")));
            }
            Ok(Err(error)) => return Err(error),
            Err(_) => Verdict::Refuses("it neither confirms a private message nor gives it back".into()),
        };
        let pauses = if evidence == Evidence::AnyAtOnce { &PAUSES_MS[..1] } else { &PAUSES_MS[..] };
        for pause in pauses {
            tokio::time::sleep(Duration::from_millis(*pause)).await;
            if serves(link, &filter.clone().id(probe.id)).await? {
                return Ok(Verdict::Carries);
            }
        }
        Ok(otherwise)
    }

    fn probe(&self, protocol: Protocol) -> Result<Event> {
        let (now, mut probes) = (self.clock.now(), lock(&self.probes));
        if probes.get(&protocol).is_none_or(|(made, _)| now.duration_since(*made).as_hours().abs() >= 24) {
            let (_, probe) = envelope::seal(&self.keys, self.keys.public_key(), protocol, "probe", seconds(now))?;
            probes.insert(protocol, (now, probe));
        }
        Ok(probes[&protocol].1.clone())
    }
}

async fn serves(link: &mut Link, filter: &Filter) -> Result<bool> {
    loop {
        let mut is_served = false;
        let mut take = |event: &Event| {
            is_served = is_served || (filter.match_event(event, Default::default()) && event.verify().is_ok());
            Ok(())
        };
        match link.read(filter, false, &mut take).await {
            Err(error) if error.is::<SignedIn>() => link.close_subscriptions().await?,
            read => return read.map(|_| is_served),
        }
    }
}
