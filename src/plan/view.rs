//! A plan in words for the owner.

use std::path::PathBuf;

use anyhow::Result;
use crab_model::{Spending, dollars};
use crab_store::session::Log;
use crab_store::workspace::stem;
use crab_store::{Store, text};
use serde::Serialize;

use super::course::Try;
use super::{Does, Prompt, Stage, Standing, Status, Step, Unreadable, read_all};
use crate::schedule;

const RESULT_TOKENS: usize = 60;

/// A line of the list.
#[derive(Serialize)]
pub struct Listed {
    pub name: String,
    pub path: PathBuf,
    /// Nothing if it cannot be understood.
    pub status: Option<Status>,
    pub done: usize,
    pub steps: usize,
    /// What it does or waits for, or what is wrong with it.
    pub now: String,
    pub needs_owner: bool,
}

impl Listed {
    pub fn of(store: &Store, standing: &Standing) -> Self {
        let (plan, prompts) = (&standing.plan, standing.prompts());
        let open = || standing.stages().filter(|(_, stage)| !matches!(stage, Stage::Done | Stage::After(_)));
        let now = match prompts.first() {
            Some(Prompt::Start) => "waits for your approval".into(),
            Some(Prompt::Budget) => "has used its budget".into(),
            Some(Prompt::Diff) => "waits for your yes to its changes".into(),
            _ if plan.status != Status::Active => plan.status.to_string(),
            _ if standing.is_through() => "is finishing".into(),
            _ => {
                Vec::from_iter(open().take(3).map(|(step, it)| format!("{} {}", step.label(), stage(store, step, it))))
                    .join(", ")
            }
        };
        let (done, steps) = (plan.steps.iter().filter(|step| step.is_done).count(), plan.steps.len());
        Self {
            name: plan.name(),
            path: plan.path.clone(),
            status: Some(plan.status),
            done,
            steps,
            now,
            needs_owner: !prompts.is_empty() || standing.course.under_way().any(|it| needs_approval(store, it)),
        }
    }

    fn unreadable(Unreadable { path, cause, .. }: Unreadable) -> Self {
        let now = format!("cannot be understood: {cause}");
        Self { name: stem(&path), path, status: None, done: 0, steps: 0, now, needs_owner: true }
    }
}

impl std::fmt::Display for Listed {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.status {
            Some(_) => write!(out, "{} ({} of {} done): {}", self.name, self.done, self.steps, self.now),
            None => write!(out, "{} {}", self.name, self.now),
        }
    }
}

/// Those that need the owner come first.
pub fn all(store: &Store, spending: Option<&Spending>) -> Result<Vec<Listed>> {
    let each = read_all(store).into_iter().map(|read| match read {
        Ok(plan) => Ok(Listed::of(store, &Standing::of(store, spending, plan)?)),
        Err(unreadable) => Ok(Listed::unreadable(unreadable)),
    });
    let mut all = each.collect::<Result<Vec<_>>>()?;
    all.sort_by(|one, other| (other.needs_owner, &one.name).cmp(&(one.needs_owner, &other.name)));
    Ok(all)
}

pub fn listing(all: &[Listed], most: usize) -> String {
    let lines = all.iter().take(most).map(|it| format!("- {it}"));
    let more = (all.len() > most).then(|| format!("and {} more", all.len() - most));
    lines.chain(more).reduce(|all, next| all + "\n" + &next).unwrap_or("There are no plans.".into())
}

fn needs_approval(store: &Store, attempt: &Try) -> bool {
    let log = attempt.session.as_ref().and_then(|session| Log::find(&store.workspace, session).ok());
    log.is_some_and(|log| log.errands_question().is_some())
}

/// The words that follow a step's name.
pub fn stage(store: &Store, step: &Step, stage: Stage<'_>) -> String {
    match stage {
        Stage::Done | Stage::ToMark('x') => "is done".into(),
        Stage::ToMark(_) => "is left out".into(),
        Stage::After(other) => format!("waits for {}", other.label()),
        Stage::Until(time) => format!("waits until {}", schedule::shown(&store.clock, time)),
        Stage::Ready | Stage::ToReset => "is next".into(),
        Stage::UnderWay(_) if step.does == Does::Ask => "waits for your answer".into(),
        Stage::UnderWay(attempt) if needs_approval(store, attempt) => "waits for your approval of a call".into(),
        Stage::UnderWay(_) => "is under way".into(),
        Stage::ToReplan => "has failed twice, and is being planned anew".into(),
        Stage::Stuck(_) => "is stuck, and needs you".into(),
    }
}

pub fn budget(standing: &Standing) -> String {
    let (Standing { plan, spent, .. }, taken) = (standing, standing.steps_taken());
    format!(
        "It has used {} of {}, and {taken} of {} tries at steps.",
        dollars(*spent),
        dollars(plan.budget),
        plan.max_steps
    )
}

/// Every step with all that it does and waits for, as the owner approves it.
pub fn whole(store: &Store, standing: &Standing) -> String {
    let Standing { plan, course, .. } = standing;
    let steps = standing.stages().map(|(step, now)| {
        let mut lines = step.render(&plan.steps, &store.clock);
        if step.is_done {
            lines = lines.replacen("[ ]", "[x]", 1);
        } else if plan.status == Status::Active {
            lines += &format!("    - It {}.\n", stage(store, step, now));
        }
        let instead =
            standing.round(step).and_then(|round| round.instead.as_ref()).map(|(text, _)| ("Another way", text));
        let last =
            standing.ends(step).next_back().map(|end| (if step.is_done { "Result" } else { "Last try" }, &end.text));
        let notes = instead.into_iter().chain(last).filter(|(_, text)| !text.is_empty());
        lines
            + &String::from_iter(
                notes.map(|(name, text)| format!("    - {name}: {}\n", text::label(text, RESULT_TOKENS))),
            )
    });
    let remarks = [
        plan.repository
            .as_ref()
            .map(|path| format!("It works in a copy of {path}, which changes only on a second yes.")),
        plan.outside.then(|| "I worded it after reading someone else's text.".into()),
        Some(match course.begun {
            Some(_) => budget(standing),
            None => format!("It may use {} and {} tries at steps.", dollars(plan.budget), plan.max_steps),
        }),
        course.offer.as_ref().map(|_| format!("Its changes are in {}.", plan.diff_path().display())),
        course.report.as_ref().map(|path| format!("Its report is {path}.")),
    ];
    let remarks = Vec::from_iter(remarks.into_iter().flatten()).join(" ");
    format!("{} ({})\n\n{}\n\n{}\n{remarks}", plan.name(), plan.status, plan.aim(), String::from_iter(steps))
}
