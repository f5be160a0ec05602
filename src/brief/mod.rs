//! The owner's day, put together by code. A model may add an opening and translate the headings, and can leave nothing out.

mod company;
mod gather;
mod text;
mod wording;

pub use gather::gather;
pub use text::Brief;
use text::Line;
pub use wording::worded;
