//! Lists the subagents at work, or cancels one.

use anyhow::{Result, ensure};
use crab_store::session::{Event, Log, Parcel, new_id};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::tool::{About, Call, Effect, Output, Permit, Place, Tool, given, quoted};

pub struct Subagents;

#[derive(Deserialize, JsonSchema)]
struct Managing {
    /// A subagent's name
    cancel: Option<String>,
}

#[async_trait::async_trait]
impl Tool for Subagents {
    fn about(&self) -> About {
        About::new::<Managing>("subagents", "List the subagents at work, or cancel one.")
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
