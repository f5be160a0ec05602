//! The page: a file for each thing that it shows, with what its forms do.
//!
//! All HTML is written here, by maud, which escapes every value. The scripts in `assets` only put it in place.

pub mod assets;
pub mod changes;
pub mod chat;
pub mod editor;
pub mod files;
pub mod forgetting;
pub mod given;
mod hits;
mod icons;
pub mod journal;
pub mod layout;
mod links;
pub mod memory;
pub mod note;
pub mod pairing;
mod parts;
pub mod plans;
pub mod reminders;
pub mod reply;
pub mod sessions;
pub mod sign_in;
mod spending;
pub mod status;
pub mod tasks;
mod thread;
pub mod today;
