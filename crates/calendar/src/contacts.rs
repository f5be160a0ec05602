//! The owner's address book. It is only read.

use std::sync::Arc;
use std::time::Duration;

use crab_store::Store;

use crate::Card;
use crate::sync::{Format, Mirror, Replica, Trouble, drop_others};

pub struct Contacts(Option<Arc<Mirror<Arc<[Card]>>>>);

fn cards(copy: &Replica) -> Arc<[Card]> {
    let items = copy.collections.iter().flat_map(|collection| collection.items.values());
    let mut cards: Vec<Card> = items.flat_map(|item| Card::all_in(&item.text)).collect();
    cards.sort_by(|a, b| (&a.name, &a.emails, &a.phones).cmp(&(&b.name, &b.emails, &b.phones)));
    cards.dedup();
    cards.into()
}

impl Contacts {
    pub fn open(store: &Arc<Store>) -> Self {
        let source = store.config.contacts.as_ref();
        let mirror =
            source.map(|it| Mirror::new(store, &Format::CONTACTS, ("contacts", it), |_, _, _, copy| cards(copy)));
        drop_others(store, &Format::CONTACTS, &Vec::from_iter(mirror.as_ref().map(|it| it.file())));
        Self(mirror)
    }

    /// Asks the source, unless that was done within `age`.
    pub async fn refresh(&self, age: Duration) {
        if let Some(mirror) = &self.0 {
            mirror.refresh(age).await;
        }
    }

    /// As of the last refresh.
    pub fn cards(&self) -> Arc<[Card]> {
        self.0.as_ref().and_then(|mirror| mirror.held()).map(|held| held.read.clone()).unwrap_or_default()
    }

    pub fn trouble(&self) -> Option<Trouble> {
        self.0.as_ref()?.trouble()
    }
}
