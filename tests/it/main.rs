//! One binary for all integration tests, so that they are linked once.

mod configuration;
mod crashes;
mod gateway;
mod learning;
mod long_sessions;
mod notes;
mod providers;
mod support;
mod turn;
