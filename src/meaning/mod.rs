//! Recall by meaning: the jobs `embed` and `rerank`, brought to the index.
//!
//! `indexing` gives passages their vectors, and `finding` asks the models about one question. Whatever goes wrong
//! with a model, keywords still serve.

mod finding;
mod indexing;
mod models;

pub use finding::{Haste, Meaning};
pub use indexing::{catch_up, keep_up};
pub use models::{Coverage, Models};
