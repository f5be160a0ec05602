//! `crab import`.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::screen::{Screen, tell};
use super::{ask, ask_on, learn, print};
use crate::gateway::{Client, Interrupted, Listener, Request, Update};
use crate::import::{self, Batch, Reader, Report, Skipped, Source};
use crate::learn::Estimate;
use crate::model::Progress;
use crate::session::Log;
use crate::text::count;

/// A file in the wrong format would otherwise fill the screen.
const PROBLEMS_SHOWN: usize = 20;
/// The writer holds every open session in memory, so only so many are opened at a time.
const LEARNED_AT_ONCE: usize = 200;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  crab import hermitcrab ~/.hermitcrab
  crab import chatgpt export.zip --dry-run --learn    # what it would bring, and what learning would cost")]
pub struct Args {
    source: Source,
    path: PathBuf,
    /// Say what would be added, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Also make notes from the conversations, which calls the models. The likely cost is stated first
    #[arg(long)]
    learn: bool,
}

#[derive(Default)]
struct Outcome {
    report: Report,
    batches: usize,
    /// By id, and so oldest first.
    unlearned: BTreeSet<String>,
    cost: Estimate,
}

pub async fn run(args: Args, client: &Client) -> Result<()> {
    let run = crate::notebook::new_import_run();
    let (Outcome { report, batches, unlearned, cost }, skipped) = tokio::select! {
        brought = bring(&args, &run, client) => brought?,
        _ = tokio::signal::ctrl_c() => {
            tell("Stopped. The same command goes on from here.");
            return Err(Interrupted.into());
        }
    };
    let (path, is_jsonl) = (args.path.display(), args.source == Source::Jsonl);
    skipped.lines.iter().take(PROBLEMS_SHOWN).for_each(|problem| tell(&format!("{path}: {problem}")));
    for (why, (number, examples)) in &skipped.reasons {
        let more = Some(number - examples.len()).filter(|more| *more > 0).map(|more| format!(" and {more} more"));
        tell(&format!("Skipped {}{}: {why}", examples.join(", "), more.unwrap_or_default()));
    }
    ensure!(batches > 0, "{path} holds {} that can be imported", if is_jsonl { "no message" } else { "nothing" });
    print(&summary(&report, &skipped, args.dry_run))?;
    if !args.dry_run && (report.sessions > 0 || !report.pages.new.is_empty()) {
        tell(&format!("To take it back: crab memory undo {run}"));
    }
    if args.learn {
        tell(&cost.to_string());
    }
    for sessions in Vec::from_iter(unlearned).chunks(LEARNED_AT_ONCE).filter(|_| !args.dry_run) {
        ask::<Report>(client, Request::Import(Batch { to_learn: sessions.into(), ..Batch::default() })).await?;
        let learned = learn::learn(client, Request::Learn).await.and_then(|learning| learn::complete(&learning));
        learned.inspect_err(|_| tell("To learn all the rest, run this import again."))?;
    }
    Ok(())
}

/// Reads on one thread while the batch before is written. The reader waits when it gets ahead.
async fn bring(args: &Args, run: &str, client: &Client) -> Result<(Outcome, Skipped)> {
    let services = &client.services;
    let (sender, mut batches) = tokio::sync::mpsc::channel(1);
    let (source, path, clock) = (args.source, args.path.clone(), services.clock.clone());
    let reading = tokio::task::spawn_blocking(move || {
        Reader::read(source, &path, clock, &mut |batch, percent| drop(sender.blocking_send((batch, percent))))
    });
    let mut outcome = Outcome::default();
    while let Some((batch, percent)) = batches.recv().await {
        let mut screen = Screen::new();
        if source != Source::Jsonl && (outcome.batches > 0 || std::io::IsTerminal::is_terminal(&std::io::stderr())) {
            let read = percent.map(|percent| format!(", {percent}% read")).unwrap_or_default();
            let so_far = count(outcome.report.messages + outcome.report.known, "message");
            screen.hear(Update::Progress(Progress::Status(format!("importing: {so_far} so far{read}")))).await?;
        }
        let mut report = Report::default();
        if args.dry_run || args.learn {
            let plan;
            (plan, report) = import::preview(services, batch.clone())?;
            let logs = plan.new.into_iter().map(Ok).chain(plan.unlearned.iter().map(|path| Log::read(path)));
            for log in logs.take_while(|_| args.learn) {
                let log = log?;
                if outcome.unlearned.insert(log.id().into()) {
                    outcome.cost.add(services, &log)?;
                }
            }
        }
        if !args.dry_run {
            report = ask_on(screen, client, Request::Import(Batch { run: run.into(), ..batch })).await?;
        }
        outcome.report = Report {
            sessions: outcome.report.sessions + report.sessions,
            messages: outcome.report.messages + report.messages,
            known: outcome.report.known + report.known,
            // They all come in the last batch.
            pages: report.pages,
        };
        outcome.batches += 1;
    }
    Ok((outcome, reading.await??))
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
        ("Kept out, as they may hold what you had crab forget", vec![(report.pages.withheld, "item")]),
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
