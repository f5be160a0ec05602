//! Keeping a copy of a calendar or an address book, from a server, an address or a file.

mod copy;
mod dav;
mod discover;
mod http;
mod mirror;
mod pull;
mod xml;

pub use copy::{Collection, Format, Replica};
pub use http::Refused;
pub use mirror::{Mirror, Trouble, drop_others};
