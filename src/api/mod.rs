//! What a program can ask of crab. Each request is a type that names the type of its answer.
//!
//! A gateway serves them over HTTP on its Unix socket. [`Client`] asks it, or else starts the runtime itself.

mod amend;
mod chat;
mod client;
mod control;
mod day;
mod gateway;
mod learning;
mod memory;
mod pairing;
mod plans;
mod remote;
mod request;
mod routes;
mod server;
mod socket;
mod talk;
mod wire;

pub use amend::{Amend, Amended, NoteEdit};
pub use chat::{Attach, Poll, Say};
pub use client::Client;
pub use control::{AskAsGuest, Check, GetStatus, Pair, Ping, Revoke, SetPaused};
pub use day::{GetAgenda, GetBrief};
pub use gateway::serve;
pub use learning::{CatchUp, Learn, Learning, Leave, Mend, Reopen};
pub use memory::{Forget, Import, Keep, Reindex, Review, RewriteJournal, Save, Search, Undo};
pub use pairing::{Pairing, pair};
pub use plans::{DraftPlan, SteerPlan};
pub use request::{Interrupted, Request};
pub use talk::{Attend, StartErrand, Talk};
