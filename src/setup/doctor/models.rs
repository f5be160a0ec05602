//! Whether each job's models answer. Each is asked once, for a few tokens and with nothing of the owner's.

use std::collections::BTreeMap;

use crab_model::Router;
use crab_model::builtin::Hub;
use crab_store::config::Job;

use super::{Finding, in_time};

const CHECK: &str = "models";

pub async fn check(jobs: impl IntoIterator<Item = (Job, Vec<String>)>, router: &Router) -> Vec<Finding> {
    let mut uses: BTreeMap<String, Vec<Job>> = BTreeMap::new();
    for (job, names) in jobs {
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
        let probe = router.probe(jobs[0], (jobs[0] != Job::Transcribe).then_some(&name));
        findings.push(match in_time(async { Ok(probe.await?) }).await {
            Ok(()) => Finding::ok(CHECK, format!("{what} answers")),
            Err(error) => {
                let cause = format!("{error:#}");
                let message = format!("{what} does not answer: {}", cause.trim_start_matches(&format!("{name}: ")));
                Finding::error(
                    CHECK,
                    message,
                    "Start its server or renew its key, or choose another with `crab onboard`.",
                )
            }
        });
    }
    findings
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
