//! Messages that the owner did not ask for just now, and where they go.

use std::collections::HashSet;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::core::Core;
use crate::tool::Question;
use crab_store::mutex::lock;
use crab_store::session::{Choice, Conversation, Event, Incoming, Recipient};
use crab_store::workspace::StateLog;

/// A way to reach the owner.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Contact {
    #[serde(flatten)]
    pub conversation: Conversation,
    /// That of the owner's last message there.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub route: Option<Value>,
    /// It is the terminal, for want of any channel.
    #[serde(skip)]
    pub is_last_resort: bool,
}

impl Core {
    fn contacts(&self) -> StateLog<Contact> {
        StateLog::new(&self.services.store.workspace, "contact")
    }

    /// Notes where the owner wrote from, if that has changed.
    pub(super) fn note_contact(&self, conversation: &Conversation, message: &Incoming) -> Result<()> {
        let contact =
            Contact { conversation: conversation.clone(), route: message.route.clone(), is_last_resort: false };
        if message.written.is_none() || self.contacts().last(|_| true)?.is_some_and(|last| last.value == contact) {
            return Ok(());
        }
        self.contacts().append(self.services.store.clock.now(), contact)
    }

    /// The chat or channel named, or else the channel that the owner chose, the one they last used, any
    /// other, or the terminal. Nothing if that is for a gateway to say, and this is none.
    pub(super) fn reach_owner(&self, to: &Recipient) -> Result<Option<Contact>> {
        let (config, terminal) = (&self.services.store.config.channels, Conversation::terminal());
        let running = self.channels.all();
        let chats =
            running.iter().flat_map(|it| it.owner_chats().into_iter().map(|chat| Conversation::new(it.name(), &chat)));
        let mut chats: Vec<Conversation> = chats.collect();
        let wants_terminal = to.channel.as_ref() == Some(&terminal.channel);
        if wants_terminal {
            chats.clear();
        } else if !self.is_gateway && !config.names().is_empty() {
            return Ok(None);
        }
        let preferred = config.prefer.as_ref().map(|name| name.to_lowercase());
        for (channel, chat) in [(&to.channel, &to.chat), (&to.channel, &None), (&preferred, &None)] {
            let fits = |it: &Conversation| {
                channel.as_ref() == Some(&it.channel) && chat.as_ref().is_none_or(|chat| *chat == it.chat)
            };
            if chats.iter().any(fits) {
                chats.retain(fits);
            }
        }
        let last = self.contacts().last(|contact| chats.contains(&contact.conversation))?.map(|last| last.value);
        let is_last_resort = chats.is_empty() && !wants_terminal;
        Ok(last.or(Some(Contact {
            conversation: chats.into_iter().next().unwrap_or(terminal),
            route: None,
            is_last_resort,
        })))
    }

    /// Moves what waits on a channel that is gone, or in the terminal for want of one, to where the owner is now.
    /// A question that has waited too long is given up.
    pub(super) fn reroute(&self) -> Result<()> {
        self.expire_questions()?;
        let mut stranded = self.sessions();
        stranded.retain(|it| self.channels.get(&it.conversation.channel).is_none() && it.log().owes_delivery());
        for session in stranded {
            let to = self.reach_owner(&Recipient::default())?;
            let Some(to) = to.filter(|to| to.conversation != session.conversation) else { continue };
            let events: Vec<Event> = {
                let log = session.log();
                let waiting: HashSet<String> = log.undelivered().into_iter().map(|reply| reply.id).collect();
                let waits = |event: &&Event| matches!(event, Event::Announcement { id, .. } if waiting.contains(id));
                log.events().filter(waits).cloned().collect()
            };
            for event in events {
                if let Event::Announcement { id, text, outside, is_last_resort, choices, .. } = event
                    && (is_last_resort || session.conversation != Conversation::terminal())
                {
                    self.announce_with(&to, &format!("{id}+"), &text, outside, choices)?;
                    let cause = format!("sent on {} instead", to.conversation.channel);
                    session.append([Event::Undeliverable { reply: id, cause }])?;
                }
            }
        }
        Ok(())
    }

    /// Logs a message to the owner, unless an open session has one with this `id`. Delivery follows.
    pub(super) fn announce(&self, to: &Contact, id: &str, text: &str, outside: bool) -> Result<()> {
        self.announce_with(to, id, text, outside, Vec::new())
    }

    /// The same, for one that is a question if it has `choices`.
    pub(super) fn announce_with(
        &self,
        to: &Contact,
        id: &str,
        text: &str,
        outside: bool,
        choices: Vec<Choice>,
    ) -> Result<()> {
        let mut sessions = lock(&self.sessions);
        if sessions.iter().any(|session| session.log().has_reply(id)) {
            return Ok(());
        }
        let (id, text, route) = (id.into(), self.services.store.masker.mask(text), to.route.clone());
        let text = if choices.is_empty() { text } else { Question::for_channel(&text, &to.conversation.channel) };
        self.append_to_current(
            &mut sessions,
            &to.conversation,
            vec![Event::Announcement { id, text, route, outside, is_last_resort: to.is_last_resort, choices }],
        )
        .map(drop)
    }
}
