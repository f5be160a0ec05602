//! `crab update`.

use anyhow::{Context, Result};
use crab_store::config::Home;
use tokio::signal::unix::SignalKind;

use crate::cli::asking::stop_at;
use crate::cli::screen::{print, tell};
use crate::setup::update::Update;

#[derive(clap::Args)]
pub struct Args {
    /// A release's archive, a checkout's folder or a git URL. By default, where this copy came from
    #[arg(long, value_name = "SOURCE")]
    from: Option<String>,
    /// Go back to the version before the last update
    #[arg(long, conflicts_with = "from")]
    undo: bool,
}

pub fn run(Args { from, undo }: Args, home: &Home) -> Result<()> {
    const UNCHANGED: &str = "nothing was changed";
    let update = Update::begin(home, &tell)?;
    update.finish_last()?;
    let before = update.version()?;
    let source = match undo {
        true => update.fetch_previous().map(|()| None)?,
        false if let Some(source) = update.fetch(from.as_deref())? => Some(source),
        false => return print(&format!("That is the same program as this {before}, so {UNCHANGED}.")),
    };
    update.try_candidate().context(UNCHANGED)?;
    // From here on it must see the update through, even if the terminal has gone.
    stop_at(&[SignalKind::hangup(), SignalKind::interrupt(), SignalKind::terminate()])?;
    update.install(source.as_deref())?;
    let after = update.version()?;
    print(&match undo {
        true => format!("Went back from {before} to {after}."),
        false => format!("Updated {before} to {after}. `crab update --undo` goes back."),
    })
}
