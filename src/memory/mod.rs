//! Notes as Markdown files.

mod draft;
pub mod journal;
mod note;
mod properties;
pub mod title;
pub mod tombstone;

pub use draft::Draft;
pub use note::{Kind, Note, Origin, Status};
pub use properties::{Property, set_property, split_front_matter};
