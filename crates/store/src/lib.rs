//! What crab keeps, and the only ways in which it is written. Nothing here calls a model.

pub mod clock;
pub mod config;
pub mod content;
pub mod dates;
pub mod document;
pub mod group;
pub mod memory;
pub mod mutex;
pub mod net;
pub mod pause;
pub mod secret;
pub mod session;
mod store;
pub mod text;
pub mod vault;
pub mod workspace;

pub use store::Store;
