//! What one session hands to another: a message for the owner, or work to do in the background.
//! This is a stored format.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Choice, Conversation, is_default};
use crate::config::Job;
use crate::content::{FileName, Structure, Words};

/// The channel of a subagent's conversation. Its chat is its name.
pub const SUBAGENT: &str = "subagent";
/// The same of a webhook's. The id of a delivery that its sender has named starts with it too.
pub const HOOK: &str = "hook";
/// The same of a try at a plan's step. The id of each message from a plan starts with it too.
pub const PLAN: &str = "plan";

/// Where a message should go. What is left out, or cannot be reached, is the gateway's choice.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Recipient {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub channel: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub chat: Option<String>,
}

impl From<&Conversation> for Recipient {
    fn from(conversation: &Conversation) -> Self {
        Self { channel: Some(conversation.channel.clone()), chat: Some(conversation.chat.clone()) }
    }
}

/// Work that nobody attends: a subagent, a scheduled job, a webhook or the heartbeat. It has a session to itself.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Errand {
    pub job: Job,
    /// In place of the job's models.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    pub report_to: Recipient,
    /// Its task was written after reading outside content.
    #[serde(default)]
    pub outside: bool,
    /// It is a try at a step of this plan, which takes its answer in place of the owner.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plan: Option<ForPlan>,
}

/// The plan that some work is done for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ForPlan {
    pub id: String,
    /// When it began to spend.
    pub since: jiff::Timestamp,
    /// US dollars, for all of its steps together.
    pub budget: f64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub has_worktree: bool,
}

/// What a plan is to be drafted for.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Goal {
    #[schemars(with = "Words")]
    pub text: String,
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(with = "Words")]
    pub repository: Option<String>,
    /// A model worded it after reading outside content.
    #[serde(default, skip_serializing_if = "is_default")]
    pub outside: bool,
}

/// What a subagent may send out unasked though its task is marked, because the session that started it might have.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Leeway {
    /// The words of its task that are the owner's, and the addresses in it that no model made up.
    #[schemars(with = "Words")]
    pub text: String,
    /// How many links it may follow.
    pub links: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Parcel {
    Message {
        #[schemars(with = "Structure")]
        to: Recipient,
        #[schemars(with = "Words")]
        text: String,
        outside: bool,
        /// The whole path of a file that goes with it.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[schemars(with = "FileName")]
        file: Option<String>,
    },
    /// An errand's question for approval.
    Question {
        #[schemars(with = "Structure")]
        to: Recipient,
        #[schemars(with = "Words")]
        text: String,
        outside: bool,
        #[schemars(with = "Structure")]
        choices: Vec<Choice>,
    },
    /// The parcel's id is the subagent's name.
    Spawn {
        #[schemars(with = "Words")]
        task: String,
        #[schemars(with = "Structure")]
        errand: Errand,
        #[serde(default, skip_serializing_if = "is_default")]
        leeway: Leeway,
    },
    Cancel {
        chat: String,
    },
    /// The parcel's id becomes the plan's.
    Plan {
        goal: Goal,
    },
    /// A command in the background, named by the parcel's id. What is passed on is word of its end.
    Process {
        #[schemars(with = "Words")]
        command: String,
    },
    /// The owner's answer to a question of the plan with this id.
    Answer {
        plan: String,
        #[schemars(with = "Words")]
        text: String,
    },
}

impl Parcel {
    /// Whether passing it on waits for something, such as a model.
    pub fn takes_time(&self) -> bool {
        matches!(self, Self::Plan { .. } | Self::Process { .. } | Self::Answer { .. })
    }
}
