//! A message from crab to itself through each relay, which shows that the relay both takes and serves them.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use futures_util::future::join_all;
use nostr::prelude::{Event, Filter, RelayUrl};

use super::Account;
use super::envelope::{self, Protocol, seconds};
use super::ledger::Peer;
use super::link::{Link, SignedIn, in_time};

/// Fails if no relay carried it. Otherwise returns why any did not.
pub async fn write_to_self(account: &Account) -> Result<Vec<String>> {
    // A relay that serves both protocols is tried with the more private.
    let relays: BTreeMap<RelayUrl, Protocol> = [Protocol::Nip04, Protocol::Nip17]
        .into_iter()
        .flat_map(|protocol| {
            account.relays.to_reach(&Peer::default(), protocol).0.into_iter().map(move |url| (url, protocol))
        })
        .collect();
    let tries = relays.iter().map(|(url, protocol)| in_time(url, round_trip(account, url, *protocol)));
    let failures = join_all(tries).await.into_iter().filter_map(Result::err);
    let faults: Vec<String> = failures.map(|error| format!("{error:#}")).collect();
    ensure!(faults.len() < relays.len(), "no relay carried a message from crab to itself: {}", faults.join("; "));
    Ok(faults)
}

async fn round_trip(account: &Account, url: &RelayUrl, protocol: Protocol) -> Result<()> {
    let (keys, now) = (&account.keys, seconds(account.store.clock.now()));
    let sent = envelope::seal(keys, keys.public_key(), protocol, "crab doctor", now)?;
    let mut link = Link::open(url, keys).await?;
    link.publish(&sent).await?;
    let filter = Filter::new().id(sent.id).kind(sent.kind).pubkey(keys.public_key());
    // A relay may confirm an event before it has stored it.
    for _ in 0..4 {
        let mut is_back = false;
        let mut take = |event: &Event| {
            is_back |= event.id == sent.id && event.verify().is_ok();
            Ok(())
        };
        match link.read(&filter, false, &mut take).await {
            Err(error) if error.is::<SignedIn>() => link.close_subscriptions().await?,
            Err(error) => return Err(error),
            Ok(_) if is_back => return Ok(()),
            Ok(_) => tokio::time::sleep(std::time::Duration::from_millis(500)).await,
        }
    }
    anyhow::bail!("it took the message and did not give it back")
}
