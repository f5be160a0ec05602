//! `crab import`.

use std::collections::BTreeSet;
use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use crab_model::Progress;
use crab_store::config::UsageError;
use crab_store::session::Log;
use crab_store::text::count;

use super::asking::{ask, ask_on};
use super::learn;
use super::screen::{Screen, print, tell};
use crate::api::{self, Client, Interrupted};
use crate::import::{self, Batch, Claim, Form, Names, People, Reader, Report, Skipped, Source};
use crate::learn::Estimate;
use crate::notebook::Added;
use crate::runtime::{Listener, Update};

/// A file in the wrong format would otherwise fill the screen.
const PROBLEMS_SHOWN: usize = 20;
/// The writer holds every open session in memory, so only so many are opened at a time.
const LEARNED_AT_ONCE: usize = 200;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  crab import hermitcrab ~/.hermitcrab
  crab import claude conversations-000.zip memories-000.zip
  crab import chatgpt export.zip --dry-run --learn    # what it would bring, and what learning would cost
  crab import jsonl group.jsonl --owner Ana --learn   # of several people's words, learn only Ana's as yours")]
pub struct Args {
    source: Source,
    /// A home, a file of messages, or the parts of an export
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Say what would be added, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Also make notes from the conversations, which calls the models. The likely cost is stated first
    #[arg(long)]
    learn: bool,
    /// Your name, where several people speak. Repeat it for each of your names, or give '' if none is yours
    #[arg(long, value_name = "NAME")]
    owner: Vec<String>,
}

#[derive(Default)]
struct Outcome {
    report: Report,
    batches: usize,
    /// By id, and so oldest first.
    unlearned: BTreeSet<String>,
    cost: Estimate,
    /// Those to be learned that name their speakers, and so are counted once the owner is known.
    named: Vec<Log>,
}

impl Outcome {
    fn plan_to_learn(&mut self, client: &Client, log: &Log) -> Result<()> {
        if self.unlearned.insert(log.id().into()) {
            self.cost.add(&client.store.config, &client.router, log)
        } else {
            Ok(())
        }
    }
}

pub async fn run(args: Args, client: &Client) -> Result<()> {
    let fault = "only an export comes in several parts; name one path";
    ensure!(args.paths.len() == 1 || args.source.form == Form::Export, UsageError(fault.into()));
    let run = crate::notebook::new_import_run();
    let (mut outcome, skipped) = tokio::select! {
        brought = bring(&args, &run, client) => brought?,
        _ = tokio::signal::ctrl_c() => {
            tell("Stopped. The same command goes on from here.");
            return Err(Interrupted.into());
        }
    };
    let path = args.paths.iter().map(|path| path.display().to_string()).collect::<Vec<_>>().join(" with ");
    skipped.lines.iter().take(PROBLEMS_SHOWN).for_each(|problem| tell(&format!("{path}: {problem}")));
    skipped.sentences().for_each(|sentence| tell(&sentence));
    let (report, pages) = (&outcome.report, &outcome.report.pages);
    let is_changed = report.sessions + pages.new.len() + pages.proposed + pages.paused.len() > 0;
    ensure!(
        is_changed || report.known + report.corrected + pages.known + pages.withheld.len() > 0,
        "{path} holds {} that can be imported",
        if args.source.form == Form::Messages { "no message" } else { "nothing" }
    );
    remarks(pages, client.store.workspace.root()).iter().for_each(|remark| tell(remark));
    print(&summary(report, &skipped, args.dry_run))?;
    if !args.dry_run && is_changed {
        tell(&format!("To take it back: crab memory undo {run}"));
    }
    if let Some(owners) = owners(&args, &report.people)? {
        let claim = Claim { sessions: report.people.sessions.clone(), owners };
        for mut log in std::mem::take(&mut outcome.named) {
            claim.event(&log).into_iter().for_each(|event| log.suppose(log.last_activity(), event));
            outcome.plan_to_learn(client, &log)?;
        }
        if !args.dry_run && !claim.sessions.is_empty() {
            ask(client, api::Import(Batch { claim, ..Batch::default() })).await?;
        }
    }
    if args.learn {
        tell(&outcome.cost.to_string());
    }
    for sessions in Vec::from_iter(outcome.unlearned).chunks(LEARNED_AT_ONCE).filter(|_| !args.dry_run) {
        ask(client, api::Import(Batch { to_learn: sessions.into(), ..Batch::default() })).await?;
        let learned = learn::learn(client, api::Learn).await.and_then(|learning| learn::complete(&learning));
        learned.inspect_err(|_| tell("To learn all the rest, run this import again."))?;
    }
    Ok(())
}

