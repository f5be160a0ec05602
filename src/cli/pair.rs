//! `crab pair`: links a phone with a one-time code, and lists and revokes owners.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use crab_channels::code::{LIFETIME, Offer, State};
use crab_channels::owners::Owners;
use crab_channels::{Address, KINDS, Kind, SetUp, pairable};
use crab_store::config::UsageError;
use futures_util::FutureExt;
use qrcode::{EcLevel, QrCode, render::unicode::Dense1x2};
use tokio_util::sync::CancellationToken;

use super::screen::{Format, has_colour, print, tell};
use crate::api::{self, Client, Interrupted};

const POLL: Duration = Duration::from_millis(100);
const GREETING_WAIT: Duration = Duration::from_secs(30);

#[derive(clap::Args)]
pub struct Args {
    #[arg(value_parser = pairable().map(|(kind, _)| kind.name).collect::<Vec<_>>(), ignore_case = true)]
    channel: Option<String>,
    /// Add a Nostr relay to the configuration, in place of the default ones. May be repeated
    #[arg(long, value_name = "URL")]
    relay: Vec<String>,
    /// List the owners instead
    #[arg(long, conflicts_with_all = ["relay", "revoke"])]
    list: bool,
    /// Remove an owner instead: an npub, a Telegram id or an email address
    #[arg(long, value_name = "OWNER", conflicts_with = "relay")]
    revoke: Option<String>,
    #[command(flatten)]
    format: Format,
}

pub async fn run(args: Args, client: &Client) -> Result<()> {
    let is_named = |kind: &Kind| args.channel.as_ref().is_none_or(|name| name.eq_ignore_ascii_case(kind.name));
    let owners = KINDS.iter().filter(|kind| is_named(kind)).map(|kind| Owners::read(&client.store, kind));
    if let Some(id) = &args.revoke {
        let mut shown = None;
        for owners in owners {
            shown = shown.or(owners.revoke(id)?.then(|| (owners.kind.display)(id)));
        }
        let shown = shown.context("that is not an owner; `crab pair --list` shows them")?;
        tell(&format!("{shown} is no longer an owner."));
        return Ok(());
    }
    if args.list || args.format.json {
        let all: BTreeMap<&str, Vec<String>> =
            owners.map(|it| (it.kind.name, it.all().iter().map(|id| (it.kind.display)(id)).collect())).collect();
        let lines = all.iter().flat_map(|(name, ids)| ids.iter().map(move |id| format!("{name} {id}")));
        let text = Some(lines.collect::<Vec<_>>().join("\n")).filter(|text| !text.is_empty());
        return args.format.print(&all, || text.unwrap_or("No owners yet; `crab pair` adds one.".into()));
    }
    let (kind, _) = pairable().find(|(kind, _)| is_named(kind)).context("no channel can be paired")?;
    pair(client, kind, &args.relay).await
}

pub async fn pair(client: &Client, kind: &Kind, relays: &[String]) -> Result<()> {
    let (name, store) = (kind.name, &client.store);
    let address = match kind.pairing.as_ref().map(|pairing| &pairing.set_up) {
        Some(SetUp::Itself(blank)) => {
            tell("Trying the relays…");
            Some(crab_channels::set_up(store, name, blank(), relays).await?)
        }
        _ if relays.is_empty() => None,
        _ => bail!(UsageError("--relay is for Nostr only".into())),
    };
    let has_new_relays = !relays.is_empty() && store.config.channels.names.contains(&name);
    let stop = CancellationToken::new();
    let mut interrupts = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::interrupt())?;
    let (offer, code) = Offer::make(&client.store.home, name, client.store.clock.now())?;
    let has_gateway = OnceCell::new();
    let listening = api::listen_for_pairing(client, name, &stop, |by_gateway| {
        if has_gateway.set(by_gateway).is_err() {
            return Ok(());
        }
        if by_gateway && has_new_relays {
            tell("The running gateway keeps to the relays that it started with, until it is restarted.");
        }
        show(address.as_ref(), &code)
    });
    let waiting = async {
        let _done = stop.clone().drop_guard();
        tokio::select! {
            result = outcome(client, kind, &offer) => result,
            _ = interrupts.recv() => Err(Interrupted.into()),
            () = stop.cancelled() => Ok(()),
        }
    };
    let (listened, waited) = tokio::join!(listening.inspect(|_| stop.cancel()), waiting);
    // A code that nobody waits for any more should not work.
    offer.advance(&client.store.home, State::Void("it was withdrawn".into()))?;
    listened.and(waited)?;
    if has_gateway.get() != Some(&true) {
        tell("Run `crab gateway` to have your messages answered.");
    }
    Ok(())
}

fn show(address: Option<&Address>, code: &str) -> Result<()> {
    if let Some(Address { text, link, .. }) = address {
        let qr =
            QrCode::with_error_correction_level(link, EcLevel::L).context("the address is too long for a QR code")?;
        // Scanners want dark on light. Without colour, a dark terminal is the likelier.
        let qr = qr.render::<Dense1x2>().dark_color(Dense1x2::Light).light_color(Dense1x2::Dark).build();
        let (on, off) = if has_colour() { ("\x1b[97;40m", "\x1b[0m") } else { ("", "") };
        qr.lines().try_for_each(|line| print(&format!("{on}{line}{off}")))?;
        print(&format!("Scan this in a Nostr app, or search there for\n\n    {text}\n"))?;
    }
    let whom = if address.is_some() { "it" } else { "your bot" };
    print(&format!("Send {whom} this code as a private message:\n\n    {code}\n"))?;
    address.iter().flat_map(|address| &address.faults).for_each(|fault| tell(&format!("Warning: {fault}")));
    tell(&format!("Waiting. The code works once, for {} minutes.", LIFETIME.as_secs() / 60));
    Ok(())
}

async fn outcome(client: &Client, kind: &Kind, made: &Offer) -> Result<()> {
    let mut paired_at = None;
    loop {
        tokio::time::sleep(POLL).await;
        let offer = Offer::read(&client.store.home).filter(|offer| offer.id == made.id);
        let offer = offer.context("another `crab pair` has replaced this code")?;
        match &offer.state {
            State::Open => ensure!(
                offer.is_open(client.store.clock.now()),
                "the code did not arrive in time; run `crab pair` for a new one"
            ),
            State::Void(cause) => bail!("pairing failed: {cause}"),
            State::Used(owner) | State::Greeted(owner) => {
                let paired_at = *paired_at.get_or_insert_with(|| {
                    tell(&format!("Paired: {} is an owner.", (kind.display)(owner)));
                    client.store.clock.now()
                });
                if crate::runtime::is_greeting_delivered(&client.store.workspace, &offer) {
                    return Ok(());
                } else if client.store.clock.now() >= paired_at + GREETING_WAIT {
                    tell("The greeting has not got through yet. The gateway keeps trying; `crab status` shows why.");
                    return Ok(());
                }
            }
        }
    }
}
