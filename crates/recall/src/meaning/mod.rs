//! What recall knows of meaning. This crate calls no model: it says which texts need a vector or a verdict, and is
//! handed them.

mod passages;
mod ruler;
mod sense;
mod vectors;

pub use passages::{Backlog, Passage, backlog, key_of};
pub use ruler::yardstick;
pub use sense::Sense;
pub use vectors::Vectors;
