//! What every wire format translates from and to.

use crab_store::config::{Job, NamedModel, Offer};
use crab_store::session::ToolCall;
use crab_store::text::tokens;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{ModelError, Patience};

/// Each call is one attempt, and dropping its future stops it.
#[async_trait::async_trait]
pub trait Model: Send + Sync {
    fn profile(&self) -> Profile;

    async fn complete(&self, request: &Request, watch: Watch<'_>) -> Result<Reply, ModelError>;

    async fn transcribe(&self, _recording: &Recording, _watch: Watch<'_>) -> Result<Billed<String>, ModelError> {
        Err(ModelError::cannot(Job::Transcribe))
    }

    /// Downloads what it needs to embed or rerank. Those two never do so themselves, since a turn waits for them.
    async fn fetch(&self, _watch: Watch<'_>) -> Result<(), ModelError> {
        Ok(())
    }

    async fn embed(&self, _texts: &[&str], _is_background: bool) -> Result<Billed<Vec<Vec<f32>>>, ModelError> {
        Err(ModelError::cannot(Job::Embed))
    }

    async fn rerank(&self, _query: &str, _texts: &[&str]) -> Result<Billed<Vec<f32>>, ModelError> {
        Err(ModelError::cannot(Job::Rerank))
    }
}

/// An answer that comes whole, and that may have to be paid for even if it cannot be used.
pub struct Billed<T> {
    pub value: Result<T, ModelError>,
    pub usage: Usage,
    /// An estimate of the output's tokens, if the answer is text.
    pub written: Option<usize>,
}

/// Hears how a call is going.
pub type Watch<'a> = &'a (dyn Fn(Progress) + Send + Sync);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Progress {
    /// More of the answer.
    Text(String),
    /// The text so far is void: the call is being made again.
    Restart,
    /// What is being waited for, such as "loading the model".
    Status(String),
    /// Something that the owner should read, such as which model stands in for another.
    Notice(String),
    Download {
        name: String,
        done: u64,
        total: u64,
    },
}

/// What a prompt's author needs to know about the model that will read it.
#[derive(Clone, Debug, PartialEq)]
pub struct Profile {
    /// `provider/model`.
    pub id: String,
    /// Tokens of prompt and answer together.
    pub context: usize,
    /// Tokens kept free for the answer.
    pub max_tokens: usize,
    pub tools: Offer,
    /// How many messages, or pairs of notes, one question of learning may hold.
    pub batch: usize,
}

impl Profile {
    /// What the owner has not set follows from the model's size.
    pub fn new(id: String, context: usize, max_tokens: usize, settings: &NamedModel, is_small: bool) -> Self {
        let (tools, batch) = if settings.small.unwrap_or(is_small) { (Offer::Chosen, 1) } else { (Offer::Listed, 100) };
        let (tools, batch) = (settings.tools.unwrap_or(tools), settings.batch.map_or(batch, usize::from));
        Self { id, context, max_tokens, tools, batch }
    }

    /// Tokens that a prompt may take.
    pub fn room(&self) -> usize {
        self.context.saturating_sub(self.max_tokens)
    }

