//! `crab plan`.

use std::path::PathBuf;

use anyhow::Result;
use crab_store::config::UsageError;
use crab_store::session::Goal;

use super::asking::ask;
use super::screen::{Format, print, printable, tell};
use crate::api::{self, Client};
use crate::plan::{self, Plan, Standing, view};
use crate::runtime::plans::Order;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Have a plan drafted. It starts once you approve it
    Add {
        /// What it is to achieve
        #[arg(allow_hyphen_values = true)]
        text: String,
        /// A git repository to change. The work is done in a copy
        #[arg(long, value_name = "PATH")]
        repository: Option<PathBuf>,
    },
    /// List the plans that have not ended
    List(Format),
    /// Show a plan's steps and results
    Show(Named),
    /// Start a plan, or say yes to what it waits for
    Approve(Named),
    /// Answer a plan's question, or advise a step that is stuck
    Answer { name: String, text: String },
    /// Go on without the step that needs you
    Skip(Named),
    /// Stop a plan's steps until you approve it again
    Pause(Named),
    /// End a plan, and stop its steps
    Cancel(Named),
}

#[derive(clap::Args)]
pub struct Named {
    /// Its name, or enough of it
    name: String,
}

pub async fn run(command: Command, client: &Client) -> Result<()> {
    let (store, spending) = (&*client.store, Some(client.router.spending()));
    let show = |path: &PathBuf| {
        print(&printable(&view::whole(store, &Standing::of(store, spending, Plan::at(store, path)?)?)))
    };
    let (name, order) = match command {
        Command::Add { text, repository } => {
            anyhow::ensure!(!text.trim().is_empty(), UsageError("the goal is empty".into()));
            let repository = repository.map(std::path::absolute).transpose()?.map(|path| path.to_string_lossy().into());
            let path = ask(client, api::DraftPlan(Goal { text, repository, outside: false })).await?;
            show(&path)?;
            tell(&format!("You can edit {}. Start it with `crab plan approve` and its name.", path.display()));
            return Ok(());
        }
        Command::List(format) => {
            let all = view::all(store, spending)?;
            return format.print(&all, || view::listing(&all, usize::MAX));
        }
        Command::Show(Named { name }) => return show(&plan::find(store, &name)?),
        Command::Approve(Named { name }) => (name, Order::Approve),
        Command::Answer { name, text } => (name, Order::Answer(text)),
        Command::Skip(Named { name }) => (name, Order::Skip),
        Command::Pause(Named { name }) => (name, Order::Pause),
        Command::Cancel(Named { name }) => (name, Order::Cancel),
    };
    print(&printable(&ask(client, api::SteerPlan(plan::find(store, &name)?, order, None)).await?))
}
