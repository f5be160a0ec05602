//! Moves the owner's clock, and their reminders with it.

use anyhow::Result;
use crab_store::Store;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::schedule;
use crate::tool::{About, Call, Effect, Output, Permit, Role, Tool, quoted};

pub struct MoveZone;

#[derive(Deserialize, JsonSchema)]
struct Moving {
    /// Such as Asia/Tokyo, or "home"
    zone: String,
}

#[async_trait::async_trait]
impl Tool for MoveZone {
    fn about(&self) -> About {
        About {
            intents: &[("time_zone", &[])],
            role: Some(Role::Stands),
            ..About::new::<Moving>("time_zone", "Follow the owner to another time zone, with their reminders.")
        }
    }

    /// A reminder that comes at the wrong hour cannot be taken back, so the place must be one that the owner named.
    fn effects(&self, call: &Call<'_>) -> Result<Vec<Effect>> {
        let place = call.parse::<Moving>()?.zone.rsplit('/').next().unwrap_or_default().replace('_', " ");
        Ok(vec![call.writing([&*place])])
    }

    fn deed(&self, call: &Call<'_>) -> Result<String> {
        Ok(format!("move your time zone, and your reminders with it, to {}", quoted(&call.parse::<Moving>()?.zone)))
    }

    async fn run(&self, call: &Call<'_>, _: Permit) -> Result<Output> {
        let Store { workspace, clock, .. } = call.store;
        Ok(Output::receipt(schedule::move_to(workspace, clock, &call.parse::<Moving>()?.zone)?))
    }
}
