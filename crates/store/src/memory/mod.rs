//! Notes as Markdown files.

mod draft;
pub mod erasure;
pub mod journal;
mod kind;
mod note;
mod properties;
pub mod title;
pub mod tombstone;

pub use draft::Draft;
pub use kind::{Kind, Origin, Status};
pub use note::Note;
pub use properties::{Property, set_property, split_front_matter};
