//! `/remind`, `/reminders`, `/snooze` and `/done`.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use crab_store::clock::Clock;
use crab_store::memory::Note;
use crab_store::session::{Incoming, Session};
use crab_store::workspace::Workspace;
use crab_store::{Store, text};

use crate::notebook::finish_now;
use crate::runtime::{HeldLedger, Keeper};
use crate::schedule::{self, Does, Reminded, Rule, Wish};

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

/// A button names its own reminder with a tag, before the words that are also returned.
fn last_reminded<'a>(
    ledger: &HeldLedger,
    clock: &Clock,
    session: &Session,
    words: &'a str,
) -> Result<(Reminded, &'a str)> {
    let (first, rest) = words.split_once(' ').unwrap_or((words, ""));
    let (tag, words) = if first.starts_with('#') { (Some(first), rest) } else { (None, words) };
    let last = ledger.with(|ledger| Ok(ledger.last_reminded(&session.conversation, tag)))?;
    let last = last.filter(|last| tag.is_some() || clock.now() < last.time + FRESH);
    let missing =
        if tag.is_some() { "I no longer have that reminder." } else { "No reminder has come here in the last day." };
    Ok((last.context(missing)?.value, words))
}

/// Sets a reminder for the chat that `message` came in.
pub struct Setter<'a> {
    pub store: &'a Store,
    pub session: &'a Session,
    pub message: &'a Incoming,
    /// Whether a gateway is there to fire it.
    pub is_served: bool,
}

impl Setter<'_> {
    pub fn remind(&self, words: &str) -> Result<String> {
        let clock = &self.store.clock;
        let (rule, text) = schedule::split_request(words.trim_start_matches("me "), clock.now(), &clock.zone())?;
        self.set(rule, text, false)
    }

    pub fn snooze(&self, ledger: &HeldLedger, words: &str) -> Result<String> {
        let clock = &self.store.clock;
        let (last, words) = last_reminded(ledger, clock, self.session, words)?;
        self.set(schedule::read_time(&snoozed_until(words), clock.now(), &clock.zone())?, last.text, last.outside)
    }

    fn set(&self, rule: Rule, text: String, outside: bool) -> Result<String> {
        let Store { config, workspace, clock, .. } = self.store;
        let to = config.channels.named(&self.session.conversation.channel).ok();
        let id = format!("r{:08x}", crab_recall::digest(&self.message.id) as u32);
        Wish { text, rule, to, does: Does::Remind, outside }.save(workspace, clock, Some(&id), self.is_served)
    }
}

pub fn list_or_cancel(workspace: &Workspace, clock: &Clock, words: &str) -> Result<String> {
    match words.strip_prefix("cancel ") {
        Some(which) => schedule::cancel(workspace, clock, which.trim()),
        None => Ok(schedule::listing(workspace, clock)?.to_string()),
    }
}

pub async fn done(keeper: &Keeper, ledger: &HeldLedger, session: &Session, words: &str) -> Result<String> {
    ensure!(
        words.is_empty() || words.starts_with('#'),
        "/done alone closes what last came up. For another task, just tell me."
    );
    let Store { workspace, clock, .. } = &*keeper.memory.store;
    let (last, _) = last_reminded(ledger, clock, session, words)?;
    let task = match last.tasks.as_slice() {
        [] => return Ok(format!("Done: {}", last.text)),
        [only] => Note::read(workspace, only)?,
        _ => return Ok("Which one? Tell me its name.".into()),
    };
    finish_now(&keeper.notebook().await?.for_session(&session.id), &task)
}
