//! A session's log: the record of a conversation, and the queue of what is still owed in it.

mod calls;
mod copies;
mod event;
mod folded;
mod history;
mod log;
mod message;
mod parcel;
mod question;
mod quote;
mod shared;

pub use calls::{Act, Returned};
pub use copies::gather_copies;
pub use event::*;
pub use folded::Outgoing;
pub use history::History;
pub use log::{Log, OPEN_FOLDER};
pub use message::*;
pub use parcel::{Errand, ForPlan, Goal, HOOK, Leeway, PLAN, Parcel, Recipient, SUBAGENT};
pub use question::{
    Consent, Response, Ruling, is_question, is_yes, last_announced, question_notice, questions_before, ruling,
    waiting_since,
};
pub use quote::Quote;
pub use shared::Session;

/// How the id starts of the announcement that greets a new owner.
pub const GREETING_ID_START: &str = "paired-";

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
