//! `crab learn`, and how any command reports learning.

use anyhow::Result;
use crab_store::text::count;

use super::asking::ask;
use super::screen::{Reported, tell};
use crate::api::{self, Client, Interrupted, Learning, Request};

#[derive(clap::Args)]
pub struct Args {
    /// Also mend the notes that `crab doctor` doubts, and distil every finished session anew
    #[arg(long)]
    again: bool,
}

pub async fn run(args: Args, client: &Client) -> Result<()> {
    if args.again {
        let mended = ask(client, api::Mend).await?;
        mended.iter().for_each(|line| tell(line));
        let reopened = ask(client, api::Reopen).await?;
        tell(&format!(
            "Learning {} again. If this is stopped, `crab learn` goes on with it.",
            count(reopened, "session")
        ));
    }
    let learning = learn(client, api::Learn).await?;
    if learning.learned.is_empty() && learning.remaining == 0 {
        tell("Nothing to learn.");
    }
    complete(&learning)
}

/// Makes a request that learns, and tells what came of it.
pub async fn learn(client: &Client, request: impl Request<Answer = Learning>) -> Result<Learning> {
    let learning = ask(client, request).await.inspect_err(|error| {
        if error.is::<Interrupted>() {
            tell("Nothing is lost: the learning goes on when crab next runs.");
        }
    })?;
    report(&learning);
    Ok(learning)
}

pub fn report(learning: &Learning) {
    learning.learned.iter().for_each(|report| tell(&report.to_string()));
    if learning.remaining > 0 {
        let cause = learning
            .cause
            .as_deref()
            .and_then(|cause| cause.lines().next())
            .unwrap_or("a message waits for its answer");
        tell(&format!(
            "{} not learned yet: {cause}\nNothing is lost; `crab learn` tries again.",
            count(learning.remaining, "session")
        ));
    }
}

pub fn complete(learning: &Learning) -> Result<()> {
    if learning.remaining == 0 { Ok(()) } else { Err(Reported.into()) }
}
