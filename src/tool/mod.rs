//! What a model can do. [`Tools`] takes each call through the `gate` to a tool: one of crab's `own`, or a `remote` one.

mod browser;
mod call;
mod catalog;
mod connection;
mod correspondence;
mod form;
mod gate;
mod guest;
mod inert;
pub mod knowledge;
mod notes;
mod own;
mod paths;
mod reach;
mod remote;
mod servers;
pub mod skills;
mod toolbox;
pub mod web;

use crab_store::session::{Act, Log};

use call::{Call, Found, Output, Tool, given};
use catalog::{About, Links};
pub use catalog::{Catalog, Keeps, KeptIn, Role, Settles};
use form::Form;
use gate::{Address, Confinement, Effect, Leads, Permit, Place, Scope, and, quoted_all};
pub use gate::{Disarmer, Owner, Question, audit, permissions, quoted};
pub use guest::Guest;
pub use inert::Pages;
pub use notes::is_task_done;
pub use own::CATALOG;
pub use own::undo::{CANNOT_UNDO, undo_beyond_memory};
pub use servers::Servers;
pub use toolbox::{Called, Caller, Tools};

/// The words whose preview was shown in a message's turn.
pub fn words_to_forget(log: &Log, message: &str) -> Option<String> {
    let acts = Act::all_in(log, message);
    let preview = acts.iter().rfind(|act| act.is_shown && CATALOG.role(act.call.tool()) == Some(Role::Forgets))?;
    Some(crate::forget::Choice::in_question(&preview.result?.text)?.text)
}
