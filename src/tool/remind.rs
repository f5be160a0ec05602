//! `remind`: the model passes on the owner's words for the time, and code works it out.

use anyhow::{Context, Result};
use schemars::JsonSchema;
use serde::Deserialize;

use super::call::given;
use super::{Call, Effect, Output, Permit, Place, Tool};
use crate::model::{Profile, ToolSpec};
use crate::schedule::{self, Wish};

pub struct Remind;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct Arguments {
    text: Option<String>,
    /// As said, in English: "Tuesday at 9", "in 20 minutes", "45 minutes before 3 May 15:00", "every other Friday". Or cron
    when: Option<String>,
    /// Run text as a prompt each time
    job: Option<bool>,
    channel: Option<String>,
    timezone: Option<String>,
    /// A reminder's name
    cancel: Option<String>,
}

#[derive(JsonSchema)]
#[expect(dead_code, reason = "parsed as `Arguments`")]
struct Plain {
    text: String,
    when: String,
}

/// Nothing if the call does not add a reminder.
fn wish(call: &Call<'_>) -> Result<Option<Wish>> {
    let Arguments { text, when, job, channel, timezone, .. } = call.parse()?;
    let Some(text) = given(text) else { return Ok(None) };
    let (clock, channels) = (&call.services.clock, &call.services.config.channels);
    let zone = given(timezone).map(|name| schedule::zone_named(&name)).transpose()?;
    let when = given(when).context("say `when`")?;
    let rule = schedule::read_time(&when, clock.now(), zone.as_ref().unwrap_or(&clock.zone()))?;
    let rule = schedule::Rule { is_pinned: rule.is_pinned || zone.is_some(), ..rule };
    let named = given(channel).map(|name| channels.named(&name)).transpose()?;
    let to = named.or(channels.named(&call.session.conversation.channel).ok());
    Ok(Some(Wish { text, rule, to, is_job: job == Some(true) }))
}

#[async_trait::async_trait]
impl Tool for Remind {
    fn spec(&self, model: &Profile) -> Option<ToolSpec> {
        Some(match model.small {
            true => super::spec::<Plain>("remind", "Set a reminder, only when asked to."),
            false => super::spec::<Arguments>("remind", "Set, cancel or (with no arguments) list reminders."),
        })
    }

    fn effects(&self, call: &Call<'_>) -> Result<Vec<Effect>> {
        let when = call.parse::<Arguments>()?.when.unwrap_or_default();
        let adding = wish(call)?.map(|wish| match wish.is_job {
            true => Effect::Write(Place::Memory),
            // A series that the owner did not word could go on for ever.
            false => call.writing([&*wish.text].into_iter().chain(wish.rule.repeat.as_ref().map(|_| &*when))),
        });
        let cancelling = given(call.parse::<Arguments>()?.cancel).map(|_| Effect::Write(Place::Memory));
        Ok([Effect::Read].into_iter().chain(adding).chain(cancelling).collect())
    }

    async fn run(&self, call: &Call<'_>, _: Permit) -> Result<Output> {
        let (workspace, clock) = (&call.services.workspace, &call.services.clock);
        let mut receipts = Vec::new();
        let cancel = given(call.parse::<Arguments>()?.cancel);
        receipts.extend(cancel.map(|name| schedule::cancel(workspace, clock, &name)).transpose()?);
        receipts.extend(wish(call)?.map(|wish| wish.save(workspace, clock, None, call.tools.has_gateway)).transpose()?);
        if receipts.is_empty() {
            return Ok(schedule::listing(workspace, clock)?.to_string().into());
        }
        Ok(Output { text: receipts.join("\n"), outside: false, is_receipt: true })
    }
}
