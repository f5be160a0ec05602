//! Messages that the owner did not ask for just now, and where they go.

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::core::{Core, lock};
use crate::session::{Conversation, Event, Incoming};
use crate::workspace::StateLog;

/// A way to reach the owner.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Contact {
    #[serde(flatten)]
    pub conversation: Conversation,
    /// That of the owner's last message there.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub route: Option<Value>,
}

impl Core {
    fn contacts(&self) -> StateLog<Contact> {
        StateLog::new(&self.services.workspace, "contact")
    }

    /// Notes where the owner wrote from, if that has changed.
    pub(super) fn note_contact(&self, conversation: &Conversation, message: &Incoming) -> Result<()> {
        let contact = Contact { conversation: conversation.clone(), route: message.route.clone() };
        if message.written.is_none() || self.contacts().last(|_| true)?.is_some_and(|last| last.value == contact) {
            return Ok(());
        }
        self.contacts().append(self.services.clock.now(), contact)
    }

    /// The channel named, or else the one that the owner chose, or else the one they last used, or
    /// else any. Nothing if no running channel has an owner.
    pub fn reach_owner(&self, named: Option<&str>) -> Result<Option<Contact>> {
        for wanted in
            [named, self.services.config.channels.prefer.as_deref()].into_iter().flatten().map(Some).chain([None])
        {
            let channels =
                self.channels.all().into_iter().filter(|channel| wanted.is_none_or(|name| name == channel.name()));
            let chats = channels.flat_map(|channel| {
                channel.owner_chats().into_iter().map(move |chat| Conversation::new(channel.name(), &chat))
            });
            let chats: Vec<Conversation> = chats.collect();
            let last = self.contacts().last(|contact| chats.contains(&contact.conversation))?.map(|last| last.value);
            if let Some(contact) =
                last.or(chats.into_iter().next().map(|conversation| Contact { conversation, route: None }))
            {
                return Ok(Some(contact));
            }
        }
        Ok(None)
    }

    /// Logs a message to the owner, unless an open session has one with this `id`. Delivery follows.
    pub fn announce(&self, to: &Contact, id: &str, text: &str) -> Result<()> {
        let mut sessions = lock(&self.sessions);
        let is_logged = |event: &Event| matches!(event, Event::Announcement { id: logged, .. } if logged == id);
        if sessions.iter().any(|session| session.log().events().any(is_logged)) {
            return Ok(());
        }
        let event =
            Event::Announcement { id: id.into(), text: self.services.masker.mask(text), route: to.route.clone() };
        self.append_to_current(&mut sessions, &to.conversation, vec![event]).map(drop)
    }
}
