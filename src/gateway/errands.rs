//! Work in the background: starting it, passing on what sessions hand over, and `/agents`.

use anyhow::{Result, ensure};

use super::core::Core;
use crate::tool::Disarmer;
use crab_store::mutex::lock;
use crab_store::session::{Conversation, Errand, Event, Incoming, Leeway, Log, MessageKind, Parcel, SUBAGENT};

impl Core {
    /// Logs an errand, unless an open session has one with this `id`. Its turn follows.
    pub(super) fn start_errand(&self, conversation: &Conversation, id: &str, task: &str, errand: Errand) -> Result<()> {
        self.start_with_leeway(conversation, id, task, errand, Leeway::default())
    }

    fn start_with_leeway(
        &self,
        conversation: &Conversation,
        id: &str,
        task: &str,
        errand: Errand,
        leeway: Leeway,
    ) -> Result<()> {
        let mut sessions = lock(&self.sessions);
        if sessions.iter().any(|session| session.log().errand().is_some_and(|(message, _)| message.id == id)) {
            return Ok(());
        }
        let (text, model) = (self.services.store.masker.mask(task), errand.model.clone());
        let message = Incoming {
            id: id.into(),
            text,
            kind: MessageKind::Errand,
            errand: Some(errand),
            leeway,
            ..Incoming::default()
        };
        let session =
            self.share(Log::new(&self.services.store.workspace, conversation.clone(), &self.services.store.clock));
        session
            .append([Event::Message(message)].into_iter().chain(model.map(|name| Event::Model { name: Some(name) })))?;
        sessions.push(session);
        self.changed.notify_one();
        Ok(())
    }

    /// Passes on each parcel. Doing so twice adds nothing.
    pub(super) fn pass_on(&self) -> Result<()> {
        for session in self.sessions() {
            let parcels = session.log().parcels();
            for (id, parcel) in parcels {
                match parcel {
                    Parcel::Message { to, text, outside } => {
                        let Some(contact) = self.reach_owner(&to)? else { continue };
                        self.announce(&contact, &id, &text, outside)?;
                        self.note_heartbeat_report(&session, &text, outside)?;
                    }
                    Parcel::Question { .. } if session.log().errands_question().is_none() => {}
                    Parcel::Question { to, text, outside, choices } => {
                        let Some(contact) = self.reach_owner(&self.where_to_ask(to))? else { continue };
                        self.announce_with(&contact, &id, &text, outside, choices)?;
                    }
                    Parcel::Spawn { task, errand, leeway } => {
                        self.start_with_leeway(&Conversation::new(SUBAGENT, &id), &id, &task, errand, leeway)?
                    }
                    Parcel::Cancel { chat } => drop(self.cancel_subagent(&chat)?),
                }
                session.append([Event::Passed { id }])?;
            }
        }
        Ok(())
    }

    /// What a gateway does by itself. One that finds no model has told the owner, and stays owed.
    pub(super) async fn run_errands(&self) -> Result<()> {
        self.expire_questions()?;
        self.pass_on()?;
        let mut errands = self.sessions();
        errands.retain(|session| session.log().errand().is_some());
        futures_util::future::join_all(errands.iter().map(|session| self.answer(&session.conversation, None))).await;
        self.pass_on()
    }

    /// Returns whether it was at work, or waiting for the owner.
    fn cancel_subagent(&self, name: &str) -> Result<bool> {
        let conversation = Conversation::new(SUBAGENT, name);
        let mut has_ended = self.stop_where(&conversation, |_| true)? > 0;
        for session in self.sessions_of(&conversation) {
            has_ended |= self.give_up(&session, "cancelled", None)?;
        }
        Ok(has_ended)
    }

    /// `/agents`, and `/agents cancel NAME`.
    pub(super) fn agents(&self, words: &str) -> Result<String> {
        self.pass_on()?;
        if let Some(name) = words.to_lowercase().strip_prefix("cancel") {
            ensure!(self.cancel_subagent(name.trim())?, "No subagent of that name is at work. /agents lists them.");
            return Ok("Cancelled.".into());
        }
        // A model may have written a task after reading outside content.
        let line = |(name, task): (String, String)| format!("- {name}: {}\n", Disarmer::default().phrase(&task));
        let lines = Log::subagents(&self.services.store.workspace).into_iter().map(line);
        Ok(match lines.collect::<String>() {
            lines if lines.is_empty() => "No subagent is at work.".into(),
            lines => lines + "To stop one, send /agents cancel and its name.",
        })
    }
}
