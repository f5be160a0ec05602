//! Work in the background: starting it, ending it, and passing on what sessions hand over.

use std::sync::{Arc, Mutex};

use anyhow::Result;
use crab_store::Store;
use crab_store::mutex::lock;
use crab_store::session::{Conversation, Errand, Event, Incoming, Log, MessageKind, Parcel, SUBAGENT, Session};

use super::outbox::Extras;
use super::{Lanes, Outbox, Questions, Sessions};
use crate::schedule::beats;
use crate::tool::Tools;

pub struct Errands {
    pub(super) store: Arc<Store>,
    pub(super) sessions: Arc<Sessions>,
    pub(super) lanes: Arc<Lanes>,
    pub(super) outbox: Arc<Outbox>,
    pub(super) questions: Arc<Questions>,
    pub(super) tools: Arc<Tools>,
    /// `/agents` passes parcels on too, and must not take one that the dispatcher is at.
    pub(super) passing: Mutex<()>,
}

impl Errands {
    /// Logs an errand, unless it has come before. Returns whether it is new. Its turn follows.
    pub fn start(&self, conversation: &Conversation, errand: Errand, task: Incoming) -> Result<bool> {
        self.start_in(Log::new(&self.store.workspace, conversation.clone(), &self.store.clock), errand, task)
    }

    /// The same in a new log, whose id the caller has noted.
    pub fn start_in(&self, log: Log, errand: Errand, task: Incoming) -> Result<bool> {
        let (mut held, masker) = (self.sessions.hold(), &self.store.masker);
        if held.has_seen(&task)? {
            return Ok(false);
        }
        let (text, outside) = (masker.mask(&task.text), task.outside.as_ref().map(|outside| masker.mask(outside)));
        let model = errand.model.clone().map(|name| Event::Model { name: Some(name) });
        let message = Incoming { text, outside, kind: MessageKind::Errand, errand: Some(errand), ..task };
        held.start(log, [Event::Message(message)].into_iter().chain(model).collect()).map(|_| true)
    }

    /// Whether the log holds a parcel that need not wait for a gateway.
    pub fn can_pass_on(&self, log: &Log) -> bool {
        log.parcels().iter().any(|(_, parcel)| match parcel {
            Parcel::Message { to, .. } | Parcel::Question { to, .. } => self.outbox.can_reach(to),
            Parcel::Spawn { .. } | Parcel::Cancel { .. } => true,
            Parcel::Plan { .. } | Parcel::Process { .. } | Parcel::Answer { .. } => false,
        })
    }

    /// Passes on each parcel. Doing so twice adds nothing.
    pub fn pass_on(&self) -> Result<()> {
        let _passing = lock(&self.passing);
        for session in self.sessions.all() {
            let parcels = session.log().parcels();
            for (id, parcel) in parcels {
                match parcel {
                    Parcel::Message { to, text, outside, file } => {
                        let Some(contact) = self.outbox.reach(&to)? else { continue };
                        self.outbox.announce_with(
                            &contact,
                            &id,
                            &text,
                            outside,
                            Extras { file, ..Extras::default() },
                        )?;
                        if session.conversation.channel == beats::CHANNEL {
                            beats::note_report(&self.store, &text, outside)?;
                        }
                    }
                    Parcel::Question { .. } if session.log().errands_question().is_none() => {}
                    Parcel::Question { to, text, outside, choices } => {
                        let Some(contact) = self.outbox.reach(&self.outbox.where_to_ask(to))? else { continue };
                        self.outbox.announce_with(&contact, &id, &text, outside, Extras { choices, file: None })?;
                    }
                    Parcel::Spawn { task, errand, leeway } => {
                        let task = Incoming { leeway, ..Incoming::new(&id, &task) };
                        self.start(&Conversation::new(SUBAGENT, &id), errand, task)?;
                    }
                    Parcel::Cancel { chat } => drop(self.cancel_subagent(&chat)?),
                    Parcel::Plan { .. } | Parcel::Process { .. } | Parcel::Answer { .. } => continue,
                }
                session.append([Event::Passed { id }])?;
                // Its delivery may have come first, and woken the timetable too soon.
                self.sessions.settled.notify_one();
            }
        }
        Ok(())
    }

    /// Stops the subagent or the command with this name. Returns whether there was one.
    pub fn cancel_subagent(&self, name: &str) -> Result<bool> {
        let mut has_ended = self.cancel(&Conversation::new(SUBAGENT, name))?;
        for session in self.sessions.all() {
            let is_own = session.log().processes().any(|(own, _)| own == name);
            if is_own {
                // An errand that waits for it must be woken.
                let is_silent = session.log().errand().is_none();
                self.stop_process(&session, name, is_silent)?;
                has_ended = true;
            }
        }
        Ok(has_ended)
    }

    /// Stops an errand with its commands. Returns whether it was at work, or waiting.
    pub fn cancel(&self, conversation: &Conversation) -> Result<bool> {
        let mut has_ended = self.lanes.stop_where(conversation, |_| true)?;
        for session in self.sessions.of(conversation) {
            has_ended |= self.questions.cancel(&session)?;
            let names: Vec<String> = session.log().processes().map(|(name, _)| name.into()).collect();
            for name in names {
                self.stop_process(&session, &name, true)?;
                has_ended = true;
            }
        }
        if has_ended {
            self.sessions.settled.notify_one();
        }
        Ok(has_ended)
    }

    fn stop_process(&self, session: &Session, name: &str, is_silent: bool) -> Result<()> {
        if is_silent {
            session.append([Event::Passed { id: name.into() }])?;
        }
        self.tools.processes.get(name).iter().for_each(|process| process.stop());
        Ok(())
    }
}
