//! Encrypted direct messages over Nostr.

mod envelope;

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use futures_util::future::{join_all, select_ok};
use nostr_sdk::prelude::*;
use secrecy::ExposeSecret;
use serde::{Deserialize, Serialize};

use super::{Accept, Channel};
use crate::clock::Clock;
use crate::config::{NostrConfig, UsageError};
use crate::services::Services;
use crate::session::Outgoing;
use crate::text;
use crate::workspace::StateLog;

/// A wrap is dated up to two days before it was sent.
const BACKDATING: Duration = Duration::from_hours(49);
const TIMEOUT: Duration = Duration::from_secs(15);
/// Keeps a wrap well under the 64 KiB that relays take.
const PART_TOKENS: usize = 4000;

/// A relay's messages have been read up to this record's time.
#[derive(Serialize, Deserialize)]
struct Cursor {
    relay: String,
    /// When the channel first ran. What was written before is not answered.
    started: jiff::Timestamp,
}

pub struct Nostr {
    keys: Keys,
    owners: Vec<PublicKey>,
    relays: Vec<RelayUrl>,
    client: Client,
    clock: Clock,
    cursors: StateLog<Cursor>,
    started: jiff::Timestamp,
    connected: Mutex<BTreeSet<RelayUrl>>,
    last_rumor: AtomicU64,
}

impl Nostr {
    pub fn new(services: &Services, config: &NostrConfig) -> Result<Self> {
        let wrong = |key: &str, cause: String| UsageError(format!("channels.nostr.{key}: {cause}"));
        let home = &services.home;
        if config.key.is_none() {
            home.create_private(&home.path().join("secrets/nostr.key"), &Keys::generate().secret_key().to_bech32()?)?;
        }
        let secret = config.key_source().read(home.path()).map_err(|error| wrong("key", format!("{error:#}")))?;
        let keys = Keys::parse(secret.expose_secret())
            .map_err(|_| wrong("key", "it is neither an nsec nor 64 hex digits".into()))?;
        let owner = |(at, owner): (usize, &String)| {
            PublicKey::parse(owner)
                .map_err(|_| wrong("owners", format!("entry {} is neither an npub nor 64 hex digits", at + 1)))
        };
        let relay = |url: &String| {
            RelayUrl::parse(url).map_err(|_| wrong("relays", format!("`{url}` is not a ws:// or wss:// address")))
        };
        ensure!(!config.relays.is_empty(), wrong("relays", "name at least one relay".into()));
        crate::tls::install();

        let cursors: StateLog<Cursor> = StateLog::new(&services.workspace, "nostr");
        let started = cursors.last(|_| true)?.map_or(services.clock.now(), |last| last.value.started);
        Ok(Self {
            owners: config.owners.iter().enumerate().map(owner).collect::<Result<_, _>>()?,
            relays: config.relays.iter().map(relay).collect::<Result<_, _>>()?,
            client: Client::new(keys.clone()),
            clock: services.clock.clone(),
            connected: Mutex::default(),
            last_rumor: AtomicU64::default(),
            keys,
            cursors,
            started,
        })
    }

    async fn relay(&self, url: &RelayUrl) -> Result<Relay> {
        self.client.pool().add_relay(url, RelayOptions::new().reconnect(false)).await?;
        let relay = self.client.relay(url).await?;
        relay.try_connect(TIMEOUT).await?;
        relay.wait_for_connection(TIMEOUT).await;
        Ok(relay)
    }

