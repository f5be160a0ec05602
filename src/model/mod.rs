//! Language models: what is asked of one, what it answers, and which one gets a job.

mod types;

pub use types::*;
