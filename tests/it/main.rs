//! One binary for all integration tests, so that they are linked once.

mod builtin;
mod configuration;
mod crashes;
mod email;
mod forgetting;
mod gateway;
mod import;
mod import_exports;
mod import_homes;
mod learning;
mod long_sessions;
mod memory;
mod nostr;
mod nostr_delivery;
mod nostr_relays;
mod notes;
mod pairing;
mod providers;
mod real;
mod recall;
mod recall_dates;
mod recall_index;
mod support;
mod telegram;
mod telegram_files;
mod turn;
