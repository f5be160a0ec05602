//! Whether a call may run, how the owner is asked, and what keeps a model's text from carrying data out.

pub(super) mod address;
pub mod audit;
mod disarm;
pub(super) mod leads;
pub mod permissions;
mod question;
mod quoting;
mod verdict;

pub(super) use audit::{Stage, Trail};
pub use disarm::Disarmer;
pub(super) use leads::Leads;
pub use permissions::Scope;
pub use question::Question;
pub use quoting::quoted;
pub(super) use quoting::{and, quoted_all, using};
pub use verdict::{Address, Confinement, Effect, Owner, Permit, Place};
pub(super) use verdict::{Admission, admit};
