//! The owner's calendars and contacts. Nothing here calls a model.
//!
//! `sync` keeps a copy of each source in the cache. `lines` reads the text that both formats share, `ical` makes events
//! of it and `card` people. [`Calendars`] and [`Contacts`] answer from the copies.

mod calendars;
mod card;
mod contacts;
mod ical;
mod lines;
mod shelf;
mod sync;

pub use calendars::{Agenda, Calendars, Entry, Fault, Rewrite};
pub use card::Card;
pub use contacts::Contacts;
pub use ical::{Details, Guest, NewEvent, Occurrence, Times};
pub use sync::{Refused, Trouble};