/// Which of the named speakers the owner is. Nothing while that is not known, and then their sessions are not learned.
fn owners(args: &Args, people: &People) -> Result<Option<Names>> {
    if !args.owner.is_empty() {
        return people.named(&args.owner).map(Some);
    }
    let mut owners = people.evident_owners();
    // Only learning needs the answer, so nothing else waits for it.
    if owners.is_none() && args.learn && std::io::stdin().is_terminal() && std::io::stderr().is_terminal() {
        let question =
            inquire::MultiSelect::new("Which of these speakers are you?", people.names.iter().cloned().collect());
        let help = "Space marks a name, Enter goes on, Esc leaves it for later";
        // Enter alone is more likely a slip than the answer "none".
        let chosen = match question.with_help_message(help).prompt_skippable() {
            Err(inquire::InquireError::OperationInterrupted) => return Err(Interrupted.into()),
            chosen => chosen?.filter(|names| !names.is_empty()),
        };
        owners = chosen.map(Names::from_iter);
    }
    if owners.is_none() {
        tell(&format!(
            "Which of these speakers are you: {}? Learning from {} waits for the answer, and searching does not. \
             Run this again with --owner NAME --learn.",
            people.listed(),
            count(people.sessions.len(), "session")
        ));
    }
    Ok(owners)
}

/// Reads on one thread while the batch before is written. The reader waits when it gets ahead.
async fn bring(args: &Args, run: &str, client: &Client) -> Result<(Outcome, Skipped)> {
    let (sender, mut batches) = tokio::sync::mpsc::channel(1);
    let (source, paths, clock) = (args.source, args.paths.clone(), client.store.clock.clone());
    let reading = tokio::task::spawn_blocking(move || {
        Reader::read(source, &paths, clock, &mut |batch, percent| drop(sender.blocking_send((batch, percent))))
    });
    let mut outcome = Outcome::default();
    while let Some((batch, percent)) = batches.recv().await {
        let mut screen = Screen::new();
        if source.form != Form::Messages && (outcome.batches > 0 || std::io::stderr().is_terminal()) {
            let read = percent.map(|percent| format!(", {percent}% read")).unwrap_or_default();
            let so_far = count(outcome.report.messages + outcome.report.known, "message");
            screen.hear(Update::Progress(Progress::Status(format!("importing: {so_far} so far{read}")))).await?;
        }
        let mut report = Report::default();
        if args.dry_run || args.learn {
            let plan;
            (plan, report) = import::preview(&client.store, batch.clone())?;
            for log in plan.new.into_iter().chain(plan.unlearned).filter(|_| args.learn) {
                match plan.people.sessions.contains(log.id()) {
                    true => outcome.named.push(log),
                    false => outcome.plan_to_learn(client, &log)?,
                }
            }
        }
        if !args.dry_run {
            report = ask_on(screen, client, api::Import(Batch { run: run.into(), ..batch })).await?;
        }
        outcome.report.sessions += report.sessions;
        outcome.report.messages += report.messages;
        outcome.report.known += report.known;
        outcome.report.corrected += report.corrected;
        outcome.report.people.merge(report.people);
        // They all come in the last batch.
        outcome.report.pages = report.pages;
        outcome.batches += 1;
    }
    Ok((outcome, reading.await??))
}

/// What waits for the owner, and what they can do about it.
fn remarks(pages: &Added, workspace: &Path) -> Vec<String> {
    let paused = pages.paused.iter().map(|(why, paths)| {
        format!("Paused {}: {why}", paths.iter().map(|path| path.to_string_lossy()).collect::<Vec<_>>().join(", "))
    });
    let mut remarks: Vec<String> = paused.collect();
    if !remarks.is_empty() {
        remarks.push(format!("To start a paused job, set `status: active` in its file under {}", workspace.display()));
    }
    if !pages.withheld.is_empty() {
        remarks.push(format!("Kept out {}: it looks just like what you had crab forget", pages.withheld.join(", ")));
    }
    if pages.proposed > 0 {
        remarks.push("To see what stood beside something that you had crab forget: crab memory review".into());
    }
    remarks
}

fn summary(report: &Report, skipped: &Skipped, dry_run: bool) -> String {
    let verb = if dry_run { "Would import" } else { "Imported" };
    let mut summary = format!("{verb} {} in {}", count(report.messages, "message"), count(report.sessions, "session"));
    for (kind, &number) in &report.pages.new {
        let noun = match kind.as_str() {
            "person" | "knowledge" => format!("{kind} page"),
            "identity" | "journal" => format!("{kind} section"),
            _ => kind.clone(),
        };
        summary += &format!(", {}", count(number, &noun));
    }
    let remarks = [
        ("Already here", vec![(report.known, "message"), (report.pages.known, "other item")]),
        ("Corrected", vec![(report.corrected, "message")]),
        ("Sent to review", vec![(report.pages.proposed, "item")]),
        ("Kept out, as they may hold what you had crab forget", vec![(report.pages.withheld.len(), "item")]),
        ("Left out", vec![(skipped.lines.len(), "line")]),
    ];
    for (remark, counts) in remarks {
        let counts: Vec<String> = counts.into_iter().filter(|it| it.0 > 0).map(|(n, noun)| count(n, noun)).collect();
        if !counts.is_empty() {
            summary += &format!(". {remark}: {}", counts.join(" and "));
        }
    }
    summary + "."
}
