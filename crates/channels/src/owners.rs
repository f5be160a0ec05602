//! Who may talk to crab on a channel. `config.yaml` is the record, and a change to it counts at once.

use std::collections::{HashMap, HashSet};
use std::os::unix::fs::MetadataExt;
use std::sync::{Mutex, MutexGuard};

use anyhow::Result;

use super::code::{self, Offer, State};
use super::nostr;
use crab_store::Store;
use crab_store::clock::Clock;
use crab_store::config::{Home, edit};
use crab_store::mutex::lock;

const GUESSES_PER_SENDER: usize = 5;
/// A new Nostr key costs nothing, so the number of senders is limited too.
const GUESSING_SENDERS: usize = 2000;

pub struct Owners {
    home: Home,
    clock: Clock,
    channel: String,
    /// The owners, and the version of the file that they were read from.
    known: Mutex<(Vec<String>, Option<Version>)>,
    /// An offer's id, and the wrong codes that each sender gave for it.
    guesses: Mutex<(String, HashMap<String, HashSet<String>>)>,
}

type Version = (u64, u64, i64, i64);

fn version(home: &Home) -> Option<Version> {
    home.config_path().metadata().ok().map(|file| (file.ino(), file.len(), file.mtime(), file.mtime_nsec()))
}

/// The one spelling of an id, which is also the name of that owner's chat.
fn canonical(id: &str) -> String {
    nostr::hex_of(id).unwrap_or_else(|| id.trim().to_lowercase())
}

/// An id as its owner would recognise it.
pub fn display(id: &str) -> String {
    nostr::npub_of(id).unwrap_or_else(|| id.into())
}

impl Owners {
    pub fn new(store: &Store, channel_name: &str, configured: Vec<String>) -> Self {
        Self {
            known: Mutex::new((configured.iter().map(|id| canonical(id)).collect(), version(&store.home))),
            home: store.home.clone(),
            clock: store.clock.clone(),
            channel: channel_name.into(),
            guesses: Mutex::default(),
        }
    }

    /// The owners that the file names now.
    pub fn read(store: &Store, channel_name: &str) -> Self {
        Self { known: Mutex::default(), ..Self::new(store, channel_name, Vec::new()) }
    }

    pub fn contains(&self, id: &str) -> bool {
        self.current().0.contains(&canonical(id))
    }

    pub fn all(&self) -> Vec<String> {
        self.current().0.clone()
    }

    fn keys(&self) -> [&str; 3] {
        ["channels", &self.channel, "owners"]
    }

    fn current(&self) -> MutexGuard<'_, (Vec<String>, Option<Version>)> {
        let mut known = lock(&self.known);
        let now = version(&self.home);
        if known.1 != now {
            known.1 = now;
            // A file that is half saved or mistyped locks nobody out.
            let yaml = crab_store::text::read(&self.home.config_path()).ok().filter(|yaml| !yaml.is_empty());
            if let Some(ids) = yaml.and_then(|yaml| edit::list(&yaml, &self.keys()).ok()) {
                known.0 = ids.iter().map(|id| canonical(id)).collect();
            }
        }
        known
    }

    /// Returns whether `id` was an owner.
    pub fn revoke(&self, id: &str) -> Result<bool> {
        let was_owner = self.contains(id);
        if was_owner {
            edit::change_list(&self.home.config_path(), &self.keys(), |it| canonical(it) == canonical(id), &[])?;
        }
        Ok(was_owner)
    }

    fn open_offer(&self) -> Option<Offer> {
        Offer::read(&self.home).filter(|offer| offer.channel == self.channel && offer.is_open(self.clock.now()))
    }

    pub fn is_pairing(&self) -> bool {
        self.open_offer().is_some()
    }

    /// True if `text` is the code on offer, whose sender is now an owner. The gateway then greets them.
    pub fn try_pair(&self, sender: &str, text: &str) -> Result<bool> {
        let Some(digits) = code::digits(text) else { return Ok(false) };
        let mut guesses = lock(&self.guesses);
        let Some(offer) = self.open_offer() else { return Ok(false) };
        if guesses.0 != offer.id {
            *guesses = (offer.id.clone(), HashMap::new());
        }
        let sender = canonical(sender);
        let wrong = guesses.1.entry(sender.clone()).or_default();
        if wrong.len() >= GUESSES_PER_SENDER {
            return Ok(false);
        }
        if !offer.matches(&digits) {
            wrong.insert(digits);
            if guesses.1.len() >= GUESSING_SENDERS {
                offer.advance(&self.home, State::Void("too many senders were guessing at the code".into()))?;
            }
            return Ok(false);
        }
        let added = match self.contains(&sender) {
            true => Ok(()),
            false => edit::change_list(&self.home.config_path(), &self.keys(), |_| false, &[display(&sender)]),
        };
        let state = match &added {
            Ok(()) => State::Used(sender),
            Err(error) => State::Void(format!("{} sent the code, but crab {error:#}", display(&sender))),
        };
        offer.advance(&self.home, state)?;
        Ok(added.is_ok())
    }
}
