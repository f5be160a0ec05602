//! The writer: takes messages in, runs turns, delivers replies, closes sessions and has them learned.
//!
//! `crab gateway` keeps one [`Core`] for as long as it runs. Any other command makes one for a
//! single request, through [`Client`], if no gateway is there to ask.
//!
//! A message comes from `serve` or `terminal`, and `inbox` logs it. `dispatcher` then starts what the
//! log owes: `commands` or `turns`, delivery in `channels`, and `learning` once the session has ended.
//! `timetable` starts what the clock makes due.

mod channels;
mod client;
mod commands;
mod core;
mod dispatcher;
mod errands;
mod feed;
mod forgetting;
mod heartbeat;
mod inbox;
mod learning;
mod lock;
mod memory;
mod nudges;
mod pairing;
mod pause;
mod questions;
mod reminders;
mod request;
mod seen;
mod serve;
mod socket;
mod status;
mod takeover;
mod terminal;
mod timetable;
mod turns;
mod undoing;
mod unprompted;

pub use self::core::Core;
pub use client::Client;
pub use commands::{COMMANDS, message};
pub use inbox::MAX_MESSAGE_BYTES;
pub use learning::Learning;
pub use memory::MemoryRequest;
pub use pairing::{is_greeting_delivered, listen_for_pairing};
pub use request::{Interrupted, Listener, Request, Unheard, Update};
pub use serve::serve;
pub use status::Status;
