//! What a plan says to the owner. Each message comes with whether it holds outside content.

use crab_store::{Store, text};

use crate::plan::course::{End, Verdict};
use crate::plan::{Does, Prompt, Standing, Step, view};
use crate::tool::{Disarmer, quoted};

const RESULT_TOKENS: usize = 1500;

/// The results of these steps, each after a blank line.
fn results<'a>(standing: &Standing, steps: impl IntoIterator<Item = &'a Step>) -> (String, bool) {
    let ends = steps.into_iter().filter(|step| step.does.is_effort()).filter_map(|step| standing.result(step));
    let ends: Vec<&End> = ends.filter(|end| !end.text.is_empty()).collect();
    let texts = ends.iter().map(|end| format!("\n\n{}", text::clip(&end.text, RESULT_TOKENS)));
    (texts.collect(), standing.plan.outside || ends.iter().any(|end| end.outside))
}

/// A step that asks or tells comes with the results that it waited for.
pub(super) fn of_step(standing: &Standing, step: &Step) -> (String, bool) {
    let (results, outside) = results(standing, step.after.iter().map(|at| &standing.plan.steps[*at]));
    (format!("From the plan “{}”:{results}\n\n{}", standing.plan.name(), step.text), outside)
}

pub(super) fn of_prompt(store: &Store, standing: &Standing, prompt: Prompt<'_>) -> (String, bool) {
    let (plan, name) = (&standing.plan, standing.plan.name());
    let command = |verb: &str| format!("/plans {verb} {name}");
    match prompt {
        Prompt::Start => {
            let whole = view::whole(store, standing);
            let whole = if plan.outside { Disarmer::default().literal(&whole) } else { whole };
            (
                format!("I propose a plan: {whole}\n\nShall I start? Answer yes or no, or send {}", command("approve")),
                plan.outside,
            )
        }
        Prompt::Question(step, _) => {
            let (text, outside) = of_step(standing, step);
            (format!("{text}\n\nReply now, or send this at any time: {}: your answer", command("answer")), outside)
        }
        Prompt::Stuck(step, attempt) => {
            let (cause, outside) = attempt.end.as_ref().map_or(("", false), |end| (&end.text, end.outside));
            let is_blocked = attempt.end.as_ref().is_some_and(|end| end.verdict == Verdict::Blocked);
            let text = format!(
                "The plan “{name}” is stuck at the step {}{}. {}\n\nShall I try it again? Answer yes or say how, or send {}, {} or {}",
                step.label(),
                if is_blocked { "" } else { ", which I have tried twice and then another way" },
                text::clip(cause, RESULT_TOKENS / 4),
                command("approve"),
                command("skip"),
                command("cancel"),
            );
            (text, outside || plan.outside)
        }
        Prompt::Budget => {
            let (used, command) = (view::budget(standing), command("approve"));
            (
                format!(
                    "The plan “{name}” has stopped. {used}\n\nMay it use as much again? Answer yes or no, or send {command}"
                ),
                plan.outside,
            )
        }
        Prompt::Diff => {
            let text = format!(
                "The plan “{name}” has done its work.\n{}\nThe whole diff is {}.\n\nShall I apply it to {}? Answer yes or no, or send {}",
                standing.course.offer.as_ref().map_or("", |offer| &offer.shown),
                plan.diff_path().display(),
                quoted(plan.repository.as_deref().unwrap_or_default()),
                command("approve"),
            );
            (text, true)
        }
    }
}

/// The results that no later work has built on, and that the owner has not been sent.
pub(super) fn of_end(standing: &Standing, path: &str) -> (String, bool) {
    let steps = &standing.plan.steps;
    let is_used = |at: usize| {
        steps
            .iter()
            .any(|later| later.after.contains(&at) && later.does != Does::Run && standing.result(later).is_some())
    };
    let (results, outside) = results(standing, (0..steps.len()).filter(|at| !is_used(*at)).map(|at| &steps[at]));
    let applied = standing.course.offer.as_ref().map(|offer| match offer.shown.is_empty() {
        true => " It changed nothing in the repository.",
        false => " Its changes are in your checkout, and are not committed.",
    });
    (
        format!(
            "The plan “{}” is done.{}{results}\n\nIts report is {path}.",
            standing.plan.name(),
            applied.unwrap_or_default()
        ),
        outside,
    )
}

/// The goal, and each step with its whole result.
pub(super) fn report(standing: &Standing) -> (String, bool) {
    let plan = &standing.plan;
    let sections = plan.steps.iter().filter(|step| step.does != Does::Tell).filter_map(|step| {
        let end = standing.result(step)?;
        let whose = if step.does == Does::Ask { "The owner answered: " } else { "" };
        Some(format!("\n\n## {}\n\n{whose}{}", text::label(&step.text, 40), end.text))
    });
    let outside = plan.outside || plan.steps.iter().filter_map(|step| standing.result(step)).any(|end| end.outside);
    (plan.aim() + &String::from_iter(sections), outside)
}
