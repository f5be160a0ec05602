//! What /undo does, asked for in words.

use anyhow::{Context, Result, ensure};
use crab_store::session::{Act, Incoming, Log};
use crab_store::{Store, text};
use jiff::Timestamp;
use schemars::JsonSchema;

use crate::notebook;
use crate::schedule::{self, Reminder};
use crate::tool::{About, Call, Catalog, Effect, Output, Permit, Place, Role, Settles, Tool};

pub const CANNOT_UNDO: &str = "I cannot take that back. /reminders cancels a reminder, an alert or a brief, /plans cancels \
                               a plan, /timezone home ends a move, and your mail app deletes a draft.";

pub struct Undo;

#[derive(JsonSchema)]
struct Nothing {}

#[async_trait::async_trait]
impl Tool for Undo {
    fn about(&self) -> About {
        About {
            intents: &[("undo", &[])],
            names_notes: true,
            settles: Settles::Everything,
            ..About::new::<Nothing>("undo", "Take back your last change.")
        }
    }

    fn effects(&self, _: &Call<'_>) -> Result<Vec<Effect>> {
        Ok(vec![Effect::Write(Place::Memory)])
    }

    fn deed(&self, _: &Call<'_>) -> Result<String> {
        Ok("take back my last change".into())
    }

    async fn run(&self, call: &Call<'_>, _: Permit) -> Result<Output> {
        let log = call.session.log().clone();
        let before = log.current_message().and_then(|current| log.messages_before(&current.id).next());
        if let Some(before) = before
            && let Some(receipt) = undo_beyond_memory(call.store, call.catalog, &log, before)?
        {
            return Ok(Output::receipt(receipt));
        }
        // "That" is never a change from before the conversation turned to something else.
        let last = notebook::last_change(&call.store.workspace)?;
        let is_meant = last.is_some_and(|last| {
            last.value.session.as_deref() == Some(log.id()) || before.is_none_or(|(time, _)| last.time >= time)
        });
        ensure!(
            is_meant,
            "I have changed nothing just now. /undo takes back the last change, and /forget erases what you said."
        );
        Ok(Output::receipt(notebook::undo(&call.notebook().await?, None).await?))
    }
}

/// Takes back what the turn of `message` did last, if that is in no log of changes. Nothing if it did no such thing.
pub fn undo_beyond_memory(
    store: &Store,
    catalog: &Catalog,
    log: &Log,
    (asked, message): (Timestamp, &Incoming),
) -> Result<Option<String>> {
    let (Store { workspace, clock, .. }, acts) = (store, Act::all_in(log, &message.id));
    let Some(act) = acts.iter().rfind(|act| act.has_worked()) else { return Ok(None) };
    let (role, arguments) = (catalog.role(act.call.tool()), act.call.tool_arguments());
    ensure!(!matches!(role, Some(Role::Stands | Role::Messages)), CANNOT_UNDO);
    if role != Some(Role::Reminds) {
        return Ok(None);
    }
    // A reminder that was moved would be lost altogether.
    let has_cancelled = arguments["cancel"].as_str().is_some_and(|it| !it.is_empty());
    ensure!(!has_cancelled, "I cannot take that back. Ask me to set the reminder as it was.");
    let Some(words) = arguments["text"].as_str().map(text::normalize) else { return Ok(None) };
    // An older one may have the same words, so the time on the receipt must be its own too.
    let receipt = act.result.map_or("", |result| &result.text);
    let is_it = |reminder: &Reminder| {
        let mut firsts = [reminder.rule.start(), reminder.rule.after(asked)].into_iter().flatten();
        text::normalize(&reminder.text) == words && firsts.any(|first| receipt.contains(&schedule::shown(clock, first)))
    };
    let same = schedule::read_all(workspace, &clock.zone()).0.into_iter().filter(is_it);
    let newest = same.max_by_key(|reminder| reminder.saved).context("That reminder is gone already.")?;
    schedule::cancel(workspace, clock, &newest.name()).map(Some)
}
