//! A reply's Markdown, for every channel and the terminal. Markup never changes what a reply says.
//!
//! A model's text is not strict Markdown: `2*3*4` is a product, and `\.` part of a pattern. So the text is never
//! written anew from a parse. Only the marks that are surely markup are taken from it, and the rest stays as it is.

mod blocks;
mod doubts;
mod edits;
mod html;
mod layout;
mod tree;

pub use blocks::blocks;
pub use doubts::fence;
pub use html::html;
pub use layout::{Look, Styled, lay_out};
pub use tree::Style;

/// As plain text that reads well on a phone, where columns do not line up.
pub fn plain(markdown: &str) -> String {
    lay_out(markdown, Look { keeps_marks: true, grid_width: 0 }).text.trim_matches('\n').trim_end().into()
}
