//! Pairing a phone by QR code.

use anyhow::{Context, Result};
use crab_channels::code::LIFETIME;
use crab_store::mutex::lock;
use maud::{Markup, html};
use qrcode::{Color, EcLevel, QrCode};
use serde::Deserialize;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::reply::{Done, NoFields, Visit};
use crate::api::{self, Pairing as Step};
use crate::web::live::Pairing;
use crate::web::site::apart;

/// Of white around a code, in its own squares.
const MARGIN: usize = 4;

#[derive(Deserialize)]
pub struct Wanted {
    /// Without one, the code on offer is withdrawn.
    channel: Option<String>,
}

pub async fn start(visit: &Visit, Wanted { channel }: Wanted) -> Result<Done> {
    let Some(channel) = channel else {
        *lock(&visit.site.live.pairing) = None;
        return Ok(html! {}.into());
    };
    let (kind, _) =
        crab_channels::pairable().find(|(kind, _)| kind.name == channel).context("that cannot be paired")?;
    let (client, stop, (steps, seen)) =
        (visit.site.client.clone(), CancellationToken::new(), watch::channel(Pairing::Starting));
    *lock(&visit.site.live.pairing) = Some((seen, stop.clone().drop_guard()));
    drop(apart(async move || {
        let tell = |step: Step<'_>| {
            steps.send_replace(match step {
                Step::Offered { code, address, .. } => Pairing::Offered {
                    code: code.into(),
                    address: address.map(|it| (it.text.clone(), it.link.clone())),
                    faults: address.map(|it| it.faults.clone()).unwrap_or_default(),
                },
                Step::Paired(owner) => Pairing::Paired(owner),
                Step::GreetingWaits => return Ok(()),
            });
            Ok(())
        };
        if let Err(error) = api::pair(&client, kind, &[], &stop, tell).await {
            steps.send_replace(Pairing::Failed(client.store.masker.mask(&format!("{error:#}"))));
        }
        Ok(())
    }));
    progress(visit, NoFields {}).await.map(Done::from)
}

/// While it may change, it asks to be loaded again.
pub async fn progress(visit: &Visit, _: NoFields) -> Result<Markup> {
    let now = lock(&visit.site.live.pairing).as_ref().map(|(seen, _)| seen.borrow().clone());
    Ok(html! {
        @match now {
            None => {}
            Some(Pairing::Starting) => p.working data-again="/pair" { "Getting ready" },
            Some(Pairing::Offered { code, address, faults }) => div.card.padded.pairing data-again="/pair" {
                @if let Some((_, link)) = &address { (qr_code(link)?) }
                div {
                    @if let Some((text, _)) = &address {
                        p { "Scan this in a Nostr app, or search there for " code { (text) } }
                    }
                    p { "Send " @if address.is_some() { "it" } @else { "your bot" } " this code as a private message:" }
                    p.code { (code) }
                    @for fault in faults { p.banner { (fault) } }
                    p.working { "Waiting. The code works once, for " (LIFETIME.as_secs() / 60) " minutes" }
                    form method="post" action="/pair" data-fills="pairing" { button { "Withdraw the code" } }
                }
            },
            Some(Pairing::Paired(owner)) => p.banner.calm { span {
                "Paired: " code { (owner) } " is an owner."
                @if !visit.site.client.has_gateway().await {
                    " Run " code { "crab gateway" } " to have your phone answered."
                }
            } },
            Some(Pairing::Failed(cause)) => p.banner { (crab_store::text::capitalised(&cause)) },
        }
    })
}

fn qr_code(link: &str) -> Result<Markup> {
    let code =
        QrCode::with_error_correction_level(link, EcLevel::L).context("the address is too long for a QR code")?;
    let (width, colours) = (code.width(), code.to_colors());
    let dark = (0..colours.len()).filter(|at| colours[*at] == Color::Dark);
    let squares: String = dark.map(|at| format!("M{} {}h1v1h-1z", at % width + MARGIN, at / width + MARGIN)).collect();
    let side = width + 2 * MARGIN;
    Ok(html! {
        svg.qr viewBox={ "0 0 " (side) " " (side) } role="img" aria-label="A QR code of crab’s address" {
            path d=(squares) {}
        }
    })
}
