//! What one session hands to another: a message for the owner, or work to do in the background.
//! This is a stored format.

use serde::{Deserialize, Serialize};

use super::{Choice, Conversation, Event, Incoming, Log, is_default};
use crate::config::Job;

/// The channel of a subagent's conversation. Its chat is its name.
pub const SUBAGENT: &str = "subagent";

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

/// Work that nobody attends: a subagent, a scheduled job or the heartbeat. It has a session to itself.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Errand {
    pub job: Job,
    /// In place of the job's models.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    pub report_to: Recipient,
    /// Its task was written after reading outside content.
    #[serde(default)]
    pub outside: bool,
}

/// What a subagent may send out unasked though its task is marked, because the session that started it might have.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Leeway {
    /// The words of its task that are the owner's, and the addresses in it that no model made up.
    pub text: String,
    /// How many links it may follow.
    pub links: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Parcel {
    Message {
        to: Recipient,
        text: String,
        outside: bool,
    },
    /// An errand's question for approval.
    Question {
        to: Recipient,
        text: String,
        outside: bool,
        choices: Vec<Choice>,
    },
    /// The parcel's id is the subagent's name.
    Spawn {
        task: String,
        errand: Errand,
        #[serde(default, skip_serializing_if = "is_default")]
        leeway: Leeway,
    },
    Cancel {
        chat: String,
    },
}

impl Log {
    /// The message that an unattended session exists for.
    pub fn errand(&self) -> Option<(&Incoming, &Errand)> {
        let (_, first) = self.messages().next()?;
        Some((first, first.errand.as_ref()?))
    }

    /// Whether this is an errand that is at work, or waits for the owner.
    pub fn is_errand_under_way(&self) -> bool {
        self.errand().is_some() && (self.errands_question().is_some() || !self.unanswered().is_empty())
    }

    /// The parcels that are yet to be passed on, with their ids.
    pub fn parcels(&self) -> Vec<(String, Parcel)> {
        let waiting = self.folded.parcels.keys().filter_map(|&at| match &self.entries()[at].event {
            Event::Parcel { id, parcel } => Some((id.clone(), parcel.clone())),
            _ => None,
        });
        waiting.collect()
    }

    /// The name and task of each subagent that is at work.
    pub fn subagents(workspace: &crate::workspace::Workspace) -> Vec<(String, String)> {
        let mut found = std::collections::BTreeMap::new();
        for log in Self::read_open(workspace).0 {
            let is_at_work = log.header.conversation.channel == SUBAGENT && log.is_errand_under_way();
            let own = log.errand().filter(|_| is_at_work);
            found.extend(own.map(|(message, _)| (log.header.conversation.chat.clone(), message.text.clone())));
            found.extend(log.parcels().into_iter().filter_map(|(id, parcel)| match parcel {
                Parcel::Spawn { task, .. } => Some((id, task)),
                _ => None,
            }));
        }
        found.into_iter().map(|(name, task)| (name, crate::text::clip(&crate::text::one_line(&task), 30))).collect()
    }
}
