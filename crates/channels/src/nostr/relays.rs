//! Which relays are used for what, and how crab and the owner tell each other.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use nostr::prelude::{
    Event, FinalizeEvent, InboxRelayList, IntoEventBuilder, Keys, Kind, Metadata, RelayList, RelayUrl, Tag, Timestamp,
};

use super::envelope::Protocol;
use super::ledger::{List, Peer};
use super::proof::{Verdict, Verdicts};

// `docs/nostr.md` says what the choice rests on.
const INBOX: [&str; 3] = ["wss://nos.lol", "wss://auth.nostr1.com", "wss://relay.primal.net"];
const GENERAL: [&str; 2] = ["wss://nos.lol", "wss://relay.primal.net"];
const DIRECTORIES: [&str; 3] = ["wss://purplepag.es", "wss://user.kindpag.es", "wss://indexer.coracle.social"];
/// Of each of the owner's lists.
const MAX_LISTED: usize = 8;

/// Of Blossom servers.
pub const SERVER_LIST: Kind = Kind::Custom(10063);
pub const LIST_KINDS: [Kind; 3] = [Kind::InboxRelays, Kind::RelayList, SERVER_LIST];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Messages,
    /// Only profiles and relay lists.
    Directory,
}

/// Where crab tells phones to write, in each protocol.
#[derive(Clone, PartialEq)]
pub struct Lists {
    inbox: Vec<RelayUrl>,
    general: Vec<RelayUrl>,
}

/// Where a message to an owner goes.
pub struct Reach {
    /// One of these must carry it.
    pub needed: Vec<RelayUrl>,
    /// These get a copy at once.
    pub copies: Vec<RelayUrl>,
    /// Where else their app may look, if the needed ones serve nothing.
    pub spare: Vec<RelayUrl>,
}

pub struct Relays {
    inbox: Vec<RelayUrl>,
    general: Vec<RelayUrl>,
    directories: Vec<RelayUrl>,
}

impl Relays {
    pub fn new(configured: Vec<RelayUrl>) -> Self {
        let known = |urls: &[&str]| urls.iter().filter_map(|url| RelayUrl::parse(url).ok()).collect();
        match configured.is_empty() {
            true => Self { inbox: known(&INBOX), general: known(&GENERAL), directories: known(&DIRECTORIES) },
            false => Self { inbox: configured.clone(), general: configured, directories: Vec::new() },
        }
    }

    pub fn own(&self) -> BTreeMap<RelayUrl, Role> {
        let directories = self.directories.iter().map(|url| (url.clone(), Role::Directory));
        directories.chain(self.inbox.iter().chain(&self.general).map(|url| (url.clone(), Role::Messages))).collect()
    }

    /// crab's own relays for a protocol, whether or not they carry it.
    pub fn offered(&self, protocol: Protocol) -> &[RelayUrl] {
        match protocol {
            Protocol::Nip17 => &self.inbox,
            Protocol::Nip04 => &self.general,
        }
    }

    /// Only relays that have given a message back are named.
    pub fn lists(&self, verdicts: &Verdicts) -> Lists {
        let [inbox, general] = Protocol::BOTH.map(|protocol| {
            let carries = |url: &&RelayUrl| verdicts.get(&((*url).clone(), protocol)) == Some(&Verdict::Carries);
            self.offered(protocol).iter().filter(carries).cloned().collect()
        });
        Lists { inbox, general }
    }

    pub fn to_reach(&self, peer: &Peer, protocol: Protocol) -> Reach {
        let listed = |kind: Kind| peer.lists.get(&kind.as_u16()).map(|list| list.read.clone()).unwrap_or_default();
        let (inbox, general, own) = (listed(Kind::InboxRelays), listed(Kind::RelayList), self.offered(protocol));
        let has_inbox = protocol == Protocol::Nip17 && !inbox.is_empty();
        let mut spare: BTreeSet<RelayUrl> = general.iter().chain(own).cloned().collect();
        let needed = if has_inbox {
            inbox
        } else if general.is_empty() {
            own.to_vec()
        } else {
            general
        };
        spare.retain(|url| !needed.contains(url));
        let spare = Vec::from_iter(spare);
        Reach { needed, copies: if has_inbox { Vec::new() } else { spare.clone() }, spare }
    }
}

