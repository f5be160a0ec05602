//! Work of many steps. A plan's `note` says what is to be done, its `course` what has happened, and its `standing` what
//! follows from the two. Nothing here calls a model or sends; `runtime/plans` does that.

pub mod course;
mod note;
mod standing;
mod steps;
pub mod view;
pub mod worktree;

pub use note::{FOLDER, Plan, Status, Unreadable, find, paths, read_all};
pub use standing::{Chore, Prompt, Stage, Standing};
pub use steps::{Does, Step};
