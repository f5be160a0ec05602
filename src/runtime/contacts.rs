//! Where a message goes that the owner did not ask for just now.

use anyhow::Result;
use crab_store::Store;
use crab_store::session::{Conversation, Incoming, Recipient};
use crab_store::workspace::StateLog;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::channels::Channels;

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

impl From<Conversation> for Contact {
    fn from(conversation: Conversation) -> Self {
        Self { conversation, route: None, is_last_resort: false }
    }
}

fn log(store: &Store) -> StateLog<Contact> {
    StateLog::new(&store.workspace, "contact")
}

/// Notes where the owner wrote from, if that has changed.
pub fn note(store: &Store, conversation: &Conversation, message: &Incoming) -> Result<()> {
    let contact = Contact { route: message.route.clone(), ..conversation.clone().into() };
    if message.written.is_none() || log(store).last(|_| true)?.is_some_and(|last| last.value == contact) {
        return Ok(());
    }
    log(store).append(store.clock.now(), contact)
}

/// The terminal or the page, if one of them is named.
pub fn at_hand(to: &Recipient) -> Option<Conversation> {
    [Conversation::terminal(), Conversation::page()].into_iter().find(|it| to.channel.as_ref() == Some(&it.channel))
}

/// The chat or channel named, or else the channel that the owner chose, the one they last used, any other, or the terminal.
pub fn choose(store: &Store, channels: &Channels, to: &Recipient) -> Result<Contact> {
    if let Some(conversation) = at_hand(to) {
        return Ok(conversation.into());
    }
    let running = channels.remote();
    let chats =
        running.iter().flat_map(|it| it.owner_chats().into_iter().map(|chat| Conversation::new(it.name(), &chat)));
    let mut chats: Vec<Conversation> = chats.collect();
    let preferred = store.config.channels.prefer.as_ref().map(|name| name.to_lowercase());
    for (channel, chat) in [(&to.channel, &to.chat), (&to.channel, &None), (&preferred, &None)] {
        let fits = |it: &Conversation| {
            channel.as_ref() == Some(&it.channel) && chat.as_ref().is_none_or(|chat| *chat == it.chat)
        };
        if chats.iter().any(fits) {
            chats.retain(fits);
        }
    }
    let last = log(store).last(|contact| chats.contains(&contact.conversation))?.map(|last| last.value);
    let terminal = Contact { is_last_resort: true, ..Conversation::terminal().into() };
    Ok(last.or(chats.into_iter().next().map(Contact::from)).unwrap_or(terminal))
}
