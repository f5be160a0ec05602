//! `message`, `spawn` and `subagents`. They only append to the log; the gateway passes it on.

use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::Deserialize;

use super::call::given;
use super::leads::Leads;
use super::{Call, Disarmer, Effect, Form, Output, Permit, Place, Tool, menu, quoted, spec};
use crate::notebook::Memory;
use crab_model::{ToolSpec, object};
use crab_store::config::Job;
use crab_store::session::{Errand, Event, Log, Parcel, Recipient, new_id};
use crab_store::text;

const MAX_SUBAGENTS: usize = 3;

pub struct Message;

#[derive(Deserialize, JsonSchema)]
struct Sending {
    text: String,
    /// nostr, telegram or email. Default: where the owner last wrote
    channel: Option<String>,
}

#[async_trait::async_trait]
impl Tool for Message {
    fn spec(&self) -> ToolSpec {
        spec::<Sending>("message", "Send the owner a note on a channel, such as their phone or email.")
    }

    fn effects(&self, call: &Call<'_>) -> Result<Vec<Effect>> {
        let Sending { text, channel } = call.parse()?;
        ensure!(!text.trim().is_empty(), "the message is empty");
        given(channel).map(|name| call.store.config.channels.named(&name)).transpose()?;
        Ok(vec![Effect::Write(Place::Inbox)])
    }

    fn deed(&self, call: &Call<'_>) -> Result<String> {
        let Sending { text, channel } = call.parse()?;
        let channel = given(channel).map(|name| format!(" on {}", name.to_lowercase()));
        Ok(format!("send you {}{}", quoted(&text), channel.unwrap_or_default()))
    }

    async fn run(&self, call: &Call<'_>, _: Permit) -> Result<Output> {
        let Sending { text, channel } = call.parse()?;
        let to = Recipient { channel: given(channel).map(|name| name.to_lowercase()), chat: None };
        let text =
            if call.has_read_outside { Disarmer::sending(call.memory, call.session, &to).text(&text) } else { text };
        let parcel = Parcel::Message { to, text, outside: call.has_read_outside };
        call.session.append([Event::Parcel { id: new_id(), parcel }])?;
        let waits = !call.tools.is_served && !call.store.config.channels.names().is_empty();
        Ok(if waits { "It will be sent once `crab gateway` runs." } else { "It is on its way." }.to_owned().into())
    }
}

pub struct Spawn;

#[derive(Deserialize, JsonSchema)]
struct Spawning {
    /// All that it needs to know, since it does not see this conversation
    task: String,
    /// A name under `models` in the configuration, if the owner asked for one
    model: Option<String>,
}

#[async_trait::async_trait]
impl Tool for Spawn {
    fn spec(&self) -> ToolSpec {
        spec::<Spawning>("spawn", "Start a subagent on a long task in the background. It reports here.")
    }

    fn form(&self, _: &Memory, _: &str) -> Result<Form> {
        Ok(Form::of(object(serde_json::json!({ "task": menu::text() }))))
    }

    /// It inherits the session's mark, and some of its leeway, so starting it allows nothing new. A model of
    /// its choice may be at another provider, though.
    fn effects(&self, call: &Call<'_>) -> Result<Vec<Effect>> {
        let Spawning { task, model } = call.parse()?;
        ensure!(call.session.log().errand().is_none(), "work in the background cannot start more of it");
        ensure!(!task.trim().is_empty(), "the task is empty");
        let named = &call.store.config.models;
        let model = given(model);
        ensure!(model.as_ref().is_none_or(|name| named.contains_key(name)), "the named models are: {:?}", named.keys());
        Ok([Effect::Write(Place::Scratch)].into_iter().chain(model.map(|_| Effect::Send)).collect())
    }

    fn deed(&self, call: &Call<'_>) -> Result<String> {
        let Spawning { task, model } = call.parse()?;
        let model = given(model).map(|name| format!(" on the model {}", quoted(&name)));
        Ok(format!("give the task {} to a subagent{}", quoted(&task), model.unwrap_or_default()))
    }

    async fn run(&self, call: &Call<'_>, _: Permit) -> Result<Output> {
        let Spawning { task, model } = call.parse()?;
        let at_work = Log::subagents(&call.store.workspace).len();
        ensure!(at_work < MAX_SUBAGENTS, "{MAX_SUBAGENTS} subagents are at work already");
        let report_to = Recipient::from(&call.session.conversation);
        let errand = Errand { job: Job::Subagent, model: given(model), report_to, outside: call.has_read_outside };
        let name = text::random_id(5);
        let leeway = call.has_read_outside.then(|| {
            let log = call.session.log();
            Leads::of(&call.store.workspace, &log).leeway(&log, &task)
        });
        let parcel = Parcel::Spawn { task, errand, leeway: leeway.unwrap_or_default() };
        call.session.append([Event::Parcel { id: name.clone(), parcel }])?;
        Ok(format!("Subagent {name} has started. Its result will come to this conversation; do not wait for it.")
            .into())
    }
}

pub struct Subagents;

#[derive(Deserialize, JsonSchema)]
struct Managing {
    /// A subagent's name
    cancel: Option<String>,
}

#[async_trait::async_trait]
impl Tool for Subagents {
    fn spec(&self) -> ToolSpec {
        spec::<Managing>("subagents", "List the subagents at work, or cancel one.")
    }

    fn effects(&self, call: &Call<'_>) -> Result<Vec<Effect>> {
        Ok(vec![given(call.parse::<Managing>()?.cancel).map_or(Effect::Read, |_| Effect::Write(Place::Memory))])
    }

    fn deed(&self, call: &Call<'_>) -> Result<String> {
        let name = given(call.parse::<Managing>()?.cancel);
        Ok(name.map_or("list the subagents".into(), |name| format!("cancel the subagent {}", quoted(&name))))
    }

    async fn run(&self, call: &Call<'_>, _: Permit) -> Result<Output> {
        let at_work = Log::subagents(&call.store.workspace);
        let Some(chat) = given(call.parse::<Managing>()?.cancel) else {
            // Another session may have written a task after reading outside content.
            return Ok(Output::marked(format!("At work: {at_work:?}"), !at_work.is_empty()));
        };
        ensure!(at_work.iter().any(|(name, _)| *name == chat), "no subagent of that name is at work");
        call.session.append([Event::Parcel { id: new_id(), parcel: Parcel::Cancel { chat } }])?;
        Ok("Cancelled.".to_owned().into())
    }
}
