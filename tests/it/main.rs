//! One binary for all integration tests, so that they are linked once.

#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod accidents;
mod approvals;
mod background;
mod builtin;
mod choosing;
mod configuration;
mod crashes;
mod documents;
mod email;
mod encodings;
mod faults;
mod forgetting;
mod frozen;
mod fuzz;
mod gateway;
mod import;
mod import_exports;
mod import_homes;
mod injection;
mod kept_files;
mod learning;
mod long_sessions;
mod markup;
mod masking;
mod mcp;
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
mod reminder_phrases;
mod reminder_times;
mod reminder_zones;
mod reminders;
mod sandbox;
mod setup;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod simulation;
#[allow(dead_code, reason = "the benchmarks use some of it")]
mod support;
mod telegram;
mod telegram_bursts;
mod telegram_files;
mod telegram_kinds;
mod tools;
mod turn;
mod understanding;
mod web;
