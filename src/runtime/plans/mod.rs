//! Carrying plans out. The timetable has `tending` take each plan's quick steps, and the dispatcher starts its
//! `chores`. A try at a step is an errand like any other.

mod chores;
mod concluding;
mod desk;
mod drafting;
mod messages;
mod replies;
mod review;
mod steering;
mod task;
mod tending;

pub use chores::perform;
pub use desk::Plans;
pub use drafting::{draft, propose};
pub use replies::take_reply;
pub use review::review;
pub use steering::{Order, steer};
pub use tending::tend;
