//! Language models: what is asked of one, what it answers, and which one gets a job.
//!
//! A call goes from `router` (which model) through `retry` (how often, within what budget) and
//! `adapter` (what this model lacks) to a `Model`: the built-in one, or a format in `wire`.

mod adapter;
mod asking;
pub mod builtin;
mod meter;
mod patience;
mod prices;
mod retry;
mod route;
mod router;
mod schema;
pub mod sieve;
mod spending;
mod text_calls;
mod types;
mod wire;

pub use asking::{Asking, Sure};
pub use patience::Patience;
pub use router::{Answer, Build, Failure, Router};
pub use schema::{object, one_of, or_null, schema_for, words_of};
pub use spending::{Spending, Tally, dollars};
pub use types::*;
pub use wire::{Recording, is_nearby};
