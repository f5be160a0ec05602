//! Language models: what is asked of one, what it answers, and which one gets a job.
//!
//! Every call goes from `router` (which model) through `assignment` (how often, within what budget) to a `Model`:
//! the built-in one, a `command`, or one behind `wire`. On the way a chat passes `adapter`, which makes up for what the
//! model lacks.

mod adapter;
mod asking;
mod assignment;
pub mod builtin;
mod call_literals;
mod command;
mod error;
mod lessons;
mod menu;
mod meter;
mod names;
mod native_markup;
mod patience;
mod prices;
mod route;
mod router;
mod schema;
pub mod sieve;
mod spending;
mod text_calls;
mod trial;
mod types;
mod wire;
mod wordings;

pub use asking::{Asking, Sure};
pub use error::{ModelError, Trouble};
pub use menu::Menu;
pub use patience::Patience;
pub use router::{Answer, Build, Failure, Router};
pub use schema::{object, one_of, or_null, schema_for, words_of};
pub use spending::{Spending, Tally, charged_to, dollars};
pub use trial::{Shortfall, trial};
pub use types::*;
