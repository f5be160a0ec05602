//! The second face of the typed API: a page for the owner, and HTTP for other programs.
//!
//! Like a command, it reads the workspace itself and changes it by asking a [`crate::api::Client`]. So it works the
//! same inside a gateway, beside one, and with none. `routes` has every address, and `guard` what a request must pass.

mod fault;
mod guard;
mod hooks;
mod live;
mod openai;
mod pages;
mod passes;
mod port;
mod rates;
mod resent;
mod routes;
mod server;
mod site;
mod talk;

pub use passes::{PassKind, Passes};
pub use port::{Port, local_url};
pub use server::{keep_serving, serve};
pub use site::Site;
