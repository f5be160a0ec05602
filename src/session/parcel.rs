//! What one session hands to another: a message for the owner, or work to do in the background.
//! This is a stored format.

use serde::{Deserialize, Serialize};

use super::{Conversation, Event, Incoming, Log};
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

/// A turn that nobody attends: a subagent, a scheduled job or the heartbeat. It has a session to itself.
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

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Parcel {
    Message {
        to: Recipient,
        text: String,
        outside: bool,
    },
    /// The parcel's id is the subagent's name.
    Spawn {
        task: String,
        errand: Errand,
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

    /// The parcels that are yet to be passed on, with their ids.
    pub fn parcels(&self) -> Vec<(String, Parcel)> {
        let mut waiting: Vec<(String, Parcel)> = Vec::new();
        for event in self.events() {
            match event {
                Event::Parcel { id, parcel } => waiting.push((id.clone(), parcel.clone())),
                Event::Passed { id } => waiting.retain(|(waits, _)| waits != id),
                _ => {}
            }
        }
        waiting
    }

    /// The name and task of each subagent that is at work.
    pub fn subagents(workspace: &crate::workspace::Workspace) -> Vec<(String, String)> {
        let mut found = std::collections::BTreeMap::new();
        for log in Self::read_open(workspace).0 {
            let is_at_work = log.header.conversation.channel == SUBAGENT && !log.unanswered().is_empty();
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
