//! One turn: recall, model, tools, reply. It knows no channel, and keeps nothing but the log.

mod attachments;
mod compact;
mod context;
mod history;
mod prefix;
mod turn;

pub use context::{Preview, preview};
pub use turn::{Turn, TurnEnd};
