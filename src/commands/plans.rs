//! `/plans`.

use std::path::Path;

use anyhow::{Result, bail};

use crate::plan::{self, Plan, Standing, view};
use crate::runtime::Runtime;
use crate::runtime::plans::{Order, steer};
use crate::tool::Disarmer;

const MOST_LISTED: usize = 30;

/// Returns the receipt.
pub fn steer_plan(runtime: &Runtime, path: &Path, order: Order, only: Option<&str>) -> Result<String> {
    let needs_gateway = !runtime.serving.is_here() && matches!(order, Order::Approve | Order::Skip | Order::Answer(_));
    let receipt = steer(&runtime.plans, path, order, only)?;
    Ok(receipt + if needs_gateway { " Its steps are taken only while `crab gateway` runs." } else { "" })
}

pub fn plans(runtime: &Runtime, words: &str) -> Result<String> {
    let (store, spending) = (&*runtime.store, Some(runtime.router.spending()));
    let (verb, rest) = words.split_once(char::is_whitespace).unwrap_or((words, ""));
    // Without a name, the one plan that needs the owner is meant, or else the only one.
    let find = |name: &str| match &view::all(store, spending)?[..] {
        [one, other, ..] if name.trim().is_empty() && one.needs_owner && !other.needs_owner => Ok(one.path.clone()),
        _ => plan::find(store, name),
    };
    let (path, order) = match verb.to_lowercase().as_str() {
        "" => return Ok(view::listing(&view::all(store, spending)?, MOST_LISTED)),
        "approve" | "resume" => (find(rest)?, Order::Approve),
        "cancel" => (find(rest)?, Order::Cancel),
        "pause" => (find(rest)?, Order::Pause),
        "skip" => (find(rest)?, Order::Skip),
        "answer" => match rest.split_once(": ") {
            Some((name, answer)) => (plan::find(store, name)?, Order::Answer(answer.into())),
            None => (find("")?, Order::Answer(rest.into())),
        },
        "show" => {
            let standing = Standing::of(store, spending, Plan::at(store, &find(rest)?)?)?;
            let whole = view::whole(store, &standing);
            return Ok(if standing.plan.outside { Disarmer::default().literal(&whole) } else { whole });
        }
        _ => bail!("Send /plans to see them, or /plans and show, approve, skip, pause or cancel, and a name."),
    };
    steer_plan(runtime, &path, order, None)
}
