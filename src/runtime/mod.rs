//! The writer: takes messages in, runs turns, delivers replies, closes sessions and has them learned.
//!
//! `crab gateway` keeps one [`Runtime`] for as long as it runs. Without a gateway, a command starts the same one for
//! a single request.
//!
//! A channel brings a message and the `inbox` logs it. The `dispatcher` then starts what the log owes: a command or
//! one of the `turns`, delivery by the `outbox`, and the `learner` once the session has ended. The `timetable`
//! starts what the clock makes due. `parts` shows what each of them uses.

mod channels;
mod contacts;
mod dispatcher;
mod errands;
mod feed;
pub mod heap;
mod housekeeping;
mod inbox;
mod joining;
mod keeper;
mod lanes;
mod learner;
mod ledger;
mod listener;
mod listening;
mod lock;
mod logged;
mod outbox;
mod parts;
mod pause;
pub mod plans;
pub mod previews;
mod questions;
mod seen;
mod serving;
mod sessions;
pub mod slash;
mod status;
mod terminal;
mod timetable;
mod turns;
mod waking;
mod work;

use channels::Channels;
pub use dispatcher::{Duty, dispatch};
pub use errands::Errands;
use feed::Feed;
pub use feed::with_progress;
pub use housekeeping::{finish_changes, look_around};
use inbox::Inbox;
pub use inbox::{MAX_MESSAGE_BYTES, check_size};
pub use keeper::Keeper;
use lanes::Lanes;
use learner::Learner;
pub use ledger::HeldLedger;
pub use listener::{Listener, Unheard, Update};
pub use listening::{is_greeting_delivered, listen};
pub use lock::WriterLock;
pub use logged::reads_log;
use outbox::{Extras, Outbox};
pub use parts::Runtime;
use pause::Pause;
use questions::Questions;
pub use serving::{Serving, other_home};
pub use sessions::{LogCache, Sessions};
pub use status::Status;
pub use work::Work;
