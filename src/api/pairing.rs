//! Making a phone an owner: a code is offered, and its channel is listened to until that arrives.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use crab_channels::code::{Offer, State};
use crab_channels::{Address, Kind, SetUp};
use crab_store::config::UsageError;
use futures_util::FutureExt;
use tokio_util::sync::CancellationToken;

use super::client::{Client, Writer};
use super::control::Pair;
use super::gateway::Gateway;
use super::request::unless_stopped;
use crate::runtime::{is_greeting_delivered, other_home};

/// How often a gateway is asked again, since it may stop or be restarted.
const POLL: Duration = Duration::from_millis(500);
const LOOK_EVERY: Duration = Duration::from_millis(100);
const GREETING_WAIT: Duration = Duration::from_secs(30);

/// How far pairing has come.
pub enum Pairing<'a> {
    /// The channel is listened to, and the code is to be sent to this address, or else to the owner's bot.
    Offered {
        code: &'a str,
        address: Option<&'a Address>,
        by_gateway: bool,
    },
    /// As the new owner would recognise their id.
    Paired(String),
    GreetingWaits,
}

/// Lasts until the new owner has been greeted, the code has expired, or `stop`.
pub async fn pair(
    client: &Client,
    kind: &Kind,
    relays: &[String],
    stop: &CancellationToken,
    tell: impl Fn(Pairing<'_>) -> Result<()>,
) -> Result<()> {
    let (name, store, done) = (kind.name, &client.store, CancellationToken::new());
    let address = match kind.pairing.as_ref().map(|pairing| &pairing.set_up) {
        Some(SetUp::Itself(blank)) => {
            Some(unless_stopped(stop, crab_channels::set_up(store, name, blank(), relays)).await?)
        }
        _ if relays.is_empty() => None,
        _ => bail!(UsageError("--relay is for Nostr only".into())),
    };
    let (offer, code) = Offer::make(&store.home, name, store.clock.now())?;
    let mut is_told = false;
    let listening = listen(client, name, &done, |by_gateway| match std::mem::replace(&mut is_told, true) {
        false => tell(Pairing::Offered { code: &code, address: address.as_ref(), by_gateway }),
        true => Ok(()),
    });
    let waiting = async {
        let _done = done.clone().drop_guard();
        done.run_until_cancelled(unless_stopped(stop, outcome(client, kind, &offer, &tell))).await.unwrap_or(Ok(()))
    };
    let (listened, waited) = tokio::join!(listening.inspect(|_| done.cancel()), waiting);
    // A code that nobody waits for any more should not work.
    offer.advance(&store.home, State::Void("it was withdrawn".into()))?;
    listened.and(waited)
}

async fn outcome(client: &Client, kind: &Kind, made: &Offer, tell: impl Fn(Pairing<'_>) -> Result<()>) -> Result<()> {
    let (store, mut paired_at) = (&client.store, None);
    loop {
        tokio::time::sleep(LOOK_EVERY).await;
        let offer = Offer::read(&store.home).filter(|offer| offer.id == made.id);
        let (offer, now) = (offer.context("another `crab pair` has replaced this code")?, store.clock.now());
        match &offer.state {
            State::Open => {
                ensure!(offer.is_open(now), "the code did not arrive in time; run `crab pair` for a new one")
            }
            State::Void(cause) => bail!("pairing failed: {cause}"),
            State::Used(owner) | State::Greeted(owner) => {
                if paired_at.is_none() {
                    tell(Pairing::Paired((kind.display)(owner)))?;
                }
                if is_greeting_delivered(&store.workspace, &offer) {
                    return Ok(());
                } else if now >= *paired_at.get_or_insert(now) + GREETING_WAIT {
                    return tell(Pairing::GreetingWaits);
                }
            }
        }
    }
}

/// Lasts until `stop`. `ready` is told, each time that the channel is listened to, whether a gateway does that.
async fn listen(
    client: &Client,
    name: &str,
    stop: &CancellationToken,
    mut ready: impl FnMut(bool) -> Result<()>,
) -> Result<()> {
    while let Some(writer) = stop.run_until_cancelled(Writer::reach(&client.store.home)).await {
        if let Writer::Here(lock) = writer? {
            ensure!(
                other_home(&client.store.workspace)?.is_none(),
                "another home serves this workspace: run `crab pair` there, or start `crab gateway` here first"
            );
            let channel = crab_channels::for_pairing(&client.store, name)?;
            ready(false)?;
            // Only one channel runs, and not for long, so schedules are left alone.
            return Gateway::start(client, lock, vec![channel], false, stop)?.wait().await;
        }
        client.ask_quietly(Pair(name.into())).await?;
        ready(true)?;
        stop.run_until_cancelled(tokio::time::sleep(POLL)).await;
    }
    Ok(())
}
