//! Whether recall by meaning works, and in time for a turn. The models are asked nothing of the owner's.

use std::time::Instant;

use anyhow::Result;
use crab_recall::yardstick;
use crab_store::config::Job;

use super::finding::{Finding, in_time};
use crate::meaning::{Coverage, Haste, Models};

const CHECK: &str = "meaning";
const REINDEX: &str = "A gateway or a chat sees to that in the background, and `crab memory reindex` does it now.";

pub async fn check(models: &Models, coverage: Option<Coverage>) -> Vec<Finding> {
    let mut findings = Vec::new();
    for job in Job::OF_RECALL.into_iter().filter(|job| models.has(*job)) {
        findings.push(check_job(models, job).await);
    }
    findings.extend(coverage.map(|coverage| match coverage.indexed < coverage.passages {
        true => Finding::warning(CHECK, format!("{coverage}, and keywords alone find the rest"), REINDEX),
        false => Finding::ok(CHECK, coverage.to_string()),
    }));
    if findings.is_empty() {
        findings.push(Finding::ok(CHECK, "it is off, so recall is by keywords; `crab onboard` can turn it on"));
    }
    findings
}

async fn check_job(models: &Models, job: Job) -> Finding {
    let what = format!("{} (for {job})", models.store.config.jobs.models(job).join(" or "));
    let without = if job == Job::Embed { "recall is by keywords alone" } else { "results are not reranked" };
    let timed = async {
        // The first call may have to load the model.
        ask(models, job).await?;
        let start = Instant::now();
        ask(models, job).await.map(|()| start.elapsed())
    };
    match in_time(timed).await {
        Ok(time) if time < Haste::TURN.patience => Finding::ok(CHECK, format!("{what} answers")),
        Ok(time) => Finding::warning(
            CHECK,
            format!("{what} is too slow for a turn, at {:.1} seconds, so {without} there", time.as_secs_f32()),
            format!("Name a smaller or nearer model as jobs.{job}, or set it to off."),
        ),
        Err(error) => Finding::warning(
            CHECK,
            format!("{what} does not answer, so {without}: {error:#}"),
            format!(
                "`crab memory reindex` downloads a built-in model. For any other, check jobs.{job} in config.yaml."
            ),
        ),
    }
}

/// About as much as a turn asks.
async fn ask(models: &Models, job: Job) -> Result<()> {
    let sentences = yardstick();
    match job {
        Job::Embed => models.embed(&[&sentences[..3].join(" ")], false).await.map(drop),
        _ => models
            .rerank(sentences[0], &Vec::from_iter(sentences.windows(5).take(20).map(|it| it.join(" "))))
            .await
            .map(drop),
    }
}
