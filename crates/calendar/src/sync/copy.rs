//! What the cache holds of a source.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// What differs between CalDAV and CardDAV.
pub struct Format {
    /// Of its folder in the cache, and of its key in the configuration.
    pub name: &'static str,
    pub protocol: &'static str,
    pub namespace: &'static str,
    /// The protocol's word for a collection, from which its other names are made.
    pub collection: &'static str,
    pub data: &'static str,
    pub extension: &'static str,
    pub component: &'static str,
}

impl Format {
    pub const CALENDARS: Self = Self {
        name: "calendars",
        protocol: "CalDAV",
        namespace: "urn:ietf:params:xml:ns:caldav",
        collection: "calendar",
        data: "calendar-data",
        extension: ".ics",
        component: "VCALENDAR",
    };
    pub const CONTACTS: Self = Self {
        name: "contacts",
        protocol: "CardDAV",
        namespace: "urn:ietf:params:xml:ns:carddav",
        collection: "addressbook",
        data: "address-data",
        extension: ".vcf",
        component: "VCARD",
    };
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Replica {
    /// Where a server lists its collections. Nothing for a file, or for an address that gives one.
    pub homes: Vec<String>,
    pub principal: Option<String>,
    /// The owner's mail addresses, as the server knows them.
    pub addresses: Vec<String>,
    pub collections: Vec<Collection>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Collection {
    pub url: String,
    pub name: String,
    pub is_writable: bool,
    /// Someone else shares it with the owner.
    pub is_shared: bool,
    /// Changes whenever an item does.
    pub tag: Option<String>,
    /// What the server needs to list only the changes since.
    pub token: Option<String>,
    /// The items that the server lists and does not give, or the collection itself if it gives no list.
    pub unread: Vec<String>,
    /// By their paths on the server.
    pub items: Arc<BTreeMap<String, Item>>,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Item {
    pub etag: Option<String>,
    pub text: Arc<str>,
}
