//! Having a model turn a goal into steps. Code checks them, and the owner approves them.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use crab_model::{Asking, Failure, ModelError, Watch, schema_for};
use crab_recall::Query;
use crab_store::config::{Job, Offer};
use crab_store::memory::Kind;
use crab_store::session::{Goal, Recipient};
use crab_store::{Store, text};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::desk::Plans;
use super::messages;
use crate::plan::course::Course;
use crate::plan::worktree::Repository;
use crate::plan::{Does, Plan, Prompt, Status, Step};
use crate::schedule;
use crate::tool::Disarmer;

const MAX_GOAL_TOKENS: usize = 1500;
const LISTED_FILES_TOKENS: usize = 600;

#[derive(Deserialize, JsonSchema)]
struct Drafted {
    title: String,
    #[schemars(length(min = 1, max = 12))]
    steps: Vec<DraftedStep>,
}

#[derive(Deserialize, JsonSchema)]
struct DraftedStep {
    #[schemars(pattern("^[a-z][a-z0-9_]{0,19}$"))]
    name: String,
    kind: Does,
    text: String,
    #[schemars(length(max = 12))]
    after: Vec<String>,
    when: Option<When>,
    unless: Option<String>,
    file: Option<String>,
    test: Option<String>,
    check: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct When {
    /// The goal's own words for it.
    said: String,
    time: String,
}

/// Breaks each address that is not among the `known` words.
pub(super) fn disarmed(words: &str, known: &str) -> String {
    let is_known = |word: &str| {
        known.split_whitespace().any(|own| own.trim_end_matches(['.', ',']) == word.trim_end_matches(['.', ',']))
    };
    let each = words
        .split_whitespace()
        .map(|word| if is_known(word) { word.into() } else { Disarmer::default().phrase(word) });
    each.collect::<Vec<_>>().join(" ")
}

fn steps(store: &Store, drafted: Vec<DraftedStep>, goal: &Goal) -> Result<Vec<Step>> {
    let names: Vec<String> =
        drafted.iter().map(|step| step.name.split_whitespace().collect::<Vec<_>>().join("_")).collect();
    let place = |name: &String| {
        names.iter().position(|own| *own == name.replace(' ', "_")).with_context(|| format!("there is no step {name}"))
    };
    let given = |text: Option<String>| text.filter(|text| !text.trim().is_empty());
    let safe = |words: String| if goal.outside { disarmed(&words, &goal.text) } else { words };
    let kinds: Vec<Does> = drafted.iter().map(|step| step.kind).collect();
    let each = drafted.into_iter().zip(&names).map(|(it, name)| {
        ensure!(!it.text.trim().is_empty(), "step {name} has no text");
        // A small model makes up waits. One is kept if the goal asks for it, and only an answer makes a step needless.
        let when = it.when.filter(|when| {
            !when.said.trim().is_empty() && text::normalize(&goal.text).contains(&text::normalize(&when.said))
        });
        let unless = given(it.unless).as_ref().map(place).transpose()?;
        let unless = Vec::from_iter(unless.filter(|at| when.is_some() && kinds[*at] == Does::Ask));
        let mut after = it.after.iter().map(place).collect::<Result<Vec<_>>>()?;
        after.retain(|at| !unless.contains(at));
        let rule = given(when.map(|when| when.time))
            .map(|words| schedule::read_time(&words, store.clock.now(), &store.clock.zone()))
            .transpose()?;
        let at =
            rule.map(|rule| rule.start().filter(|_| rule.repeat.is_none()).context("a step runs once")).transpose()?;
        let [file, test, check] =
            [it.file, it.test, it.check].map(|check| given(check).filter(|_| it.kind.is_effort()));
        let text = if it.kind == Does::Run { it.text } else { safe(it.text) };
        let (files, tests, check) = (Vec::from_iter(file), Vec::from_iter(test), check.map(safe));
        Ok(Step { name: name.clone(), does: it.kind, text, after, unless, at, check, files, tests, ..Step::default() })
    });
    let mut steps = each.collect::<Result<Vec<Step>>>()?;
    // Work that follows a question is meant to use its answer.
    for at in 1..steps.len() {
        let is_unheeded = steps[at - 1].does == Does::Ask && steps.iter().all(|step| !step.after.contains(&(at - 1)));
        if is_unheeded && steps[at].does.is_effort() && !steps[at - 1].after.contains(&at) {
            steps[at].after.push(at - 1);
        }
    }
    Ok(steps)
}

/// Writes the plan's note, as a proposal.
pub async fn draft(plans: &Plans, id: &str, goal: &Goal, to: Option<String>, watch: Watch<'_>) -> Result<Plan> {
    let store = &*plans.store;
    ensure!(!goal.text.trim().is_empty(), "the goal is empty");
    ensure!(
        text::tokens(&goal.text) <= MAX_GOAL_TOKENS,
        "a goal has about 1,000 words at most; put the rest in a file, and name that"
    );
    let (mut repository, mut files) = (None, None);
    if let Some(typed) = &goal.repository {
        let found = Repository::at(&store.home, typed).await?;
        (repository, files) = (Some(found.top.to_string_lossy().into_owned()), Some(found.files().await?));
    }
    let (text, budget) = (store.masker.mask_prose(goal.text.trim()), store.config.plans.budget);
    plans.memory.current_index().await?;
    let kinds = [Kind::Fact, Kind::Decision].map(|kind| kind.to_string()).into();
    let notes = plans.memory.active_notes(&Query { text: text.clone(), limit: 5, kinds, ..Query::default() })?;
    let known = notes.iter().filter(|note| !note.is_marked());
    let values = &json!({
        "goal": text::one_line(&text),
        "today": store.clock.today().strftime("%A %-d %B %Y").to_string(),
        "files": files.map(|files| text::label(&files, LISTED_FILES_TOKENS)),
        "known": known.map(|note| store.masker.mask(&text::label(&note.statement(), 50))).collect::<Vec<_>>(),
    });
    let (path, status, outside) = (PathBuf::new(), Status::Proposed, goal.outside);
    let empty = &Plan {
        path,
        id: id.into(),
        status,
        goal: text,
        steps: Vec::new(),
        budget,
        max_steps: 0,
        repository,
        to,
        outside,
    };
    let ask = |model| async move {
        let (model, mut values): (Asking<'_>, Value) = (model, values.clone());
        loop {
            let question = model.question("plan", values.clone())?;
            let Drafted { title, steps: drafted } = match model.profile.tools {
                Offer::Listed => model.structured(question).await?.value,
                // Each null would cost a slow model a second.
                Offer::Chosen => model.held_to(question, schema_for::<Drafted>()).await?.value,
            };
            let plan = steps(store, drafted, goal).map(|steps| Plan { steps, ..empty.clone() });
            match plan.and_then(|plan| Plan::parse(store, &plan.path, &plan.render(store)).map(|_| plan)) {
                Ok(plan) => return Ok((title, plan)),
                Err(fault) if values["fault"].is_null() => values["fault"] = format!("{fault:#}").into(),
                Err(fault) => return Err(ModelError::Rejected(format!("twice its plan could not be used: {fault:#}"))),
            }
        }
    };
    let (title, plan) =
        plans.pause.guard(Box::pin(plans.router.attempt(Job::Subagent, None, watch, ask))).await??.value;
    let title = if goal.outside { disarmed(&title, "") } else { title };
    let plan = plan.create(store, &store.masker.mask(if title.trim().is_empty() { &plan.goal } else { &title }))?;
    plans.wake(&plan, true);
    Ok(plan)
}

/// Drafts the plan with this id, unless that has been done, and sends it to the owner after the words `lead`. An error
/// means that this is to be tried again.
pub async fn propose(plans: &Plans, id: &str, goal: &Goal, to: &Recipient, lead: &str) -> Result<()> {
    let store = &*plans.store;
    if Course::of(store, id)?.told.contains("start") {
        return Ok(());
    }
    let channel = to.channel.as_ref().and_then(|name| store.config.channels.named(name).ok());
    let drafted = match plans.path_of(id) {
        Ok(path) => Ok(path),
        Err(_) => draft(plans, id, goal, channel, &|_| ()).await.map(|plan| plan.path),
    };
    let may_pass = |error: &anyhow::Error| {
        let cause = error.downcast_ref::<Failure>().map(|failure| &failure.error);
        plans.pause.is_on() || cause.is_some_and(ModelError::may_pass)
    };
    let message = match drafted.and_then(|path| plans.standing(&path)) {
        Ok(standing) => messages::of_prompt(store, &standing, Prompt::Start),
        Err(error) if may_pass(&error) => return Err(error),
        Err(error) => {
            (format!("I could not make a plan of that: {}", store.masker.mask(&format!("{error:#}"))), goal.outside)
        }
    };
    ensure!(plans.tell(id, "start", to, (format!("{lead}{}", message.0), message.1))?, "its channel is not running");
    Ok(())
}
