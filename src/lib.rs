//! The inside of the `crab` binary, exposed for its tests and benchmarks.
//!
//! The supported interface is the command line, the configuration, the workspace and the HTTP API. Nothing in
//! this library is promised to stay. `docs/architecture.md` is the map.

pub mod agent;
pub mod api;
mod brief;
pub mod cli;
mod commands;
pub mod diary;
pub mod forget;
pub mod import;
pub mod learn;
pub mod meaning;
pub mod notebook;
pub mod plan;
pub mod runtime;
pub mod sandbox;
pub mod schedule;
pub mod setup;
pub mod tool;
pub mod web;
