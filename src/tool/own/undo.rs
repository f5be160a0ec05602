//! What /undo does, asked for in words.

use anyhow::{Context, Result, ensure};
use crab_store::session::Act;
use crab_store::text;
use schemars::JsonSchema;

use crate::notebook;
use crate::schedule;
use crate::tool::{About, Call, Effect, Output, Permit, Place, Role, Settles, Tool};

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
        let (workspace, clock) = (&call.store.workspace, &call.store.clock);
        let log = call.session.log().clone();
        let before = log.current_message().and_then(|current| log.messages_before(&current.id).next());
        let acts = before.map(|(_, message)| Act::all_in(&log, &message.id)).unwrap_or_default();
        let last_of = |role| {
            acts.iter().rfind(|act| act.has_worked()).filter(|act| call.catalog.role(act.call.tool()) == Some(role))
        };
        let stands = "I cannot take that back. /reminders cancels an alert or a brief, /plans cancels a plan, \
                      /timezone home ends a move, and your mail app deletes a draft.";
        ensure!(last_of(Role::Stands).or(last_of(Role::Messages)).is_none(), stands);
        let set = last_of(Role::Reminds);
        // A reminder that was moved would be lost altogether.
        let has_cancelled =
            set.is_some_and(|act| act.call.tool_arguments()["cancel"].as_str().is_some_and(|it| !it.is_empty()));
        ensure!(!has_cancelled, "I cannot take that back. Ask me to set the reminder as it was.");
        if let Some(words) = set.and_then(|act| Some(text::normalize(act.call.tool_arguments()["text"].as_str()?))) {
            let (all, _) = schedule::read_all(workspace, &clock.zone());
            let same = all.into_iter().filter(|it| text::normalize(&it.text) == words);
            let newest = same.max_by_key(|reminder| reminder.saved).context("That reminder is gone already.")?;
            return Ok(Output::receipt(schedule::cancel(workspace, clock, &newest.name())?));
        }
        // "That" is never a change from before the conversation turned to something else.
        let last = notebook::changes(workspace).last(|change| change.undoes.is_none())?;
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
