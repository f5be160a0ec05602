//! The owner's own notes, as Obsidian keeps them. A file there is named by its absolute path, and crab's own by a
//! relative one.

mod daily;
mod filter;
mod journal;
mod links;
mod outline;
mod page;
mod place;
mod reach;
mod recurrence;
mod settings;
mod sort;
mod standing;
mod task;

pub use journal::{daily_link, journal_page};
pub use links::{Link, readable};
pub use outline::{Outline, Section};
pub use page::Page;
pub use place::{VaultPlace, around, is_vault};
pub use reach::{Vault, is_note, is_owners};
pub use settings::is_settings;
pub use standing::{Standing, standing};
pub use task::{MARK, Task};
