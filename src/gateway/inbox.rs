//! Taking a message in: once this returns, it is on disk and will be answered.

use std::io::Write;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;

use super::commands;
use super::core::{Core, first_error};
use crab_store::config::UsageError;
use crab_store::mutex::lock;
use crab_store::session::{
    CloseReason, Conversation, Event, Incoming, Log, MessageKind, OPEN_FOLDER, Outcome, Session,
};
use crab_store::workspace::files;

pub const MAX_MESSAGE_BYTES: usize = 256 * 1024;

const MAX_MESSAGES_AN_HOUR: usize = 2000;

const MASKED: &str = "I masked what looked like a password or key in your message, and have not kept it.";

pub(super) fn check_size(bytes: usize) -> Result<()> {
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

impl Core {
    /// Logs a message, unless it came before. Returns its session if it is new.
    pub(super) fn accept(&self, conversation: &Conversation, message: Incoming) -> Result<Option<Session>> {
        self.refresh();
        let logged = self.log_message(conversation, message);
        *lock(&self.refusal) = logged.as_ref().err().map(|error| format!("{error:#}"));
        logged
    }

    /// Fails, with the cause, if a message that came now would not be taken.
    pub(super) fn check_intake(&self) -> Result<()> {
        let workspace = &self.services.store.workspace;
        workspace.ensure_present()?;
        self.refresh();
        let folder = workspace.path(OPEN_FOLDER);
        let probe = || tempfile::tempfile_in(&folder)?.write_all(b"\n");
        files::make_folder(&folder).and_then(|()| probe()).with_context(|| files::cannot_write(&folder))?;
        lock(&self.refusal).clone().map_or(Ok(()), |cause| Err(anyhow::anyhow!(cause)))
    }

    fn log_message(&self, conversation: &Conversation, message: Incoming) -> Result<Option<Session>> {
        let masker = &self.services.store.masker;
        let mut message = super::commands::classify(message);
        if self.confirms_forgetting(conversation, &message) {
            message.kind = MessageKind::Command;
        }
        let refusal = check_size(message.text.len() + message.outside.as_ref().map_or(0, String::len)).err();
        if refusal.is_some() {
            message = Incoming { text: String::new(), outside: None, ..message };
        }
        // A password that an old note holds must reach `/forget` as it was typed.
        let is_forgetting = commands::is("/forget", &message);
        let masked = if is_forgetting { masker.mask(&message.text) } else { masker.mask_prose(&message.text) };
        // A notice that names a command would be taken for its answer.
        let about = (message.kind == MessageKind::Speech).then_some(message.id.as_str());
        let masking = (masked != message.text).then(|| Event::notice(about, MASKED));
        message.text = masked;
        message.outside = message.outside.map(|outside| masker.mask(&outside));
        let (id, starts_anew) = (message.id.clone(), commands::is("/new", &message));
        // It acts as it arrives, so that it stops what came before it and nothing after.
        let stops = commands::is("/stop", &message) && !self.is_repeat(&self.sessions(), &message)?;
        let stopped = stops.then(|| self.stop(conversation)).transpose()?;

        // Held throughout, so that two copies of a message, or a message and a close, cannot cross.
        let mut sessions = lock(&self.sessions);
        if self.is_repeat(&sessions, &message)? {
            return Ok(None);
        }
        let refusal = refusal.or_else(|| self.check_rate(&sessions, conversation, &message).err());
        if let Err(error) = self.note_contact(conversation, &message) {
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
        self.append_to_current(&mut sessions, conversation, events).map(Some)
    }

    fn is_repeat(&self, open: &[Session], message: &Incoming) -> Result<bool> {
        let holds_it = |session: &Session| session.log().message(&message.id).is_some();
        Ok(open.iter().any(holds_it) || self.seen.contains(message)?)
    }

    /// Only a runaway sender gets here, and would otherwise be answered at the owner's cost. Commands still work.
    fn check_rate(&self, sessions: &[Session], conversation: &Conversation, message: &Incoming) -> Result<()> {
        let now = self.services.store.clock.now();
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

    /// Appends to the conversation's open session, first replacing one that silence has ended.
    pub(super) fn append_to_current(
        &self,
        sessions: &mut Vec<Session>,
        conversation: &Conversation,
        events: Vec<Event>,
    ) -> Result<Session> {
        let mut current = sessions
            .iter()
            .rfind(|session| session.conversation == *conversation && session.log().closed().is_none())
            .cloned();
        let closes_it = events.iter().any(|event| matches!(event, Event::Closed { .. }));
        if let Some(overdue) = current.take_if(|session| !closes_it && self.is_overdue(session)) {
            overdue.append([Event::Closed { reason: CloseReason::Idle }])?;
        }
        let is_first = current.is_none();
        let session = current.unwrap_or_else(|| {
            self.share(Log::new(&self.services.store.workspace, conversation.clone(), &self.services.store.clock))
        });
        session.append(events)?;
        sessions.extend(is_first.then(|| session.clone()));
        Ok(session)
    }

    pub(super) fn idle_deadline(&self, session: &Session) -> Option<Timestamp> {
        let (idle, now) = (self.services.store.config.session.idle, self.services.store.clock.now());
        // A session whose last words lie well ahead is from before the clock was put back.
        session
            .log()
            .idle_deadline(idle)
            .map(|deadline| if deadline > now + idle * 2 { Timestamp::MIN } else { deadline })
    }

    pub(super) fn is_overdue(&self, session: &Session) -> bool {
        self.idle_deadline(session).is_some_and(|deadline| deadline <= self.services.store.clock.now())
    }

    /// Closes each open session that `wanted` accepts.
    pub(super) fn close(&self, reason: CloseReason, wanted: impl Fn(&Session) -> bool) -> Result<()> {
        let sessions = lock(&self.sessions);
        let open = sessions.iter().filter(|session| session.log().closed().is_none());
        first_error(open.filter(|session| wanted(session)).map(|session| session.append([Event::Closed { reason }])))
    }
}
