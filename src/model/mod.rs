//! Language models: what is asked of one, what it answers, and which one gets a job.

pub mod builtin;
mod types;

pub use types::*;
