//! The job that a webhook starts.

use anyhow::{Context, Result};
use crab_store::config::{Hook, Job};
use crab_store::session::{Errand, Recipient};
use crab_store::{Store, text};

use super::{Does, read_all};

/// Its prompt and its errand: the hook's own, or those of the scheduled job that has its name.
pub fn job_of(store: &Store, name: &str, hook: &Hook) -> Result<(String, Errand)> {
    let (prompt, to, outside) = match &hook.prompt {
        Some(prompt) => (prompt.trim().into(), None, false),
        None => {
            let mut all = read_all(&store.workspace, &store.clock.zone()).0.into_iter();
            let job = all.find(|it| it.does == Does::Job && text::normalize(&it.name()) == text::normalize(name));
            let job =
                job.with_context(|| format!("the hook {name} has no prompt, and no scheduled job has its name"))?;
            (job.text, job.to, job.outside)
        }
    };
    let channel = hook.to.as_ref().map(|to| to.trim().to_lowercase()).or(to);
    Ok((prompt, Errand { job: Job::Chat, report_to: Recipient { channel, chat: None }, outside, ..Errand::default() }))
}
