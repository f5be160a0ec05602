//! Starts a subagent. Its task is only logged here, and the gateway passes it on.

use anyhow::{Result, ensure};
use crab_model::object;
use crab_store::config::Job;
use crab_store::session::{Errand, Event, Log, Parcel, Recipient};
use crab_store::text;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::notebook::Memory;
use crate::tool::{About, Call, Effect, Form, Leads, Output, Permit, Place, Role, Tool, form, given, quoted};

const MAX_SUBAGENTS: usize = 3;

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
    fn about(&self) -> About {
        About {
            role: Some(Role::Stands),
            ..About::new::<Spawning>("spawn", "Start a subagent on a long task in the background. It reports here.")
        }
    }

    fn form(&self, _: &Memory, _: &str) -> Result<Form> {
        Ok(Form::of(object(json!({ "task": form::text() }))))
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
        let at_work =
            Log::subagents(&call.store.workspace).iter().filter(|(name, _)| call.processes.get(name).is_err()).count();
        ensure!(at_work < MAX_SUBAGENTS, "{MAX_SUBAGENTS} subagents are at work already");
        let report_to = Recipient::from(&call.session.conversation);
        let errand =
            Errand { job: Job::Subagent, model: given(model), report_to, outside: call.has_read_outside, plan: None };
        let name = text::random_id(5);
        let leeway = call.has_read_outside.then(|| {
            let log = call.session.log();
            Leads::of(&call.store.workspace, call.catalog, &log).leeway(&log, &task)
        });
        let parcel = Parcel::Spawn { task, errand, leeway: leeway.unwrap_or_default() };
        call.session.append([Event::Parcel { id: name.clone(), parcel }])?;
        Ok(format!("Subagent {name} has started. Its result will come to this conversation; do not wait for it.")
            .into())
    }
}