impl Lists {
    /// Those of crab's profile and lists that a relay lacks, given what it `holds`.
    pub fn to_publish(&self, keys: &Keys, holds: &[Event], started: Timestamp, now: Timestamp) -> Result<Vec<Event>> {
        let held = |kind| holds.iter().filter(|event| event.kind == kind).max_by_key(|event| event.created_at);
        let mut events = Vec::new();
        if held(Kind::Metadata).is_none() {
            let profile = Metadata::new().name("crab").about("A personal assistant. It answers only its owner.");
            // Dated at the first start, so that a profile which the owner writes later wins everywhere.
            events.push(profile.custom_field("bot", true).into_event_builder().custom_created_at(started));
        }
        let inbox = InboxRelayList::new(self.inbox.clone()).into_event_builder();
        let general = RelayList::new(self.general.iter().map(|url| (url.clone(), None))).into_event_builder();
        // With no relay to name, the old list is as good as any.
        for list in [inbox, general].into_iter().filter(|list| !list.tags.is_empty()) {
            let held = held(list.kind);
            if held.is_none_or(|held| held.tags != list.tags) {
                // Of two in the same second, a relay keeps the lower id rather than the later.
                events.push(list.custom_created_at(held.map_or(now, |held| now.max(held.created_at + 1))));
            }
        }
        events.into_iter().map(|event| Ok(event.finalize(keys)?)).collect()
    }
}

/// The relays or servers in a list. An inbox's relays are for both reading and writing.
pub fn listed(event: &Event) -> List {
    let name = if event.kind == Kind::InboxRelays { "relay" } else { "r" };
    let without = |marker: &str| {
        let tags = event.tags.iter().map(Tag::as_slice);
        let tags = tags.filter(|tag| tag[0] == name && tag.get(2).is_none_or(|it| it != marker));
        tags.filter_map(|tag| RelayUrl::parse(tag.get(1)?.trim()).ok()).take(MAX_LISTED).collect()
    };
    let servers = event.tags.iter().filter(|tag| tag.kind() == "server").filter_map(|tag| tag.content());
    let servers = servers.take(MAX_LISTED).map(String::from).collect();
    List { created: event.created_at.as_secs(), read: without("write"), write: without("read"), servers }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn defaults_are_used_only_when_no_relay_is_set() {
        let defaults = Relays::new(Vec::new());
        assert!(defaults.own().keys().all(|url| url.as_str().starts_with("wss://")));

        let url = RelayUrl::parse("ws://127.0.0.1:1").unwrap();
        let set = Relays::new(vec![url.clone()]);
        assert_eq!(set.own(), [(url.clone(), Role::Messages)].into());
        for protocol in [Protocol::Nip04, Protocol::Nip17] {
            let reach = set.to_reach(&Peer::default(), protocol);
            assert_eq!((reach.needed, reach.spare), (vec![url.clone()], Vec::new()));
        }
    }

    #[test]
    fn a_phone_that_knows_the_last_releases_lists_still_reaches_two_defaults() {
        let inbox = ["wss://auth.nostr1.com", "wss://relay.0xchat.com", "wss://nos.lol"];
        let general = ["wss://relay.damus.io", "wss://relay.primal.net", "wss://nos.lol"];
        for (protocol, known) in [(Protocol::Nip17, inbox), (Protocol::Nip04, general)] {
            let defaults = Relays::new(Vec::new());
            assert_eq!(defaults.offered(protocol).iter().filter(|url| known.contains(&url.as_str())).count(), 2);
        }
    }
}
