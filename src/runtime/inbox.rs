//! Taking a message in: once this returns, it is on disk and will be answered.

use std::io::Write;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use crab_channels::Part;
use crab_store::Store;
use crab_store::config::UsageError;
use crab_store::mutex::lock;
use crab_store::session::{
    CloseReason, Conversation, Event, Incoming, MessageKind, OPEN_FOLDER, Outcome, Response, Session,
};
use crab_store::workspace::files;

use super::joining::{join, message_bytes};
use super::{Lanes, Sessions, contacts, previews, slash};

pub const MAX_MESSAGE_BYTES: usize = 256 * 1024;

const MAX_MESSAGES_AN_HOUR: usize = 2000;

const MASKED: &str = "I masked what looked like a password or key in your message, and have not kept it.";

pub fn check_size(bytes: usize) -> Result<()> {
    let refusal = || {
        UsageError(format!(
            "That message has {} KiB, and the limit is {} KiB.",
            bytes.div_ceil(1024),
            MAX_MESSAGE_BYTES / 1024
        ))
    };
    ensure!(bytes <= MAX_MESSAGE_BYTES, refusal());
    Ok(())
}

pub struct Inbox {
    pub(super) store: Arc<Store>,
    pub(super) sessions: Arc<Sessions>,
    pub(super) lanes: Arc<Lanes>,
    /// Why the last message could not be logged, if it could not.
    pub(super) refusal: Mutex<Option<String>>,
}

impl Inbox {
    /// Logs a message, unless it came before. Returns its session if it is new.
    pub fn accept(&self, conversation: &Conversation, message: Incoming) -> Result<Option<Session>> {
        self.sessions.refresh();
        let logged = self.log(conversation, message);
        *lock(&self.refusal) = logged.as_ref().err().map(|error| format!("{error:#}"));
        logged
    }

    /// Logs as one message those of `parts` that are new. A command, or an answer to a question, stays by itself.
    pub fn accept_together(&self, conversation: &Conversation, parts: Vec<Part>) -> Result<()> {
        self.sessions.refresh();
        let mut new = Vec::new();
        for part in parts {
            if !self.sessions.hold().has_seen(&part.message)? {
                new.push(part);
            }
        }
        let is_asked = || self.sessions.all().iter().any(|session| session.log().has_open_question());
        let stands_alone = |message: &Incoming| {
            slash::split(&message.text).is_some()
                || (Response::read(message.kind, &message.text).is_some() && is_asked())
                || self.answers_preview(conversation, message)
        };
        let messages = join(new, MAX_MESSAGE_BYTES, stands_alone);
        messages.into_iter().try_for_each(|message| self.accept(conversation, message).map(drop))
    }

    fn answers_preview(&self, conversation: &Conversation, message: &Incoming) -> bool {
        self.sessions.of(conversation).pop().is_some_and(|last| previews::is_answered_by(&last.log(), message))
    }

    /// Fails, with the cause, if a message that came now would not be taken.
    pub fn check(&self) -> Result<()> {
        self.store.workspace.ensure_present()?;
        self.sessions.refresh();
        let folder = self.store.workspace.path(OPEN_FOLDER);
        let probe = || tempfile::tempfile_in(&folder)?.write_all(b"\n");
        files::make_folder(&folder).and_then(|()| probe()).with_context(|| files::cannot_write(&folder))?;
        lock(&self.refusal).clone().map_or(Ok(()), |cause| Err(anyhow!(cause)))
    }

    fn log(&self, conversation: &Conversation, message: Incoming) -> Result<Option<Session>> {
        let mut message = slash::classify(message);
        if self.answers_preview(conversation, &message) {
            message.kind = MessageKind::Command;
        }
        let refusal = check_size(message_bytes(&message)).err();
        if refusal.is_some() {
            message = Incoming { text: String::new(), outside: None, ..message };
        }
        let masking = self.mask(&mut message);
        let (id, starts_anew) = (message.id.clone(), slash::is("/new", &message));
        // It acts as it arrives, so that it stops what came before it and nothing after.
        let stops = slash::is("/stop", &message) && !self.sessions.hold().has_seen(&message)?;
        let stopped = stops.then(|| self.lanes.stop_where(conversation, |_| true)).transpose()?;
        let stopped = stopped.map(|any| if any { "Stopped." } else { "There is nothing to stop." });

        // Held throughout, so that two copies of a message, or a message and a close, cannot cross.
        let mut held = self.sessions.hold();
        if held.has_seen(&message)? {
            return Ok(None);
        }
        let refusal = refusal.or_else(|| self.check_rate(&held.all, conversation, &message).err());
        if let Err(error) = contacts::note(&self.store, conversation, &message) {
            tracing::warn!("where the owner wrote from was not noted: {error:#}");
        }
        let mut events: Vec<Event> = [Event::Message(message)].into_iter().chain(masking).collect();
        if let Some(refusal) = &refusal {
            tracing::warn!("{}: a message was refused: {refusal}", conversation.channel);
        }
        let answer = refusal.map(|refusal| (refusal.to_string(), Outcome::Failed));
        if let Some((answer, outcome)) = answer.or(stopped.map(|answer| (answer.into(), Outcome::Answered))) {
            events.extend([Event::notice(Some(&id), answer), Event::ended(&id, outcome)]);
        }
        // In the same write, so that what comes next is certain to open a new session.
        events.extend(starts_anew.then_some(Event::Closed { reason: CloseReason::New }));
        held.append(conversation, events).map(Some)
    }

    /// Returns the notice that tells the owner of it, if any of their own words were masked.
    fn mask(&self, message: &mut Incoming) -> Option<Event> {
        let masker = &self.store.masker;
        message.outside = message.outside.as_ref().map(|outside| masker.mask(outside));
        // A password that an old note holds must reach `/forget` as it was typed.
        let is_forgetting = slash::is("/forget", message);
        let masked = if is_forgetting { masker.mask(&message.text) } else { masker.mask_prose(&message.text) };
        let typed = std::mem::replace(&mut message.text, masked);
        // A notice that names a command would be taken for its answer.
        let about = (message.kind == MessageKind::Speech).then_some(message.id.as_str());
        (typed != message.text).then(|| Event::notice(about, MASKED))
    }

    /// Only a runaway sender gets here, and would otherwise be answered at the owner's cost. Commands still work.
    fn check_rate(&self, sessions: &[Session], conversation: &Conversation, message: &Incoming) -> Result<()> {
        let now = self.store.clock.now();
        let hour = now - Duration::from_hours(1)..=now;
        let recent = sessions.iter().filter(|session| session.conversation == *conversation).map(|session| {
            let log = session.log();
            log.arrivals().rev().take(MAX_MESSAGES_AN_HOUR).take_while(|time| hour.contains(time)).count()
        });
        ensure!(
            message.kind == MessageKind::Command || recent.sum::<usize>() < MAX_MESSAGES_AN_HOUR,
            "That is more than {MAX_MESSAGES_AN_HOUR} messages in an hour, so this one is kept but not answered."
        );
        Ok(())
    }
}
