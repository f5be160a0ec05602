//! Getting words to the owner: logging those that answer no message, and delivering all that the logs owe.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result};
use crab_channels::{Channel, Refused};
use crab_store::Store;
use crab_store::mutex::lock;
use crab_store::session::{Choice, Conversation, Event, Log, Outgoing, Recipient, Session, is_question};
use jiff::Timestamp;
use serde_json::Value;

use super::contacts::{self, Contact};
use super::{Channels, Serving, Sessions};
use crate::schedule::Reminded;
use crate::tool::Question;

/// Refusals of one reply after which the fault is looked for in the reply itself.
const REFUSALS: usize = 3;
/// How long a reply is kept trying in a chat that refuses everything.
const REFUSED_FOR: Duration = Duration::from_hours(7 * 24);
const POSTDATED: Duration = Duration::from_mins(10);

/// What goes with a message's text.
#[derive(Default)]
pub struct Extras {
    pub choices: Vec<Choice>,
    /// A whole path.
    pub file: Option<String>,
}

pub struct Outbox {
    pub(super) store: Arc<Store>,
    pub(super) sessions: Arc<Sessions>,
    pub(super) serving: Arc<Serving>,
    pub(super) channels: Arc<Channels>,
    /// Why each chat's last delivery failed.
    pub(super) faults: Mutex<BTreeMap<Conversation, String>>,
}

impl Outbox {
    pub fn is_quiet(&self, time: Timestamp) -> bool {
        self.store.config.schedule.quiet.is_some_and(|hours| hours.hold(self.store.clock.local(time).time()))
    }

    /// False if the message is for channels that are set up and do not run here. It then waits for a gateway.
    pub fn can_reach(&self, to: &Recipient) -> bool {
        contacts::at_hand(to).is_some()
            || self.store.config.channels.names.is_empty()
            || !self.channels.remote().is_empty()
    }

    pub fn reach(&self, to: &Recipient) -> Result<Option<Contact>> {
        self.can_reach(to).then(|| contacts::choose(&self.store, &self.channels, to)).transpose()
    }

    /// A question goes to the phone even from work that reports to the terminal or the page, which nobody may be watching.
    pub fn where_to_ask(&self, to: Recipient) -> Recipient {
        if contacts::at_hand(&to).is_some() && !self.channels.remote().is_empty() { Recipient::default() } else { to }
    }

    /// Logs a message to the owner, unless an open session has one with this `id`. Delivery follows.
    pub fn announce(&self, to: &Contact, id: &str, text: &str, outside: bool) -> Result<()> {
        self.announce_with(to, id, text, outside, Extras::default())
    }

    /// The same, with the buttons that answer what it reminds of.
    pub fn remind(&self, to: &Contact, id: &str, text: &str, of: &Reminded) -> Result<()> {
        self.announce_with(to, id, text, of.outside, Extras { choices: of.choices(), file: None })
    }

    pub fn announce_with(
        &self,
        to: &Contact,
        id: &str,
        text: &str,
        outside: bool,
        Extras { choices, file }: Extras,
    ) -> Result<()> {
        let mut held = self.sessions.hold();
        if held.all.iter().any(|session| session.log().has_reply(id)) {
            return Ok(());
        }
        let (id, text, route) = (id.to_owned(), self.store.masker.mask(text), to.route.clone());
        let text = if is_question(&id) { Question::for_channel(&text, &to.conversation.channel) } else { text };
        let event = Event::Announcement { id, text, route, outside, is_last_resort: to.is_last_resort, choices, file };
        held.append(&to.conversation, vec![event]).map(drop)
    }

    /// Moves what waits on a channel that is gone, or in the terminal for want of one, to where the owner is now.
    pub fn reroute(&self) -> Result<()> {
        self.reroute_to(|| self.reach(&Recipient::default()))
    }

    /// The same for an owner who is looking at the page, if there is no better place than the terminal.
    pub fn reroute_to_page(&self) -> Result<()> {
        let is_nowhere = || anyhow::Ok(self.reach(&Recipient::default())?.filter(|to| to.is_last_resort));
        self.reroute_to(|| Ok(is_nowhere()?.map(|_| Conversation::page().into())))
    }

