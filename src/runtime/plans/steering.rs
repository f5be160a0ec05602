//! What the owner tells a plan to do.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use crab_model::dollars;
use crab_store::mutex::lock;
use crab_store::text;
use crab_store::workspace::files;
use serde::{Deserialize, Serialize};

use super::desk::Plans;
use super::tending::halt_unwanted;
use crate::notebook::version_of;
use crate::plan::course::{End, Entry, Verdict};
use crate::plan::{Plan, Prompt, Standing, Status};

#[derive(Serialize, Deserialize)]
pub enum Order {
    /// Says yes to the first thing that it waits for.
    Approve,
    Cancel,
    Pause,
    /// Leaves out the step that needs the owner.
    Skip,
    /// To its question, or else as advice for a step that is stuck.
    Answer(String),
    /// Replaces the note, unless that is no longer this `version`.
    Edit {
        version: String,
        text: String,
    },
}

/// `only` names the prompt that is meant, if not all are. Returns the receipt.
pub fn steer(plans: &Plans, path: &Path, order: Order, only: Option<&str>) -> Result<String> {
    let (_deciding, store) = (lock(&plans.desk.deciding), &*plans.store);
    if let Order::Edit { version, text } = &order {
        let content = store.masker.mask_prose(&text::with_lf(text));
        let plan = Plan::parse(store, path, &content).context("That was not saved")?;
        files::update(&store.workspace.path(path), |saved| {
            let is_same = saved.is_some_and(|saved| version_of(saved) == *version);
            ensure!(
                is_same,
                "The plan has changed since you opened it, so your edit was not saved. Your text is still here."
            );
            Ok(Some(content.clone()))
        })?;
        plans.wake(&plan, true);
        return Ok("Saved.".into());
    }
    let stops = matches!(order, Order::Cancel | Order::Pause);
    let read = || match plans.standing(path) {
        Err(_) if stops => Standing::of(store, None, Plan::without_steps(store, path)?),
        read => read,
    };
    let standing = read()?;
    let (plan, name) = (&standing.plan, standing.plan.name());
    ensure!(!plan.status.has_ended() && !plan.is_put_away(), "The plan “{name}” has ended.");
    let mut prompts = standing.prompts();
    prompts.retain(|prompt| only.is_none_or(|id| id == standing.id_of(*prompt)));
    let is_question = |prompt: &&Prompt<'_>| matches!(prompt, Prompt::Question(..));
    let stuck = prompts.iter().find(|prompt| matches!(prompt, Prompt::Stuck(..)));
    let receipt = match order {
        Order::Cancel => {
            plan.set(store, "status", Status::Cancelled).map(|()| format!("Cancelled the plan “{name}”."))?
        }
        Order::Pause => {
            ensure!(plan.status == Status::Active, "The plan “{name}” is not running.");
            plan.set(store, "status", Status::Paused)
                .map(|()| format!("Paused the plan “{name}”. Approve it to go on."))?
        }
        Order::Approve if plan.status != Status::Active => {
            plan.set(store, "status", Status::Active).map(|()| format!("The plan “{name}” is under way."))?
        }
        Order::Approve => {
            // A yes is for one thing, and first for what the owner has been asked. A diff must have been seen.
            let is_seen =
                |prompt: &Prompt<'_>| only.is_some() || standing.course.told.contains(&standing.id_of(*prompt));
            let mut open = Vec::from_iter(
                prompts.iter().filter(|it| !is_question(it) && (is_seen(it) || !matches!(it, Prompt::Diff))),
            );
            open.sort_by_key(|prompt| !is_seen(prompt));
            let first = open.first().with_context(|| format!("The plan “{name}” waits for no approval."))?;
            approve(plans, &standing, **first)?
                + open.get(1).map_or("", |_| " Something else in it still waits for you.")
        }
        Order::Skip => match stuck.or(prompts.iter().find(is_question)) {
            Some(Prompt::Stuck(step, _) | Prompt::Question(step, _)) => {
                plan.mark(store, step, '-').map(|()| format!("The plan “{name}” goes on without {}.", step.label()))?
            }
            _ => bail!("No step of the plan “{name}” needs you. To leave one out, tick its box in the note."),
        },
        Order::Answer(words) => {
            let words = store.masker.mask_prose(words.trim());
            ensure!(!words.is_empty(), "The answer is empty.");
            let entry = match prompts.iter().find(is_question).or(stuck) {
                Some(Prompt::Question(_, attempt)) => {
                    Entry::Ended { number: attempt.number, end: End::new(Verdict::Held, words) }
                }
                Some(Prompt::Stuck(step, _)) => Entry::Reset { step: step.key(), advice: Some(words) },
                _ => bail!("The plan “{name}” waits for no answer."),
            };
            plans.record(plan, entry).map(|()| format!("The plan “{name}” has your answer, and goes on."))?
        }
        Order::Edit { .. } => unreachable!("it was dealt with above"),
    };
    halt_unwanted(plans, &read()?)?;
    plans.wake(plan, true);
    Ok(receipt)
}

fn approve(plans: &Plans, standing: &Standing, prompt: Prompt<'_>) -> Result<String> {
    let (store, plan) = (&*plans.store, &standing.plan);
    Ok(match prompt {
        Prompt::Stuck(step, _) => {
            plans.record(plan, Entry::Reset { step: step.key(), advice: None })?;
            format!("I will try {} again.", step.label())
        }
        Prompt::Budget if standing.is_out_of_money() => {
            let budget = dollars(standing.spent + plan.budget.max(0.01));
            plan.set(store, "budget", &budget).map(|()| format!("Its budget is now {budget}."))?
        }
        Prompt::Budget => {
            let most = standing.steps_taken() + plan.max_steps.max(1);
            plan.set(store, "max_steps", most).map(|()| format!("It may now take {most} tries at steps."))?
        }
        Prompt::Diff => plans.record(plan, Entry::Accepted).map(|()| "I will apply its changes.".to_owned())?,
        Prompt::Start | Prompt::Question(..) => unreachable!("neither is approved here"),
    })
}
