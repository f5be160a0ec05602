//! What is due when: reminders, due tasks, birthdays and the heartbeat. Nothing here calls a model or sends.

mod agenda;
mod day;
mod end;
mod leap;
mod ledger;
mod listing;
mod mark;
mod phrase;
mod properties;
mod reminder;
mod repeat;
mod request;
mod rule;
mod time_of_day;
mod travel;
mod when;
mod wish;
mod wording;
mod words;
mod zone;

pub use agenda::{Nudge, agenda, has_heartbeat_work, nudges};
pub use day::{deadline, first_day};
pub use ledger::{Entry, Ledger, Reminded};
pub use listing::{Listing, listing};
pub use mark::{Due, Mark};
pub use phrase::{Pieces, read_time};
pub use reminder::{FOLDER, Reminder, Unreadable, cancel, read_all};
pub use repeat::{Days, Repeat, Skip};
pub use request::split_request;
pub use rule::Rule;
pub use travel::{end_overtaken_move, follow_owner, move_to, whereabouts};
pub use when::When;
pub use wish::Wish;
pub use wording::{repetition, shown};
pub use words::read_span;
pub use zone::{zone_meant, zone_named};