    /// The room of a prompt that any of these models may get.
    pub fn least_room(models: &[Self]) -> usize {
        models.iter().map(Self::room).min().unwrap_or_default()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Request {
    pub system: String,
    pub messages: Vec<Message>,
    pub tools: Vec<ToolSpec>,
    /// The answer must be JSON of this shape.
    pub schema: Option<Schema>,
    /// A limit on the answer, if lower than the model's own. Reasoning is not counted in it.
    pub max_tokens: Option<usize>,
    /// If set, the system prompt and this many messages are crab's own instructions and examples: the same in every
    /// home, and free of the owner's words.
    pub examples: Option<usize>,
    /// Nobody waits for the answer, so it gives way to requests for which somebody does.
    pub is_background: bool,
    /// Set by the router.
    #[serde(skip)]
    pub patience: Patience,
}

impl Request {
    /// The least that can be asked under the same prefix, to see whether a model answers at all.
    pub(super) fn greeting(&self) -> Self {
        let messages = vec![Message::user("Say OK.")];
        Self { messages, schema: None, examples: None, max_tokens: Some(32), ..self.clone() }
    }

    pub fn with_schema(self, json: Value) -> Self {
        Self { schema: Some(Schema { name: String::new(), json }), ..self }
    }

    /// An estimate of the prompt's size.
    pub fn tokens(&self) -> usize {
        let tools = self.tools.iter().map(|tool| tokens(&tool.description) + tokens(&tool.parameters.to_string()));
        tokens(&self.system)
            + tools.map(|size| size + 4).chain(self.messages.iter().map(Message::tokens)).sum::<usize>()
    }
}

fn written_tokens(text: &str, calls: &[ToolCall]) -> usize {
    tokens(text) + calls.iter().map(|call| tokens(&call.name) + tokens(&call.arguments.to_string())).sum::<usize>()
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Message {
    User {
        text: String,
        images: Vec<Image>,
    },
    /// `reasoning` is there only if this same model wrote it, under this same prefix.
    Assistant {
        text: String,
        calls: Vec<ToolCall>,
        reasoning: Option<Value>,
    },
    /// Each call is followed by exactly one of these, before any other message.
    Result {
        call: String,
        name: String,
        text: String,
        error: bool,
    },
}

impl Message {
    /// An estimate, with what a wire format adds around it.
    pub fn tokens(&self) -> usize {
        6 + match self {
            Self::User { text, images } => tokens(text) + images.len() * Image::TOKENS,
            Self::Result { text, .. } => tokens(text),
            Self::Assistant { text, calls, .. } => written_tokens(text, calls),
        }
    }

    pub fn user(text: impl Into<String>) -> Self {
        Self::User { text: text.into(), images: Vec::new() }
    }

    pub fn assistant(text: impl Into<String>) -> Self {
        Self::Assistant { text: text.into(), calls: Vec::new(), reasoning: None }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Image {
    pub media_type: String,
    pub base64: String,
}

impl Image {
    /// About what providers count for a phone's photo.
    pub const TOKENS: usize = 1200;

    pub(super) fn data_url(&self) -> String {
        format!("data:{};base64,{}", self.media_type, self.base64)
    }
}

pub struct Recording {
    /// Servers tell the format by it.
    pub extension: String,
    pub media_type: String,
    pub bytes: Vec<u8>,
    /// People who may be named in it. Only the built-in model is told of them.
    pub names: Vec<String>,
}

impl Recording {
    /// One second of 16-bit mono at 16 kHz.
    pub(super) fn silence() -> Self {
        let header = b"RIFF\x24\x7d\0\0WAVEfmt \x10\0\0\0\x01\0\x01\0\x80\x3e\0\0\0\x7d\0\0\x02\0\x10\0data\0\x7d\0\0";
        Self {
            extension: "wav".into(),
            media_type: "audio/wav".into(),
            bytes: [&header[..], &[0; 32_000]].concat(),
            names: Vec::new(),
        }
    }

    /// The size of a prompt that takes about as long to read, and costs about as much.
    pub(super) fn tokens(&self) -> usize {
        self.bytes.len() / 128
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    /// A JSON schema.
    pub parameters: Value,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Schema {
    pub name: String,
    pub json: Value,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Reply {
    pub text: String,
    pub calls: Vec<ToolCall>,
    /// Whatever this model needs to be given back with the message.
    pub reasoning: Option<Value>,
    /// It reached the output limit, so its end cannot be trusted.
    pub cut_off: bool,
    /// For a structured answer, the probability of its least likely token among those that the schema allowed.
    pub sureness: Option<f32>,
    pub usage: Usage,
    /// Why it is no answer after all. What had come by then must still be paid for.
    #[serde(skip)]
    pub failure: Option<ModelError>,
}

impl Reply {
    /// An estimate of the output's size.
    pub(super) fn tokens(&self) -> usize {
        written_tokens(&self.text, &self.calls) + self.reasoning.as_ref().map_or(0, |kept| tokens(&kept.to_string()))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    /// All prompt tokens, cached ones included.
    pub input: u64,
    pub cached: u64,
    /// Prompt tokens written to a cache at a surcharge.
    pub cache_writes: u64,
    pub output: u64,
    /// US dollars, if the provider said.
    pub cost: Option<f64>,
}
