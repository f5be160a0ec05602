//! What the owner, a model and a tool say, as a log holds it. What is serialized here is a stored format.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Errand, Leeway, is_default};
use crate::content::{Encoded, FileName, Structure, Words};

/// The tool through which those that are loaded on demand are called.
pub const CALL_TOOL: &str = "call_tool";

/// An id for a message that no channel gave one.
pub fn new_id() -> String {
    format!("m{}", crate::text::random_id(9))
}

/// A message to crab.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Incoming {
    /// The channel's own id where it has one, so that a repeat is known.
    #[schemars(with = "Structure")]
    pub id: String,
    /// The channel's later messages that came together with it, and whose words and files it holds too.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(with = "Structure")]
    pub joined: Vec<Joined>,
    /// The sender's own words.
    #[schemars(with = "Words")]
    pub text: String,
    /// Other people's words that came with it: a forward, a quotation.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(with = "Words")]
    pub outside: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(with = "Structure")]
    pub kind: MessageKind,
    /// The speaker, in an imported conversation between people.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(with = "Words")]
    pub name: Option<String>,
    /// When it was written, if the channel says.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(with = "Structure")]
    pub written: Option<Timestamp>,
    /// What its channel needs to answer in kind: the protocol, a mail's thread. It holds no text of the message.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(with = "Structure")]
    pub route: Option<Value>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub attachments: Vec<Attachment>,
    /// What came with it and could not be kept or read, each as a sentence for the owner.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(with = "Words")]
    pub left_out: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(with = "Structure")]
    pub errand: Option<Errand>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub leeway: Leeway,
    /// What code has to tell the model about its task.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(with = "Words")]
    pub briefing: Option<String>,
    /// Its sender was looking at something other than crab's last words, so a bare yes in it answers nothing.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_astray: bool,
}

impl Incoming {
    pub fn new(id: &str, text: &str) -> Self {
        Self { id: id.into(), text: text.into(), ..Self::default() }
    }
}

/// What a repeat of a message is known by, once it is part of another.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Joined {
    pub id: String,
    pub written: Option<Timestamp>,
}

/// A file that came with a message.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Attachment {
    /// Relative to the workspace, under `files/`.
    #[schemars(with = "FileName")]
    pub path: String,
    pub media_type: String,
    /// The sender spoke it, so its transcript is their own words.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_own_voice: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Choice {
    pub label: String,
    /// The message that choosing it stands for.
    pub says: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MessageKind {
    #[default]
    Speech,
    /// A slash command, which code answers.
    Command,
    /// `/approve` or `/deny`, which takes a turn.
    Verdict,
    /// The task of work in the background, or word that a command there has ended. They are not the owner's words.
    Errand,
}

/// What a model answered.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Said {
    #[schemars(with = "Structure")]
    pub id: String,
    #[schemars(with = "Words")]
    pub text: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub calls: Vec<ToolCall>,
    /// Signed or opaque reasoning that the same model wants back unchanged.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(with = "Encoded")]
    pub reasoning: Option<Value>,
    /// `provider/model`.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(with = "Structure")]
    pub model: String,
    /// Written after reading outside content.
    #[serde(default, skip_serializing_if = "is_default")]
    pub outside: bool,
    /// Of its prompt and itself.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tokens: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ToolCall {
    #[schemars(with = "Structure")]
    pub id: String,
    #[schemars(with = "Structure")]
    pub name: String,
    /// An object, or the model's text as a string if that was not valid JSON.
    #[schemars(with = "Words")]
    pub arguments: Value,
}

impl ToolCall {
    /// The tool that is meant, whether it is called directly or through [`CALL_TOOL`].
    pub fn tool(&self) -> &str {
        self.arguments["name"].as_str().filter(|_| self.name == CALL_TOOL).unwrap_or(&self.name)
    }

    pub fn tool_arguments(&self) -> Value {
        match &self.arguments["arguments"] {
            _ if self.name != CALL_TOOL => self.arguments.clone(),
            Value::String(text) if !text.trim().is_empty() => serde_json::from_str(text).unwrap_or_default(),
            Value::String(_) | Value::Null => serde_json::json!({}),
            given => given.clone(),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ToolResult {
    #[schemars(with = "Structure")]
    pub call: String,
    #[schemars(with = "Words")]
    pub text: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub error: bool,
    /// It holds outside content.
    #[serde(default, skip_serializing_if = "is_default")]
    pub outside: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub images: Vec<Attachment>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Speaker {
    Owner,
    Assistant,
    /// A person who is named in an imported conversation, and is not known to be the owner.
    Other,
}

/// Something that was said, as opposed to commands, notices, tool traffic and recalled text.
#[derive(Clone, Debug)]
pub struct Utterance<'a> {
    pub id: &'a str,
    pub time: Timestamp,
    pub speaker: Speaker,
    pub name: Option<&'a str>,
    pub text: &'a str,
    /// Written after reading outside content. The owner's words never are.
    pub outside: bool,
}

impl Utterance<'_> {
    pub fn is_owners(&self) -> bool {
        self.speaker == Speaker::Owner
    }
}
