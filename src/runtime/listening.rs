//! Listening on the remote channels, and greeting whoever pairs on one.

use std::collections::BTreeSet;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use crab_channels::code::{self, Offer, State};
use crab_channels::owners::Owners;
use crab_channels::{Channel, Part};
use crab_store::Store;
use crab_store::session::{Conversation, GREETING_ID_START, Log};
use crab_store::workspace::Workspace;
use futures_util::FutureExt;
use tokio::task::JoinSet;

use super::slash::COMMANDS;
use super::work::backoff;
use super::{Inbox, Outbox, Serving};

const GREETING: &str = "Hello! This is crab, and you are now its owner. Tell me anything, or send /help.";
const PAIRING_POLL: Duration = Duration::from_millis(100);

/// Starts each channel, also one that pairing adds later. They end when this is dropped.
pub async fn listen(inbox: &Arc<Inbox>, outbox: &Outbox) -> Result<()> {
    let Outbox { store, channels, serving, .. } = outbox;
    let (mut started, mut listeners) = (BTreeSet::new(), JoinSet::new());
    loop {
        for channel in channels.remote().into_iter().filter(|channel| started.insert(channel.name())) {
            listeners.spawn(keep_listening(channel, inbox.clone(), serving.clone()));
        }
        let offer = Offer::read(&store.home);
        if let Some(Err(error)) = offer.as_ref().map(|offer| greet(store, outbox, offer)) {
            tracing::warn!("cannot greet the new owner: {error:#}");
        }
        tokio::select! {
            () = channels.changed.notified() => {}
            () = tokio::time::sleep(PAIRING_POLL), if offer.is_some_and(|offer| offer.is_open(store.clock.now())) => {}
        }
    }
}

/// A channel that fails is started again, and takes no other with it.
async fn keep_listening(channel: Arc<dyn Channel>, inbox: Arc<Inbox>, serving: Arc<Serving>) {
    channel.offer_commands(COMMANDS);
    let accept = |chat: &str, mut parts: Vec<Part>| {
        serving.ensure_not_replaced()?;
        // From someone who is an owner already, or a repeat of the one that made them so. It is never logged.
        for Part { message, .. } in parts.extract_if(.., |part| code::is_code(&part.message.text)) {
            let owners = crab_channels::kind(channel.name()).map(|kind| Owners::read(&inbox.store, kind));
            owners.map(|owners| owners.try_pair(chat, &message.text)).transpose()?;
        }
        inbox.accept_together(&Conversation::new(channel.name(), chat), parts)
    };
    let (longest, mut failures) = (Duration::from_mins(1), 0);
    loop {
        let start = tokio::time::Instant::now();
        match AssertUnwindSafe(channel.listen(&accept)).catch_unwind().await {
            Ok(Ok(())) => {}
            Ok(Err(error)) => tracing::warn!("{}: {}", channel.name(), inbox.store.masker.mask(&format!("{error:#}"))),
            Err(_) => tracing::warn!("{}: it panicked, and is started again", channel.name()),
        }
        failures = if start.elapsed() > longest { 0 } else { failures + 1 };
        tokio::time::sleep(backoff(Duration::from_millis(500), longest, failures)).await;
    }
}

fn greet(store: &Store, outbox: &Outbox, offer: &Offer) -> Result<()> {
    let State::Used(owner) = &offer.state else { return Ok(()) };
    outbox.announce(&Conversation::new(&offer.channel, owner).into(), &greeting_id(offer), GREETING, false)?;
    offer.advance(&store.home, State::Greeted(owner.clone()))
}

fn greeting_id(offer: &Offer) -> String {
    format!("{GREETING_ID_START}{}", offer.id)
}

pub fn is_greeting_delivered(workspace: &Workspace, offer: &Offer) -> bool {
    let is_waiting = |log: &Log| log.outgoing().any(|reply| reply.id == greeting_id(offer));
    matches!(offer.state, State::Greeted(_)) && !Log::read_open(workspace).0.iter().any(is_waiting)
}
