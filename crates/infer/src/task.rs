//! What an engine is asked, and what it answers.

use std::path::PathBuf;

pub struct Task {
    pub messages: Vec<Message>,
    /// So many of the first messages will open other tasks too, and their attention cache is kept on disk.
    pub fixed: usize,
    /// Whether the fixed messages may hold private text.
    pub is_private: bool,
    pub shelves: Shelves,
    /// The answer must be JSON of this shape, and each token is the likeliest that fits.
    pub schema: Option<serde_json::Value>,
    /// Tokens of prompt and answer together.
    pub context: usize,
    pub max_tokens: usize,
    pub temperature: f32,
}

/// The folders for attention caches. Either may be deleted at any time.
pub struct Shelves {
    pub shared: PathBuf,
    pub private: PathBuf,
}

#[derive(Clone)]
pub struct Message {
    pub role: Role,
    pub text: String,
}

#[derive(Clone, Copy)]
pub enum Role {
    System,
    User,
    Assistant,
}

#[derive(Debug, Default)]
pub struct Answer {
    pub text: String,
    /// It reached its limit, or began to repeat itself.
    pub cut_off: bool,
    /// With a schema, the probability of the least likely token chosen, among those that were allowed in its place.
    pub sureness: Option<f32>,
    pub prompt_tokens: usize,
    /// Those of the prompt that did not have to be read.
    pub cached_tokens: usize,
    pub written_tokens: usize,
}

pub type Watch<'a> = &'a (dyn Fn(Progress) + Send + Sync);

#[derive(Debug)]
pub enum Progress {
    /// More of the answer.
    Text(String),
    /// What is being waited for.
    Status(String),
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the prompt has {size} {unit}, and the model has room for {room} tokens")]
    Overflow { size: usize, unit: &'static str, room: usize },
    #[error("the model computes nonsense: its weights are damaged")]
    Damaged,
    /// This task failed or was stopped, though another may work.
    #[error("{0:#}")]
    Other(anyhow::Error),
}
