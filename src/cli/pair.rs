//! `crab pair`: links a phone with a one-time code, and lists and revokes owners.

use std::cell::Cell;
use std::collections::BTreeMap;

use anyhow::{Context, Result};
use crab_channels::code::LIFETIME;
use crab_channels::owners::Owners;
use crab_channels::{Address, KINDS, Kind, SetUp, pairable};
use qrcode::{EcLevel, QrCode, render::unicode::Dense1x2};
use tokio::signal::unix::SignalKind;

use super::asking::stop_at;
use super::screen::{Format, has_colour, print, tell};
use crate::api::{self, Client, Pairing};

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
    if kind.pairing.as_ref().is_some_and(|pairing| matches!(pairing.set_up, SetUp::Itself(_))) {
        tell("Trying the relays…");
    }
    let has_new_relays = !relays.is_empty() && client.store.config.channels.names.contains(&kind.name);
    let (stop, has_gateway) = (stop_at(&[SignalKind::interrupt()])?, Cell::new(false));
    let show_step = |step: Pairing<'_>| {
        match step {
            Pairing::Offered { code, address, by_gateway } => {
                has_gateway.set(by_gateway);
                if by_gateway && has_new_relays {
                    tell("The running gateway keeps to the relays that it started with, until it is restarted.");
                }
                show(address, code)?;
            }
            Pairing::Paired(owner) => tell(&format!("Paired: {owner} is an owner.")),
            Pairing::GreetingWaits => {
                tell("The greeting has not got through yet. The gateway keeps trying; `crab status` shows why.")
            }
        }
        Ok(())
    };
    api::pair(client, kind, relays, &stop, show_step).await?;
    if !has_gateway.get() {
        tell("Run `crab gateway` to have your messages answered.");
    }
    Ok(())
}

/// Lines of text that a phone can scan.
pub fn qr_code(link: &str) -> Result<String> {
    let qr = QrCode::with_error_correction_level(link, EcLevel::L).context("the address is too long for a QR code")?;
    // Scanners want dark on light. Without colour, a dark terminal is the likelier.
    let qr = qr.render::<Dense1x2>().dark_color(Dense1x2::Light).light_color(Dense1x2::Dark).build();
    let (on, off) = if has_colour() { ("\x1b[97;40m", "\x1b[0m") } else { ("", "") };
    Ok(qr.lines().map(|line| format!("{on}{line}{off}")).collect::<Vec<_>>().join("\n"))
}

fn show(address: Option<&Address>, code: &str) -> Result<()> {
    if let Some(Address { text, link, .. }) = address {
        print(&qr_code(link)?)?;
        print(&format!("Scan this in a Nostr app, or search there for\n\n    {text}\n"))?;
    }
    let whom = if address.is_some() { "it" } else { "your bot" };
    print(&format!("Send {whom} this code as a private message:\n\n    {code}\n"))?;
    address.iter().flat_map(|address| &address.faults).for_each(|fault| tell(&format!("Warning: {fault}")));
    tell(&format!("Waiting. The code works once, for {} minutes.", LIFETIME.as_secs() / 60));
    Ok(())
}
