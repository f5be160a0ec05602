//! What code answers about reminders with no model: `/remind`, `/reminders`, `/snooze`, `/done` and `/timezone`.

use std::time::Duration;

use anyhow::{Context, Result};

use super::core::Core;
use crate::notebook::{Intent, NoteRef, new_change_id};
use crate::schedule::{self, Wish};
use crab_store::memory::Note;
use crab_store::session::{Incoming, Session};
use crab_store::text;

/// How long `/snooze` and `/done` refer to a reminder.
const FRESH: Duration = Duration::from_hours(24);

/// What follows `/snooze`, as a phrase for a time.
fn snoozed_until(words: &str) -> String {
    let words = text::normalize(words);
    let words = words.trim_start_matches("for ");
    match words.strip_prefix("until ").or(words.strip_prefix("till ")) {
        Some(hour) if hour.parse::<u8>().is_ok() => format!("at {hour}"),
        Some(until) => until.into(),
        None if words.is_empty() => "in 15 minutes".into(),
        None if words.parse::<u16>().is_ok() => format!("in {words} minutes"),
        None => schedule::read_span(words).map_or(words.into(), |_| format!("in {words}")),
    }
}

impl Core {
    /// Nothing if the message is not about reminders.
    pub(super) async fn reminder_command(
        &self,
        session: &Session,
        message: &Incoming,
        name: &str,
        rest: &str,
    ) -> Result<Option<String>> {
        let (workspace, clock) = (&self.services.store.workspace, &self.services.store.clock);
        let set = |rule, text, outside| {
            let to = self.services.store.config.channels.named(&session.conversation.channel).ok();
            let id = format!("r{:08x}", crab_recall::digest(&message.id) as u32);
            Wish { text, rule, to, is_job: false, outside }.save(workspace, clock, Some(&id), self.is_gateway)
        };
        let last = || {
            let last = self.with_ledger(|ledger| Ok(ledger.last_reminded(&session.conversation)))?;
            last.filter(|last| clock.now() < last.time + FRESH).context("No reminder has come here in the last day.")
        };
        Ok(Some(match name {
            "/remind" => {
                let (rule, text) = schedule::split_request(rest.trim_start_matches("me "), clock.now(), &clock.zone())?;
                set(rule, text, false)?
            }
            "/reminders" => match rest.strip_prefix("cancel ") {
                Some(which) => schedule::cancel(workspace, clock, which.trim())?,
                None => schedule::listing(workspace, clock)?.to_string(),
            },
            "/snooze" => {
                let last = last()?.value;
                set(schedule::read_time(&snoozed_until(rest), clock.now(), &clock.zone())?, last.text, last.outside)?
            }
            "/done" => {
                anyhow::ensure!(
                    rest.is_empty(),
                    "/done alone closes what last came up. For another task, just tell me."
                );
                let last = last()?.value;
                self.mark_done(session, &last.text, &last.tasks).await?
            }
            "/timezone" if rest.is_empty() => schedule::whereabouts(clock),
            "/timezone" => schedule::move_to(workspace, clock, rest)?,
            _ => return Ok(None),
        }))
    }

    async fn mark_done(&self, session: &Session, text: &str, tasks: &[std::path::PathBuf]) -> Result<String> {
        let (workspace, clock) = (&self.services.store.workspace, &self.services.store.clock);
        let [only] = tasks else {
            return Ok(if tasks.is_empty() { format!("Done: {text}") } else { "Which one? Tell me its name.".into() });
        };
        let task = Note::read(workspace, only)?;
        let intent = Intent::Finish { id: new_change_id(), note: NoteRef::from(&task), day: clock.today() };
        crate::notebook::carry_out(&self.notebook().await?.for_session(&session.id), &[intent], clock.now())?;
        Ok(format!("Done: {}", task.name()))
    }
}
