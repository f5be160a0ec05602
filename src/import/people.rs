//! Who the owner is, in conversations whose messages name their speakers.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use crab_store::config::UsageError;
use crab_store::session::{Event, Log, Speaker};
use crab_store::text;
use serde::{Deserialize, Serialize};

pub type Names = BTreeSet<String>;

/// What an import has met so far.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct People {
    pub names: Names,
    /// Some messages name nobody, and so are the owner's.
    has_unnamed: bool,
    /// The sessions with a name in them.
    pub sessions: BTreeSet<String>,
    /// The names that an earlier import asked about, and those that were the answer.
    settled: Names,
    owners: Names,
}

/// The messages of these names, in these sessions, are the owner's.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Claim {
    pub sessions: BTreeSet<String>,
    pub owners: Names,
}

impl People {
    pub(super) fn add(&mut self, log: &Log) {
        let is_settled = log.claimed().is_some();
        for said in log.speech().filter(|said| said.speaker != Speaker::Assistant) {
            let Some(name) = said.name else {
                self.has_unnamed = true;
                continue;
            };
            self.names.insert(name.into());
            self.sessions.insert(log.id().into());
            self.settled.extend(is_settled.then(|| name.into()));
            self.owners.extend(said.is_owners().then(|| name.into()));
        }
    }

    pub fn merge(&mut self, more: Self) {
        self.names.extend(more.names);
        self.has_unnamed |= more.has_unnamed;
        self.sessions.extend(more.sessions);
        self.settled.extend(more.settled);
        self.owners.extend(more.owners);
    }

    /// The owner's names, unless that takes asking: an earlier answer holds, and a lone speaker is the owner.
    pub fn evident_owners(&self) -> Option<Names> {
        match self.names == self.settled {
            true => Some(self.owners.clone()),
            false => (self.names.len() == 1 && !self.has_unnamed).then(|| self.names.clone()),
        }
    }

    /// The speakers that the owner typed, whatever their case. An empty name stands for nobody.
    pub fn named(&self, typed: &[String]) -> Result<Names> {
        let mut named = Names::new();
        for typed in typed.iter().filter(|typed| !typed.trim().is_empty()) {
            let is_it = |name: &&String| text::normalize(name) == text::normalize(typed);
            let fault = format!("--owner: nobody there is called “{typed}”. The names are: {}", self.listed());
            ensure!(self.names.iter().any(|name| is_it(&name)), UsageError(fault));
            named.extend(self.names.iter().filter(is_it).cloned());
        }
        Ok(named)
    }

    pub fn listed(&self) -> String {
        let names = self.names.iter().map(String::as_str).collect::<Vec<_>>().join(", ");
        if names.is_empty() { "none".into() } else { text::clip(&names, 100) }
    }
}

impl Claim {
    /// The event that says so in a log. Nothing if the log says so already.
    pub fn event(&self, log: &Log) -> Option<Event> {
        let owners = log.messages().filter(|(_, it)| it.name.as_ref().is_some_and(|name| self.owners.contains(name)));
        let messages: Vec<String> = owners.map(|(_, message)| message.id.clone()).collect();
        (log.claimed() != Some(&messages.iter().cloned().collect())).then_some(Event::Claimed { messages })
    }
}
