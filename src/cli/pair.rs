//! `crab pair`: links a phone with a one-time code, and lists and revokes owners.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use futures_util::FutureExt;
use qrcode::{EcLevel, QrCode, render::unicode::Dense1x2};
use tokio_util::sync::CancellationToken;

use super::screen::{has_colour, tell};
use super::{Format, print};
use crate::api::{self, Client, Interrupted};
use crab_channels::code::{LIFETIME, Offer, State};
use crab_channels::owners::{Owners, display};
use crab_channels::{self as channel, Address};
use crab_store::config::{Channels, UsageError, edit};

const POLL: Duration = Duration::from_millis(100);
const GREETING_WAIT: Duration = Duration::from_secs(30);

#[derive(clap::Args)]
pub struct Args {
    #[arg(value_parser = ["nostr", "telegram"], ignore_case = true)]
    channel: Option<String>,
    /// Add a Nostr relay to the configuration, in place of the default ones. May be repeated
    #[arg(long, value_name = "URL", value_parser = channel::check_relay)]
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
    let named = args.channel.map(|name| name.to_lowercase());
    let chosen = Channels::ALL.into_iter().filter(|name| named.as_deref().is_none_or(|named| named == *name));
    let owners = chosen.map(|name| (name, Owners::read(&client.store, name)));
    if let Some(id) = &args.revoke {
        let revoked = owners.map(|(_, owners)| owners.revoke(id)).collect::<Result<Vec<_>>>()?;
        ensure!(revoked.contains(&true), "that is not an owner; `crab pair --list` shows them");
        tell(&format!("{} is no longer an owner.", display(id)));
        return Ok(());
    }
    if args.list || args.format.json {
        let all: BTreeMap<&str, Vec<String>> =
            owners.map(|(name, owners)| (name, owners.all().iter().map(|id| display(id)).collect())).collect();
        let lines = all.iter().flat_map(|(name, ids)| ids.iter().map(move |id| format!("{name} {id}")));
        let text = Some(lines.collect::<Vec<_>>().join("\n")).filter(|text| !text.is_empty());
        return args.format.print(&all, || text.unwrap_or("No owners yet; `crab pair` adds one.".into()));
    }
    let name = named.as_deref().unwrap_or("nostr");
    ensure!(name == "nostr" || args.relay.is_empty(), UsageError("--relay is for Nostr only".into()));
    let address = (name == "nostr").then(|| set_up_nostr(client, &args.relay)).transpose()?;
    pair(client, name, address, !args.relay.is_empty() && client.store.config.channels.nostr.is_some()).await
}

/// Gives the configuration a Nostr section, and the home a key.
fn set_up_nostr(client: &Client, relays: &[String]) -> Result<Address> {
    let path = client.store.home.config_path();
    if !relays.is_empty() {
        edit::change_list(&path, &["channels", "nostr", "relays"], |url| relays.iter().any(|it| it == url), relays)?;
    } else if client.store.config.channels.nostr.is_none() {
        edit::change_list(&path, &["channels", "nostr", "owners"], |_| false, &[])?;
    }
    channel::nostr_address(&client.store)
}

async fn pair(client: &Client, name: &str, address: Option<Address>, has_new_relays: bool) -> Result<()> {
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
            result = outcome(client, &offer) => result,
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
    if let Some(Address { text, link }) = address {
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
    tell(&format!("Waiting. The code works once, for {} minutes.", LIFETIME.as_secs() / 60));
    Ok(())
}

async fn outcome(client: &Client, made: &Offer) -> Result<()> {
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
                    tell(&format!("Paired: {} is an owner.", display(owner)));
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
