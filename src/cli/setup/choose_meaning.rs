//! The part of `crab onboard` that offers recall by meaning.

use anyhow::Result;
use crab_store::config::{Home, Job, edit};
use inquire::Confirm;

use crate::cli::screen::tell;
use crate::setup::settings;

const WHAT: &str = "two small models that run on this machine, and are downloaded once (1.6 GB)";

/// It comes with the built-in model, and is offered beside any other. A provider that the owner named is left alone.
pub fn run(home: &Home, yes: bool) -> Result<()> {
    let jobs = settings::load(home)?.jobs;
    let is_on = !jobs.models(Job::Embed).is_empty();
    if Job::OF_RECALL.into_iter().flat_map(|job| jobs.models(job)).any(|name| name != "builtin") {
        return Ok(());
    }
    if is_on && !jobs.is_set(Job::Embed) {
        tell(&format!("crab also recalls by meaning and across languages, with {WHAT}."));
    } else if !yes {
        let question = Confirm::new("Recall by meaning and across languages too?").with_help_message(WHAT);
        let is_wanted = question.with_default(is_on || !jobs.is_set(Job::Embed)).prompt()?;
        for job in Job::OF_RECALL.into_iter().filter(|_| is_wanted != is_on || !jobs.is_set(Job::Embed)) {
            edit::set(&home.config_path(), &["jobs", &job.to_string()], if is_wanted { "builtin" } else { "off" })?;
        }
    } else if !is_on {
        tell("Recall is by keywords. To recall by meaning too, set jobs.embed and jobs.rerank to builtin.");
    }
    Ok(())
}
