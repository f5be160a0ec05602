//! Events: reading them, listing their occurrences, and changing them.

mod details;
pub mod edit;
mod moment;
mod rule;
mod series;
mod zones;

pub use details::{Details, Guest};
pub use edit::NewEvent;
pub use moment::Times;
pub use series::{MOST_RUNS, Occurrence, Series, Unread, read};
