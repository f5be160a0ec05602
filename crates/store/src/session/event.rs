//! The lines of a session's log. This is a stored format: see `docs/workspace.md`.

use std::sync::LazyLock;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Choice, Incoming, Parcel, Said, ToolCall, ToolResult, is_default, new_id};
use crate::content::{Encoded, FileName, Shape, Structure, Words};

/// That of other programs, which talk to crab over HTTP.
pub const API_CHANNEL: &str = "api";

/// A channel and a chat on it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Conversation {
    pub channel: String,
    pub chat: String,
}

impl Conversation {
    pub fn new(channel: &str, chat: &str) -> Self {
        Self { channel: channel.into(), chat: chat.into() }
    }

    pub fn terminal() -> Self {
        Self::new("terminal", "local")
    }

    pub fn page() -> Self {
        Self::new("web", "local")
    }

    /// Whether each home has its own. Any other is with the one home that serves the workspace.
    pub fn is_local(&self) -> bool {
        *self == Self::terminal() || *self == Self::page() || self.channel == API_CHANNEL
    }
}

/// A log's first line.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Header {
    pub format: u32,
    pub session: String,
    pub time: Timestamp,
    /// The home that opened the session, and so answers and learns it.
    pub home: String,
    #[serde(flatten)]
    pub conversation: Conversation,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    pub time: Timestamp,
    #[serde(flatten)]
    pub event: Event,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
