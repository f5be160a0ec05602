//! Runs small models on a CPU.
//!
//! An [`Engine`] loads a GGUF file (`gguf`, made by `convert` if need be) and answers a [`Task`]: it lays the
//! messages out as tokens (`template`, `vocabulary`), reuses what it has read before (`prefixes`, `shelf`), and
//! chooses token after token (`generate`, `guess`) from the scores of the `network`.
//!
//! An [`Encoder`] loads safetensors, and turns texts into vectors or scores. [`Whisper`] does too, and turns a
//! [`Sound`] into words.

mod convert;
mod encoder;
mod engine;
mod generate;
mod gguf;
mod guess;
mod merges;
mod network;
mod once;
mod prefixes;
mod shelf;
mod speech;
mod task;
mod template;
mod vocabulary;

pub use self::convert::Safetensors;
pub use self::encoder::{Encoder, EncoderFiles};
pub use self::engine::Engine;
pub use self::generate::BATCH;
pub use self::gguf::Gguf;
pub use self::network::{Cache, Kernel, Network};
pub use self::speech::{Sound, Whisper, WhisperFiles};
pub use self::task::{Answer, Error, Message, Progress, Role, Shelves, Task, Watch};
pub use self::template::{Prompt, Template};
pub use self::vocabulary::Vocabulary;
