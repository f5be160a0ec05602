//! The channels that a gateway runs, and the delivery of replies on them.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::sync::Notify;

use super::core::Core;
use crab_channels::{Channel, Refused};
use crab_store::mutex::lock;
use crab_store::session::{Conversation, Event, Outgoing, Session};

/// Refusals of one reply after which the fault is looked for in the reply itself.
const REFUSALS: usize = 3;
/// How long a reply is kept trying in a chat that refuses everything.
const REFUSED_FOR: Duration = Duration::from_hours(7 * 24);
const POSTDATED: Duration = Duration::from_mins(10);

#[derive(Default)]
pub(super) struct Channels {
    running: Mutex<BTreeMap<&'static str, Arc<dyn Channel>>>,
    /// Why each chat's last delivery failed.
    faults: Mutex<BTreeMap<Conversation, String>>,
    /// Woken when a channel is added or a pairing code is made.
    pub changed: Notify,
}

impl Channels {
    pub fn add(&self, channel: Arc<dyn Channel>) {
        lock(&self.running).entry(channel.name()).or_insert(channel);
    }

    pub fn get(&self, name: &str) -> Option<Arc<dyn Channel>> {
        lock(&self.running).get(name).cloned()
    }

    pub fn all(&self) -> Vec<Arc<dyn Channel>> {
        lock(&self.running).values().cloned().collect()
    }

    pub fn fault(&self, name: &str) -> Option<String> {
        lock(&self.faults).iter().find(|(chat, _)| chat.channel == name).map(|(_, fault)| fault.clone())
    }
}

impl Core {
    /// Sends what waits to be sent, in order.
    pub(super) async fn deliver(&self, conversation: &Conversation) -> Result<()> {
        let channel = self.channels.get(&conversation.channel).context("its channel is not configured")?;
        for session in self.sessions_of(conversation) {
            let undelivered = session.log().undelivered();
            for reply in undelivered {
                let is_unprompted = reply.answers.is_none();
                let result = self.deliver_one(&*channel, &session, reply).await;
                if is_unprompted && result.is_ok() {
                    self.timetable.changed.notify_one();
                }
                let mut faults = lock(&self.channels.faults);
                match &result {
                    Ok(()) => faults.remove(conversation),
                    Err(error) => {
                        faults.insert(conversation.clone(), self.services.store.masker.mask(&format!("{error:#}")))
                    }
                };
                result?;
            }
        }
        Ok(())
    }

    /// The payload is logged first, so a repeat is the same message.
    async fn deliver_one(&self, channel: &dyn Channel, session: &Session, reply: Outgoing) -> Result<()> {
        self.ensure_serving()?;
        let chat = &session.conversation.chat;
        let mut events = vec![Event::Attempt { reply: reply.id.clone() }];
        // One that was dated by a clock that ran ahead would be refused, or shown out of place.
        let is_postdated = reply.prepared > Some(self.services.store.clock.now() + POSTDATED);
        let payload = match reply.payload.as_ref().filter(|_| !is_postdated) {
            Some(payload) => payload.clone(),
            None => {
                let payload = channel.prepare(chat, &reply).await?;
                events.insert(0, Event::Payload { reply: reply.id.clone(), payload: payload.clone() });
                payload
            }
        };
        session.append(events)?;
        let error = match channel.send(chat, &payload).await {
            Ok(()) => return session.append([Event::Delivered { reply: reply.id }]),
            Err(error) if error.is::<Refused>() && reply.attempts + 1 >= REFUSALS => error,
            Err(error) => return Err(error),
        };
        // If a few words get through, the service objects to this reply alone, which must not hold up the rest.
        let cause = self.services.store.masker.mask(&format!("{error:#}"));
        let text = format!("A reply of mine was refused ({cause}). It is kept in the log of session {}.", session.id);
        let id = format!("{}-refused", reply.id);
        let notice = Outgoing { id, text, is_notice: true, payload: None, choices: Vec::new(), ..reply.clone() };
        let is_old = session.log().last_activity() + REFUSED_FOR <= self.services.store.clock.now();
        if channel.send(chat, &channel.prepare(chat, &notice).await?).await.is_err() && !is_old {
            return Err(error);
        }
        tracing::warn!("{}: a reply in {} was given up: {cause}", channel.name(), session.id);
        session.append([Event::Undeliverable { reply: reply.id, cause }])
    }
}
