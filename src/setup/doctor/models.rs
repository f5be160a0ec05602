//! Whether each job's models answer. Each is asked for a few tokens, with nothing of the owner's.

use std::collections::BTreeMap;

use crab_model::builtin::Hub;
use crab_model::{Failure, ModelError, Router, Shortfall, trial};
use crab_store::config::Job;

use super::{Finding, in_time};

const CHECK: &str = "models";

pub async fn check(jobs: impl IntoIterator<Item = (Job, Vec<String>)>, router: &Router) -> Vec<Finding> {
    each(jobs, router, false).await
}

/// Also asks each for a tool call and a structured answer. One that answers and falls short there is only warned of.
pub async fn try_models(jobs: impl IntoIterator<Item = (Job, Vec<String>)>, router: &Router) -> Vec<Finding> {
    each(jobs, router, true).await
}

/// What a model's refusals have changed, as the end of a sentence.
pub fn adjustments(router: &Router, name: &str) -> String {
    match router.lessons(name).join(" and ") {
        lessons if lessons.is_empty() => lessons,
        lessons => format!("; since its provider refuses otherwise, crab {lessons}"),
    }
}

async fn each(jobs: impl IntoIterator<Item = (Job, Vec<String>)>, router: &Router, is_trial: bool) -> Vec<Finding> {
    let mut uses: BTreeMap<String, Vec<Job>> = BTreeMap::new();
    // Many owners never send a recording, and should not be warned of a download.
    let is_tried = |(job, names): &(Job, Vec<String>)| match job {
        Job::Transcribe => *names != ["builtin"],
        _ => job.suits_chat_models(),
    };
    for (job, names) in jobs.into_iter().filter(is_tried) {
        // A recording goes to the whole list, not to each model.
        let names = if job == Job::Transcribe && !names.is_empty() { vec![names.join(" or ")] } else { names };
        names.into_iter().for_each(|name| uses.entry(name).or_default().push(job));
    }
    let mut findings = Vec::new();
    for (name, jobs) in uses {
        let what = format!("{name} (for {})", Vec::from_iter(jobs.iter().map(Job::to_string)).join(", "));
        if let Some(repository) = undownloaded(router, jobs[0], &name) {
            let message = format!("{what} was not tried, since {repository} is not downloaded yet");
            findings.push(Finding::warning(CHECK, message, "The first chat downloads it: run `crab agent`."));
            continue;
        }
        let is_builtin = router.profiles(jobs[0], Some(&name)).is_ok_and(|it| it[0].id.starts_with("builtin/"));
        let verdict =
            if is_trial && !is_builtin { trial(router, &name).await } else { greet(router, jobs[0], &name).await };
        findings.push(match verdict {
            Ok(()) => Finding::ok(CHECK, format!("{what} answers{}", adjustments(router, &name))),
            Err(Shortfall::NoAnswer(error)) => {
                let message =
                    format!("{what} does not answer: {}", error.to_string().trim_start_matches(&format!("{name}: ")));
                Finding::error(CHECK, message, remedy(&error))
            }
            Err(shortfall) => {
                Finding::warning(CHECK, format!("{what} {shortfall}"), "Choose another with `crab onboard`.")
            }
        });
    }
    findings
}

async fn greet(router: &Router, job: Job, name: &str) -> Result<(), Shortfall> {
    let probe = router.probe(job, (job != Job::Transcribe).then_some(name));
    in_time(async { Ok(probe.await?) }).await.map_err(|error| {
        Shortfall::NoAnswer(error.downcast::<Failure>().map_or_else(ModelError::from, |failure| failure.error))
    })
}

fn remedy(error: &ModelError) -> &'static str {
    match error {
        _ if error.is_refused_key() => "Renew its key; `crab onboard` can store the new one.",
        ModelError::Passing { .. } => "Check that its server is running, or try again later.",
        _ => "Put that right, or choose another model with `crab onboard`.",
    }
}

/// A check should not start a download of gigabytes.
fn undownloaded(router: &Router, job: Job, name: &str) -> Option<String> {
    let id = router.profiles(job, Some(name)).ok()?.pop()?.id;
    let weights = id
        .strip_prefix("builtin/")
        .filter(|it| !it.starts_with(['/', '~', '.']) && !std::path::Path::new(it).exists())?;
    let repository = Vec::from_iter(weights.split('/').take(2)).join("/");
    Hub::from_environment().snapshot(&repository).is_none().then_some(repository)
}
