//! One turn: recall, model, tools, reply. It knows no channel, and keeps nothing but the log.

mod attachments;
mod calls;
mod compact;
mod context;
mod history;
mod prefix;
mod report;
mod turn;

pub use context::{Preview, preview};
pub use report::word_from_errand;
pub use turn::{Turn, TurnEnd};
