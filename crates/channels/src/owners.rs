//! Who may talk to crab on a channel. `config.yaml` is the record, and a change to it counts at once.

use std::collections::{HashMap, HashSet};
use std::sync::{Mutex, MutexGuard};

use anyhow::Result;
use crab_store::Store;
use crab_store::clock::Clock;
use crab_store::config::{Home, edit};
use crab_store::mutex::lock;
use crab_store::workspace::files::Stamp;

use crate::Kind;
use crate::code::{self, Offer, State};

const GUESSES_PER_SENDER: usize = 5;
/// A new identity may cost nothing, so the number of senders is limited too.
const GUESSING_SENDERS: usize = 2000;

pub struct Owners {
    home: Home,
    clock: Clock,
    pub kind: &'static Kind,
    /// The owners, and the version of the file that they were read from.
    known: Mutex<(Vec<String>, Option<Stamp>)>,
    /// An offer's id, and the wrong codes that each sender gave for it.
    guesses: Mutex<(String, HashMap<String, HashSet<String>>)>,
}

fn version(home: &Home) -> Option<Stamp> {
    home.config_path().metadata().ok().map(Stamp::from)
}

impl Owners {
    pub fn new(store: &Store, kind: &'static Kind, configured: Vec<String>) -> Self {
        Self {
            known: Mutex::new((configured.iter().map(|id| (kind.canonical)(id)).collect(), version(&store.home))),
            home: store.home.clone(),
            clock: store.clock.clone(),
            kind,
            guesses: Mutex::default(),
        }
    }

    /// The owners that the file names now.
    pub fn read(store: &Store, kind: &'static Kind) -> Self {
        Self { known: Mutex::default(), ..Self::new(store, kind, Vec::new()) }
    }

    pub fn contains(&self, id: &str) -> bool {
        self.current().0.contains(&(self.kind.canonical)(id))
    }

    pub fn all(&self) -> Vec<String> {
        self.current().0.clone()
    }

    fn keys(&self) -> [&str; 3] {
        ["channels", self.kind.name, "owners"]
    }

    fn current(&self) -> MutexGuard<'_, (Vec<String>, Option<Stamp>)> {
        let mut known = lock(&self.known);
        let now = version(&self.home);
        if known.1 != now {
            known.1 = now;
            // A file that is half saved or mistyped locks nobody out.
            let yaml = crab_store::text::read(&self.home.config_path()).ok().filter(|yaml| !yaml.is_empty());
            if let Some(ids) = yaml.and_then(|yaml| edit::list(&yaml, &self.keys()).ok()) {
                known.0 = ids.iter().map(|id| (self.kind.canonical)(id)).collect();
            }
        }
        known
    }

    /// Returns whether `id` was an owner.
    pub fn revoke(&self, id: &str) -> Result<bool> {
        let was_owner = self.contains(id);
        if was_owner {
            let canonical = self.kind.canonical;
            edit::change_list(&self.home.config_path(), &self.keys(), |it| canonical(it) == canonical(id), &[])?;
        }
        Ok(was_owner)
    }

    fn open_offer(&self) -> Option<Offer> {
        Offer::read(&self.home).filter(|offer| offer.channel == self.kind.name && offer.is_open(self.clock.now()))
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
        let sender = (self.kind.canonical)(sender);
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
            false => {
                edit::change_list(&self.home.config_path(), &self.keys(), |_| false, &[(self.kind.display)(&sender)])
            }
        };
        let state = match &added {
            Ok(()) => State::Used(sender),
            Err(error) => State::Void(format!("{} sent the code, but crab {error:#}", (self.kind.display)(&sender))),
        };
        offer.advance(&self.home, state)?;
        Ok(added.is_ok())
    }
}
