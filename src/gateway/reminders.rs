//! What code answers about reminders with no model: `/remind`, `/reminders`, "snooze" and "done".

use std::time::Duration;

use anyhow::{Context, Result};

use super::core::Core;
use crate::config::Job;
use crate::memory::Note;
use crate::notebook::{Intent, NoteRef, new_change_id};
use crate::schedule::{self, Wish};
use crate::session::{Conversation, Incoming, Log, MessageKind, Session};
use crate::text;

/// How long "snooze" and "done" refer to a reminder.
const FRESH: Duration = Duration::from_hours(24);

enum Reply {
    Done,
    /// Until when.
    Snooze(String),
    /// "Remind me…", which a small model would only pretend to do.
    Remind(String),
}

impl Core {
    fn reply_in(message: &Incoming) -> Option<Reply> {
        let typed = message.text.trim();
        let words = text::normalize(Some(typed).filter(|typed| typed.len() < 300)?);
        let words = words.trim_end_matches(['.', '!']);
        if let Some(rest) = words.strip_prefix("snooze").filter(|rest| rest.is_empty() || rest.starts_with(' ')) {
            let rest = rest.trim().trim_start_matches("it").trim().trim_start_matches("for ");
            let when = match rest.strip_prefix("until ").or(rest.strip_prefix("till ")) {
                Some(hour) if hour.parse::<u8>().is_ok() => format!("at {hour}"),
                Some(until) => until.into(),
                None if rest.is_empty() => "in 15 minutes".into(),
                None if rest.parse::<u16>().is_ok() => format!("in {rest} minutes"),
                None => schedule::read_span(rest).map_or(rest.into(), |_| format!("in {rest}")),
            };
            return Some(Reply::Snooze(when));
        } else if words.trim_start_matches("please ").starts_with("remind me ") {
            let request = typed.split_whitespace().skip_while(|word| !word.eq_ignore_ascii_case("me")).skip(1);
            return Some(Reply::Remind(request.collect::<Vec<_>>().join(" ")));
        }
        ["done", "did it", "all done", "✅"]
            .contains(
                &words.trim_end_matches("thanks").trim_end_matches("thank you").trim_end_matches([',', '.', '!', ' ']),
            )
            .then_some(Reply::Done)
    }

    /// Whether code answers this message, though it is no slash command.
    pub(super) fn is_about_reminder(&self, conversation: &Conversation, message: &Incoming) -> Result<bool> {
        let Some(reply) = Self::reply_in(message).filter(|_| message.kind == MessageKind::Speech) else {
            return Ok(false);
        };
        let (services, clock) = (&self.services, &self.services.clock);
        let current = self.sessions_of(conversation).pop().map(|session| session.log().clone());
        if let Reply::Remind(request) = &reply {
            let models = services.router.profiles(Job::Chat, current.as_ref().and_then(Log::chosen_model));
            let is_small = models.is_ok_and(|models| models[0].small);
            return Ok(is_small && schedule::split_request(request, clock.now(), clock.zone()).is_some());
        }
        let last = self.with_ledger(|ledger| Ok(ledger.last_reminded(conversation)))?;
        let Some((time, ..)) = last.filter(|(time, ..)| clock.now() < *time + FRESH) else { return Ok(false) };
        // After other talk, "done" is about that.
        let current = current.unwrap_or_else(|| Log::new(&services.workspace, conversation.clone(), clock));
        let logs = [current.previous(&services.workspace), Some(current)];
        let has_talked = logs.iter().flatten().any(|log| log.speech().any(|said| said.time > time));
        Ok(!has_talked || matches!(reply, Reply::Snooze(_)))
    }

    /// Nothing if the message is not about reminders.
    pub(super) async fn reminder_command(
        &self,
        session: &Session,
        message: &Incoming,
        name: &str,
        rest: &str,
    ) -> Result<Option<String>> {
        let (workspace, clock) = (&self.services.workspace, &self.services.clock);
        let set = |rule, text| {
            let to = self.services.config.channels.named(&session.conversation.channel).ok();
            let id = format!("r{:08x}", crate::recall::digest(&message.id) as u32);
            Wish { text, rule, to, is_job: false }.save(workspace, clock, Some(&id), self.is_gateway)
        };
        let remind = |request: &str| {
            let split = schedule::split_request(request.trim_start_matches("me "), clock.now(), clock.zone());
            split
                .context("Say when and what: /remind Tuesday at 9 to call mum")
                .and_then(|(rule, text)| set(rule, text))
        };
        let last = || {
            self.with_ledger(|ledger| ledger.last_reminded(&session.conversation).context("No reminder has come here."))
        };
        Ok(Some(match (name, Self::reply_in(message)) {
            ("/remind", _) => remind(rest)?,
            ("/reminders", _) => match rest.strip_prefix("cancel ") {
                Some(which) => schedule::cancel(workspace, clock, which.trim())?,
                None => schedule::listing(workspace, clock)?.to_string(),
            },
            ("", Some(Reply::Remind(request))) => remind(&request)?,
            ("", Some(Reply::Snooze(when))) => set(schedule::read_time(&when, clock.now(), clock.zone())?, last()?.1)?,
            ("", Some(Reply::Done)) => {
                let (_, text, tasks) = last()?;
                self.mark_done(session, &text, &tasks).await?
            }
            _ => return Ok(None),
        }))
    }

    async fn mark_done(&self, session: &Session, text: &str, tasks: &[std::path::PathBuf]) -> Result<String> {
        let (workspace, clock) = (&self.services.workspace, &self.services.clock);
        let [only] = tasks else {
            return Ok(if tasks.is_empty() { format!("Done: {text}") } else { "Which one? Tell me its name.".into() });
        };
        let task = Note::read(workspace, only)?;
        let intent = Intent::Finish { id: new_change_id(), note: NoteRef::from(&task), day: clock.today() };
        self.notebook().await?.for_session(&session.id).carry_out(&[intent], clock.now())?;
        Ok(format!("Done: {}", task.name()))
    }
}
