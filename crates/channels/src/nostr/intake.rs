//! Sorting the events that relays send into owners' letters, relay lists and pairing codes.

use std::collections::HashSet;
use std::sync::Mutex;

use anyhow::Result;
use crab_store::mutex::lock;
use nostr::prelude::{Event, EventId, PublicKey};
use tokio::sync::{Notify, mpsc};

use super::envelope::{self, Letter, SKEW};
use super::relays::{self, LIST_KINDS};
use super::shape::Shape;
use super::{Account, Entry};
use crate::code;

const REMEMBERED_EVENTS: usize = 20_000;

pub enum Found {
    Letter(Letter),
    /// Recorded only after the letters before it.
    Cursor(Entry),
    Fault(anyhow::Error),
}

/// Where the readers put what they find. Nothing of a stranger's is kept.
pub struct Intake {
    found: mpsc::UnboundedSender<Found>,
    /// Saves opening another relay's copy. The gateway is what makes a repeat harmless.
    opened: Mutex<HashSet<EventId>>,
    /// The owners or their lists have changed.
    pub replan: Notify,
}

impl Intake {
    pub fn new(found: mpsc::UnboundedSender<Found>) -> Self {
        Self { found, opened: Mutex::default(), replan: Notify::new() }
    }

    pub fn queue(&self, found: Found) {
        let _ = self.found.send(found);
    }

    pub fn take(&self, account: &Account, owners: &[PublicKey], event: &Event) -> Result<()> {
        if LIST_KINDS.contains(&event.kind) {
            return self.take_list(account, owners, event);
        }
        if lock(&self.opened).contains(&event.id) {
            return Ok(());
        }
        let (is_pairing, now) = (account.owners.is_pairing(), account.store.clock.now());
        let Some(letter) = envelope::open(&account.keys, owners, is_pairing, event, now) else {
            return Ok(());
        };
        if let Shape::Message { text, .. } = &letter.shape
            && code::is_code(text)
        {
            if let Err(fault) = self.try_pair(account, &letter, text) {
                self.queue(Found::Fault(fault));
            }
        } else if owners.contains(&letter.author) {
            let mut opened = lock(&self.opened);
            if opened.len() >= REMEMBERED_EVENTS {
                opened.clear();
            }
            opened.insert(event.id);
            self.queue(Found::Letter(letter));
        }
        Ok(())
    }

    fn take_list(&self, account: &Account, owners: &[PublicKey], event: &Event) -> Result<()> {
        if !owners.contains(&event.pubkey) {
            return Ok(());
        }
        let (mut ledger, kind, list) = (account.ledger(), event.kind.as_u16(), relays::listed(event));
        let is_newer = ledger.peer(event.pubkey).lists.get(&kind).is_none_or(|known| known.created < list.created);
        if is_newer && event.verify().is_ok() {
            ledger.record(Entry::Listed { owner: event.pubkey, kind, list })?;
            self.replan.notify_one();
        }
        Ok(())
    }

    fn try_pair(&self, account: &Account, letter: &Letter, code: &str) -> Result<()> {
        let Letter { author: owner, protocol, written, .. } = *letter;
        // Held throughout, so that the greeting is not prepared before its protocol is known.
        let mut ledger = account.ledger();
        let was_stranger = !account.owners.contains(&owner.to_hex());
        // Codes of earlier days come up in every catch-up, and must not use up their sender's guesses.
        let is_recent = written >= account.store.clock.now() - code::LIFETIME - SKEW;
        if is_recent && account.owners.try_pair(&owner.to_hex(), code)? {
            self.replan.notify_one();
            ledger.record(Entry::Paired { owner, protocol, written, was_stranger })?;
            account.note_time(&mut ledger, letter);
        }
        Ok(())
    }
}
