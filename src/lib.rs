//! The inside of the `crab` binary, exposed for its tests and benchmarks.
//!
//! The supported interface is the command line, the configuration and the workspace. Nothing in
//! this library is promised to stay. `docs/architecture.md` is the map.

pub mod agent;
pub mod channel;
pub mod cli;
pub mod clock;
pub mod config;
pub mod dates;
pub mod document;
pub mod forget;
pub mod gateway;
pub mod import;
pub mod learn;
pub mod memory;
pub mod model;
mod mutex;
pub mod notebook;
pub mod recall;
pub mod sandbox;
pub mod schedule;
pub mod secret;
pub mod services;
pub mod session;
pub mod setup;
pub mod text;
pub mod tls;
pub mod tool;
pub mod workspace;
