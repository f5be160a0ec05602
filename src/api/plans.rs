//! The requests that make and steer plans.

use std::path::PathBuf;

use anyhow::Result;
use crab_store::session::Goal;
use crab_store::text;
use serde::{Deserialize, Serialize};

use super::request::{Caller, Request, unless_stopped};
use crate::runtime::plans::{self, Order};
use crate::runtime::{Runtime, with_progress};

/// Has a model draft a plan, which then waits for approval. Answers with its path.
#[derive(Serialize, Deserialize)]
pub struct DraftPlan(pub Goal);

impl Request for DraftPlan {
    type Answer = PathBuf;

    async fn answer(self, runtime: &Runtime, Caller { listener, stop }: Caller<'_>) -> Result<PathBuf> {
        let id = text::random_id(8);
        let (mut progress, watch) = (runtime.feed.follow(&id), |progress| runtime.feed.tell(&id, progress));
        let drafting = unless_stopped(stop, plans::draft(&runtime.plans, &id, &self.0, None, &watch));
        Ok(with_progress(&mut progress, listener, drafting).await?.path)
    }
}

/// For the plan at this path, and the prompt with this id if one is meant. Answers with the receipt.
#[derive(Serialize, Deserialize)]
pub struct SteerPlan(pub PathBuf, pub Order, pub Option<String>);

impl Request for SteerPlan {
    type Answer = String;

    async fn answer(self, runtime: &Runtime, _: Caller<'_>) -> Result<String> {
        crate::commands::steer_plan(runtime, &self.0, self.1, self.2.as_deref())
    }
}
