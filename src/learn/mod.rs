//! What follows a session: journal, distil, reflect, archive the scratchpad. It starts in `steps`.

mod distill;
mod estimate;
mod journal;
mod logged;
mod mend;
mod piece;
mod reading;
mod reconcile;
mod reflect;
mod report;
mod rewrite;
mod steps;
mod tidy;
mod transcript;

pub use estimate::Estimate;
pub use logged::next_try;
pub use mend::mend;
use piece::Piece;
pub use report::Report;
pub use rewrite::rewrite_journal;
pub use steps::learn;
pub use tidy::tidy;
