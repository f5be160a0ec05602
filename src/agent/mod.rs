//! One turn: recall, model, tools, reply. It knows no channel, and keeps nothing but the log.

mod attachments;
mod calls;
mod choose;
mod compact;
mod context;
mod exchange;
mod history;
mod images;
mod prefix;
mod reply;
mod report;
mod second_look;
mod silence;
mod standing;
mod stream;
mod turn;
mod unknown;

pub use context::{Preview, preview};
pub use exchange::Exchange;
pub use report::{giving_up, word_from_errand};
pub use turn::{Turn, TurnEnd};
pub use unknown::{LOST, unknown_act};
