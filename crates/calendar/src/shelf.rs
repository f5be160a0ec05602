//! A source's calendars with their events read, and whose words each event's are.

use std::sync::Arc;

use crab_store::config::{Location, Source};
use crab_store::{Store, text};

use crate::ical::{self, Details, Series, Unread};
use crate::sync::{Collection, Replica};

pub struct Calendar {
    /// Its source's, with its own after a slash if the source has several.
    pub name: String,
    pub source: String,
    pub url: String,
    pub is_writable: bool,
    /// Someone else shares it with the owner.
    pub is_shared: bool,
    /// Its events are the owner's words, invitations aside.
    pub is_own: bool,
    /// The owner's mail addresses.
    pub owners: Vec<String>,
}

pub struct Shelf {
    pub calendar: Arc<Calendar>,
    /// Each with the path of its item.
    pub series: Vec<(Arc<str>, Series)>,
    pub faults: Vec<Unread>,
}

impl Calendar {
    pub fn is_invitation(&self, event: &Details) -> bool {
        event.organizer.as_ref().is_some_and(|organizer| !self.owners.contains(&organizer.id))
    }

    pub fn is_outside(&self, event: &Details) -> bool {
        !self.is_own || event.is_marked || self.is_invitation(event)
    }
}

/// Anyone may have published an address. Google gives a private one only to a calendar's owner.
fn is_own(store: &Store, source: &Source, copy: &Replica, collection: &Collection) -> bool {
    match source.location(store.home.path(), "") {
        _ if collection.is_shared => source.own == Some(true),
        _ if let Some(said) = source.own => said,
        Ok(Location::Server(url)) if copy.homes.is_empty() => {
            url.host_str() == Some("calendar.google.com") && url.path().contains("/private-")
        }
        _ => true,
    }
}

pub fn read(store: &Store, name: &str, source: &Source, copy: &Replica) -> Vec<Shelf> {
    let shelf = |collection: &Collection| {
        let is_own = is_own(store, source, copy, collection);
        let mailbox = store.config.mailbox.as_ref().map(|mailbox| mailbox.address.clone());
        let known = source.address.iter().chain(&copy.addresses).cloned().chain(source.login_name()).chain(mailbox);
        let mut owners: Vec<String> = known.map(|address| address.trim().to_lowercase()).collect();
        let (mut series, mut faults) = (Vec::new(), Vec::new());
        for (path, item) in collection.items.iter() {
            let (read, path) = (ical::read(&item.text), Arc::<str>::from(path.as_str()));
            // Google names a person's main calendar after their address.
            owners.extend(
                Some(read.name.to_lowercase()).filter(|it| is_own && copy.homes.is_empty() && it.contains('@')),
            );
            series.extend(read.series.into_iter().map(|it| (path.clone(), it)));
            faults.extend(read.faults);
        }
        faults.extend(collection.unread.iter().map(|_| Unread::because("the server does not give it")));
        // Receipts name a calendar unmarked, so someone else's name for it has no room for a sentence.
        let letters = collection.name.chars().filter(|it| it.is_alphanumeric() || *it == ' ').take(20);
        let own_name =
            text::one_line(&if collection.is_shared { letters.collect() } else { text::clip(&collection.name, 15) });
        let calendar = Calendar {
            name: if copy.collections.len() > 1 { format!("{name}/{own_name}") } else { name.into() },
            source: name.into(),
            url: collection.url.clone(),
            is_writable: collection.is_writable,
            is_shared: collection.is_shared,
            is_own,
            owners,
        };
        Shelf { calendar: Arc::new(calendar), series, faults }
    };
    copy.collections.iter().map(shelf).collect()
}
