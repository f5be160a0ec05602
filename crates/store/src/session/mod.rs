//! A session's log: the record of a conversation, and the queue of what is still owed in it.

mod copies;
mod event;
mod folded;
mod log;
mod message;
mod owed;
mod parcel;
mod question;
mod quote;
mod request;
mod shared;
mod turns;

pub use event::*;
pub use log::{Log, OPEN_FOLDER, Speaker, Utterance};
pub use message::*;
pub use owed::Outgoing;
pub use parcel::{Errand, Leeway, Parcel, Recipient, SUBAGENT};
pub use question::{Consent, Response, Ruling, is_yes, question_notice};
pub use quote::Quote;
pub use request::Returned;
pub use shared::Session;
pub use turns::Act;

/// How the id starts of the announcement that greets a new owner.
pub const GREETING_ID_START: &str = "paired-";

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