#[expect(clippy::large_enum_variant, reason = "messages are the large ones, and a good part of every log")]
pub enum Event {
    Message(Incoming),
    /// A message's recordings were heard. `text` stands for its own from here on: what was typed, then what was spoken.
    Transcribed {
        #[schemars(with = "Structure")]
        message: String,
        #[schemars(with = "Words")]
        text: String,
        /// What was said in recordings that are not the sender's own.
        #[serde(default, skip_serializing_if = "is_default")]
        #[schemars(with = "Words")]
        outside: Option<String>,
    },
    /// The turn for a message began. `context` rides with it: the time, and what was recalled.
    Turn {
        #[schemars(with = "Structure")]
        message: String,
        #[schemars(with = "Words")]
        context: String,
        #[serde(default, skip_serializing_if = "is_default")]
        #[schemars(with = "Structure")]
        recalled: Vec<Recalled>,
        /// `context` holds outside content from the session before.
        #[serde(default, skip_serializing_if = "is_default")]
        outside: bool,
    },
    /// The system prompt for `model`, fixed from here on.
    Prefix {
        #[schemars(with = "Structure")]
        model: String,
        #[schemars(with = "Words")]
        system: String,
        /// The keys of the memories that it holds.
        #[serde(default, skip_serializing_if = "is_default")]
        #[schemars(with = "Structure")]
        shown: Vec<String>,
    },
    /// How the model is to answer, added to the end of this turn's message.
    Steer {
        #[schemars(with = "Words")]
        text: String,
    },
    Assistant(Said),
    ToolResult(ToolResult),
    /// Words by code for the owner. They are shown, and neither prompted with nor remembered.
    Notice {
        #[schemars(with = "Structure")]
        id: String,
        #[schemars(with = "Words")]
        text: String,
        /// The message that it answers.
        #[serde(default, skip_serializing_if = "is_default")]
        #[schemars(with = "Structure")]
        message: Option<String>,
        /// Answers that the owner may give, for a channel to offer as buttons.
        #[serde(default, skip_serializing_if = "is_default")]
        #[schemars(with = "Structure")]
        choices: Vec<Choice>,
        /// The whole path of a file that goes with it.
        #[serde(default, skip_serializing_if = "is_default")]
        #[schemars(with = "FileName")]
        file: Option<String>,
    },
    /// Words that the owner did not ask for just now, such as a reminder. The next turn sees them.
    Announcement {
        #[schemars(with = "Structure")]
        id: String,
        #[schemars(with = "Words")]
        text: String,
        #[serde(default, skip_serializing_if = "is_default")]
        #[schemars(with = "Structure")]
        route: Option<Value>,
        /// A model wrote them, after reading outside content.
        #[serde(default, skip_serializing_if = "is_default")]
        outside: bool,
        /// It is in the terminal only for want of a channel.
        #[serde(default, skip_serializing_if = "is_default")]
        is_last_resort: bool,
        /// Answers that the owner may give, as to a question from the background or a reminder.
        #[serde(default, skip_serializing_if = "is_default")]
        #[schemars(with = "Structure")]
        choices: Vec<Choice>,
        /// The whole path of a file that goes with it.
        #[serde(default, skip_serializing_if = "is_default")]
        #[schemars(with = "FileName")]
        file: Option<String>,
    },
    /// A call waits for the owner's approval. Its id is the question's.
    Asked {
        call: ToolCall,
    },
    /// The message of this turn answers a question. If it is allowed, a result with the question's id follows.
    Decided {
        #[schemars(with = "Structure")]
        question: String,
        allowed: bool,
    },
    /// Something for the gateway to pass on.
    Parcel {
        #[schemars(with = "Structure")]
        id: String,
        parcel: Parcel,
    },
    Passed {
        #[schemars(with = "Structure")]
        id: String,
    },
    /// A message that another process left unanswered is taken up.
    Resumed {
        #[schemars(with = "Structure")]
        message: String,
    },
    /// No model could answer. The message stays owed.
    Stalled {
        #[schemars(with = "Structure")]
        message: String,
        #[schemars(with = "Words")]
        cause: String,
    },
    /// Nothing more is owed for the message, except delivery.
    Ended {
        #[schemars(with = "Structure")]
        message: String,
        #[schemars(with = "Structure")]
        outcome: Outcome,
    },
    /// The exact form in which a reply is sent, so that a repeat can be recognised.
    Payload {
        #[schemars(with = "Structure")]
        reply: String,
        #[schemars(with = "Encoded")]
        payload: Value,
    },
    /// Logged before each try at sending a reply.
    Attempt {
        #[schemars(with = "Structure")]
        reply: String,
    },
    Delivered {
        #[schemars(with = "Structure")]
        reply: String,
    },
    /// The service refused a reply for good, and it is tried no more.
    Undeliverable {
        #[schemars(with = "Structure")]
        reply: String,
        #[schemars(with = "Words")]
        cause: String,
    },
    /// The owner chose the model for the rest of the session, or the usual one again.
    Model {
        #[schemars(with = "Structure")]
        name: Option<String>,
    },
    /// `summary` stands in the prompt for all turns before the one for `keep_from`.
    Compacted {
        #[schemars(with = "Words")]
        summary: String,
        #[schemars(with = "Structure")]
        keep_from: String,
    },
    /// The session takes no more messages.
    Closed {
        #[schemars(with = "Structure")]
        reason: CloseReason,
    },
    /// Of an imported session's messages that name their speaker, these are the owner's. The last such line holds.
    Claimed {
        messages: Vec<String>,
    },
    /// Another home took the session over.
    Adopted {
        home: String,
    },
    /// A learning step's checked result for its pieces up to `through`, logged before any note is written.
    Learned {
        #[schemars(with = "Structure")]
        step: Step,
        through: usize,
        #[schemars(with = "Structure")]
        model: String,
        #[schemars(with = "Words")]
        result: Value,
    },
    LearnFailed {
        #[schemars(with = "Structure")]
        step: Step,
        #[schemars(with = "Words")]
        cause: String,
    },
    /// The session is to be distilled and reflected on anew.
    Relearn,
    /// A learning step's results are in the workspace.
    Applied {
        #[schemars(with = "Structure")]
        step: Step,
    },
}

impl Event {
    /// Which of its fields hold words.
    pub fn shape() -> &'static Shape {
        static SHAPE: LazyLock<Shape> = LazyLock::new(Shape::of::<Event>);
        &SHAPE
    }

    pub fn notice(message: Option<&str>, text: impl Into<String>) -> Self {
        Self::Notice {
            id: new_id(),
            text: text.into(),
            message: message.map(String::from),
            choices: Vec::new(),
            file: None,
        }
    }

    pub fn ended(message: &str, outcome: Outcome) -> Self {
        Self::Ended { message: message.into(), outcome }
    }
}

/// A memory that a turn was shown.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Recalled {
    pub kind: String,
    /// Names the same note, passage or message after a rename or a rebuilt index.
    pub key: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Answered,
    /// By the owner.
    Stopped,
    /// At the limit of steps or time, or in a cycle of tool calls.
    Limited,
    /// With a question for approval.
    Asked,
    Failed,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CloseReason {
    Left,
    New,
    Learn,
    Idle,
    Imported,
    /// An errand has ended.
    Finished,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    Journal,
    Distill,
    Reflect,
    /// Archiving the scratchpad, which comes last.
    Archive,
}
