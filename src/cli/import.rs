//! `crab import`.

use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::{ask, learn, print, screen::tell};
use crate::gateway::{Client, Request};
use crate::import::{self, Options, Report};
use crate::text::count;

/// A file in the wrong format would otherwise fill the screen.
const PROBLEMS_SHOWN: usize = 20;

#[derive(clap::Args)]
pub struct Args {
    source: Source,
    path: PathBuf,
    /// Say what would be added, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Also make notes from it, which calls the models
    #[arg(long)]
    learn: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Source {
    /// A message on each line: id, session, time, role, text and an optional name
    Jsonl,
}

pub async fn run(Args { source, path, dry_run, learn }: Args, client: &Client) -> Result<()> {
    let services = &client.services;
    let (chats, problems) = match source {
        Source::Jsonl => import::jsonl::read(&path, &services.clock)?,
    };
    problems.iter().take(PROBLEMS_SHOWN).for_each(|problem| tell(&format!("{}: {problem}", path.display())));
    ensure!(!chats.is_empty(), "{} holds no message that can be imported", path.display());
    let options = Options { dry_run, learn };
    let report: Report = match dry_run {
        true => import::store(&services.workspace, chats, options, &services.masker, &services.clock)?,
        false => ask(client, Request::Import(chats, options)).await?,
    };
    let verb = if dry_run { "Would import" } else { "Imported" };
    let mut summary = format!("{verb} {} in {}.", count(report.messages, "message"), count(report.sessions, "session"));
    if report.known > 0 {
        summary += &format!(" Already here: {}.", count(report.known, "message"));
    }
    if !problems.is_empty() {
        summary += &format!(" Left out: {}.", count(problems.len(), "line"));
    }
    print(&summary)?;
    if learn && !dry_run { learn::complete(&learn::learn(client, Request::Learn).await?) } else { Ok(()) }
}
