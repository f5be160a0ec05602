//! Whether each job's models answer. Each is asked once, for a few tokens and with nothing of the owner's.

use std::collections::BTreeMap;

use anyhow::Result;

use super::{Finding, in_time};
use crab_model::builtin::Hub;
use crab_model::{Recording, Request, Router};
use crab_store::config::Job;

const CHECK: &str = "models";

pub async fn check(jobs: impl IntoIterator<Item = (Job, Vec<String>)>, router: &Router) -> Vec<Finding> {
    let mut uses: BTreeMap<String, Vec<Job>> = BTreeMap::new();
    for (job, names) in jobs {
        // The router takes a recording to a whole list, not to one model.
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
        findings.push(match in_time(ask(router, jobs[0], &name)).await {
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

async fn ask(router: &Router, job: Job, name: &str) -> Result<()> {
    let request = Request::default().greeting();
    match job {
        Job::Transcribe => router.transcribe(&silence(), &|_| ()).await?,
        _ => router.call(job, Some(name), &|_| Ok(request.clone()), &|_| ()).await?,
    };
    Ok(())
}

/// One second of 16-bit mono at 16 kHz.
fn silence() -> Recording {
    let header = b"RIFF\x24\x7d\0\0WAVEfmt \x10\0\0\0\x01\0\x01\0\x80\x3e\0\0\0\x7d\0\0\x02\0\x10\0data\0\x7d\0\0";
    Recording { extension: "wav".into(), media_type: "audio/wav".into(), bytes: [&header[..], &[0; 32_000]].concat() }
}