    fn reroute_to(&self, place: impl Fn() -> Result<Option<Contact>>) -> Result<()> {
        let mut stranded = self.sessions.all();
        stranded.retain(|it| !self.channels.has_remote(&it.conversation.channel) && it.log().owes_delivery());
        for session in stranded {
            let Some(to) = place()?.filter(|to| to.conversation != session.conversation) else { continue };
            let waiting: Vec<Event> = {
                let log = session.log();
                log.outgoing().filter_map(|reply| Some(log.entries()[log.arrival(&reply.id)?].event.clone())).collect()
            };
            for event in waiting {
                if let Event::Announcement { id, text, outside, is_last_resort, choices, file, .. } = event
                    && (is_last_resort || !session.conversation.is_local())
                {
                    self.announce_with(&to, &format!("{id}+"), &text, outside, Extras { choices, file })?;
                    let cause = format!("sent on {} instead", to.conversation.channel);
                    session.append([Event::Undeliverable { reply: id, cause }])?;
                }
            }
        }
        Ok(())
    }

    pub fn fault(&self, channel: &str) -> Option<String> {
        lock(&self.faults).iter().find(|(chat, _)| chat.channel == channel).map(|(_, fault)| fault.clone())
    }

    /// Whether the log holds a reply that its channel would take now.
    pub fn can_deliver(&self, log: &Log) -> bool {
        let channel = self.channels.get(&log.header.conversation.channel).filter(|it| it.takes(None));
        channel.is_some_and(|channel| log.outgoing().any(|reply| channel.takes(reply.answers.as_deref())))
    }

    /// Sends what waits to be sent, in order.
    pub async fn deliver(&self, conversation: &Conversation) -> Result<()> {
        let channel = self.channels.get(&conversation.channel).context("its channel is not configured")?;
        for session in self.sessions.of(conversation) {
            let undelivered = session.log().undelivered();
            for reply in undelivered.iter().filter(|reply| channel.takes(reply.answers.as_deref())) {
                if let Err(error) = self.deliver_one(&*channel, &session, reply).await {
                    lock(&self.faults).insert(conversation.clone(), self.store.masker.mask(&format!("{error:#}")));
                    return Err(error);
                }
                lock(&self.faults).remove(conversation);
                if reply.answers.is_none() {
                    self.sessions.settled.notify_one();
                }
            }
        }
        Ok(())
    }

    async fn deliver_one(&self, channel: &dyn Channel, session: &Session, reply: &Outgoing) -> Result<()> {
        self.serving.ensure_not_replaced()?;
        let chat = &session.conversation.chat;
        let error = match channel.send(chat, &self.payload(channel, session, reply).await?).await {
            Ok(()) => return session.append([Event::Delivered { reply: reply.id.clone() }]),
            Err(error) if error.is::<Refused>() && reply.attempts + 1 >= REFUSALS => error,
            Err(error) => return Err(error),
        };
        // If a few words get through, the service objects to this reply alone, which must not hold up the rest.
        let cause = self.store.masker.mask(&format!("{error:#}"));
        let text = format!("A reply of mine was refused ({cause}). It is kept in the log of session {}.", session.id);
        let id = format!("{}-refused", reply.id);
        let notice =
            Outgoing { id, text, is_notice: true, payload: None, choices: Vec::new(), file: None, ..reply.clone() };
        let is_old = session.log().last_activity() + REFUSED_FOR <= self.store.clock.now();
        if channel.send(chat, &channel.prepare(chat, &notice).await?).await.is_err() && !is_old {
            return Err(error);
        }
        tracing::warn!("{}: a reply in {} was given up: {cause}", channel.name(), session.id);
        session.append([Event::Undeliverable { reply: reply.id.clone(), cause }])
    }

    /// A remote service may get a reply and fail to say so. Its payload is logged first, so a repeat is the same message.
    async fn payload(&self, channel: &dyn Channel, session: &Session, reply: &Outgoing) -> Result<Value> {
        let attempt = Event::Attempt { reply: reply.id.clone() };
        // One that was dated by a clock that ran ahead would be refused, or shown out of place.
        let is_postdated = reply.prepared > Some(self.store.clock.now() + POSTDATED);
        if let Some(payload) = reply.payload.clone().filter(|_| !is_postdated) {
            return session.append([attempt]).map(|()| payload);
        }
        let chat = &session.conversation.chat;
        let payload = match channel.prepare(chat, reply).await {
            // A file that cannot go holds up no words.
            Err(error) if reply.file.is_some() && error.is::<Refused>() => {
                let text = format!("{}\n\nI could not send the file: {error:#}.", reply.text);
                channel
                    .prepare(chat, &Outgoing { text: self.store.masker.mask(&text), file: None, ..reply.clone() })
                    .await?
            }
            prepared => prepared?,
        };
        if channel.is_remote() {
            session.append([Event::Payload { reply: reply.id.clone(), payload: payload.clone() }, attempt])?;
        }
        Ok(payload)
    }
}