    /// Reads one relay until the connection ends: first what it has stored, in the order written.
    async fn read(&self, url: &RelayUrl, accept: Accept<'_>) -> Result<()> {
        let relay = self.relay(url).await?;
        let mut notifications = relay.notifications();
        let inbox = EventBuilder::new(Kind::InboxRelays, "").tags(self.relays.iter().cloned().map(Tag::relay));
        relay.send_msg(ClientMessage::event(inbox.sign_with_keys(&self.keys)?))?;

        let cursor =
            self.cursors.last(|cursor| cursor.relay == url.as_str())?.map_or(self.started, |cursor| cursor.time);
        let filter =
            Filter::new().kind(Kind::GiftWrap).pubkey(self.keys.public_key()).since(seconds(cursor - BACKDATING));
        let (subscription, asked) = (SubscriptionId::new("inbox"), self.clock.now());
        relay.subscribe_with_id(subscription, filter, SubscribeOptions::default()).await?;
        let (mut stored, mut is_live) = (Vec::new(), false);
        loop {
            match notifications.recv().await? {
                RelayNotification::Message { message: RelayMessage::Event { event, .. } } => {
                    stored.extend(envelope::open(&self.keys, &self.owners, &event).await);
                }
                RelayNotification::Message { message: RelayMessage::EndOfStoredEvents(_) } => is_live = true,
                RelayNotification::Message { message: RelayMessage::Closed { message, .. } }
                    if !message.contains("auth-required") =>
                {
                    bail!("it ended the subscription: {message}")
                }
                RelayNotification::RelayStatus { status: RelayStatus::Disconnected | RelayStatus::Terminated }
                | RelayNotification::Shutdown => bail!("the connection ended"),
                _ => continue,
            }
            if is_live {
                stored.sort_by_key(|(_, message)| message.written);
                let is_recent = |written: jiff::Timestamp| written.as_second() >= self.started.as_second();
                for (owner, message) in stored.drain(..).filter(|(_, message)| message.written.is_some_and(is_recent)) {
                    accept(&owner.to_hex(), message)?;
                }
                if self.connected().insert(url.clone()) {
                    self.cursors.append(asked, Cursor { relay: url.to_string(), started: self.started })?;
                    tracing::info!("nostr: listening on {url}");
                }
            }
        }
    }

    fn connected(&self) -> std::sync::MutexGuard<'_, BTreeSet<RelayUrl>> {
        self.connected.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
    }

    async fn publish(&self, url: &RelayUrl, event: &Event) -> Result<()> {
        match self.relay(url).await?.send_event(event).await {
            Err(error) if !error.to_string().contains("duplicate") => Err(error).with_context(|| url.to_string()),
            _ => Ok(()),
        }
    }
}

pub fn hex_of(key: &str) -> Option<String> {
    PublicKey::parse(key.trim()).ok().map(|key| key.to_hex())
}

pub fn npub_of(key: &str) -> Option<String> {
    PublicKey::parse(key.trim()).ok()?.to_bech32().ok()
}

fn seconds(time: jiff::Timestamp) -> Timestamp {
    Timestamp::from_secs(time.as_second().try_into().unwrap_or_default())
}

#[async_trait::async_trait]
impl Channel for Nostr {
    fn name(&self) -> &'static str {
        "nostr"
    }

    async fn listen(&self, accept: Accept<'_>) -> Result<()> {
        tracing::info!("nostr: crab is {}", self.keys.public_key().to_bech32()?);
        if self.cursors.last(|_| true)?.is_none() {
            self.cursors.append(self.started, Cursor { relay: String::new(), started: self.started })?;
        }
        let each = self.relays.iter().map(|url| async move {
            let mut wait = Duration::from_secs(1);
            loop {
                if let Err(error) = self.read(url, accept).await {
                    tracing::warn!("nostr: {url}: {error:#}");
                }
                wait = if self.connected().remove(url) {
                    Duration::from_secs(1)
                } else {
                    (wait * 2).min(Duration::from_mins(1))
                };
                tokio::time::sleep(wait).await;
            }
        });
        join_all(each).await;
        Ok(())
    }

    async fn prepare(&self, chat: &str, reply: &Outgoing) -> Result<serde_json::Value> {
        let mut wraps = Vec::new();
        for part in text::pieces(&reply.text, PART_TOKENS) {
            // Equal text in one second would share an id, and a phone would show it once.
            let time = seconds(self.clock.now()).as_secs().max(self.last_rumor.load(Ordering::Relaxed) + 1);
            self.last_rumor.store(time, Ordering::Relaxed);
            wraps.push(envelope::wrap(&self.keys, PublicKey::from_hex(chat)?, part, Timestamp::from_secs(time)).await?);
        }
        Ok(serde_json::to_value(wraps)?)
    }

    async fn send(&self, _chat: &str, payload: &serde_json::Value) -> Result<()> {
        for wrap in Vec::<Event>::deserialize(payload)? {
            select_ok(self.relays.iter().map(|url| Box::pin(self.publish(url, &wrap)))).await?;
        }
        Ok(())
    }

    fn owner_chats(&self) -> Vec<String> {
        self.owners.iter().map(PublicKey::to_hex).collect()
    }

    fn health(&self) -> String {
        let address = self.keys.public_key().to_bech32().unwrap_or_default();
        format!("{} of {} connected, as {address}", self.connected().len(), text::count(self.relays.len(), "relay"))
    }
}
