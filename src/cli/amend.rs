//! `crab memory log`, `undo`, `review` and `forget`.

use std::collections::HashSet;
use std::io::{BufRead, IsTerminal, Read, Write};

use anyhow::{Context, Result};
use crab_store::config::UsageError;
use serde_json::json;

use super::asking::ask;
use super::screen::{Format, print, tell};
use crate::api::{self, Client, Interrupted};
use crate::forget::{self, Answer, Choice};
use crate::notebook;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List what crab changed, newest first
    Log {
        #[arg(long, default_value_t = 30)]
        limit: usize,
        #[command(flatten)]
        format: Format,
    },
    /// Take back a change or a whole learning run; later edits by hand are kept
    Undo {
        /// A change's id or a run's name, from `crab memory log`. Default: the last run
        id: Option<String>,
    },
    /// Go through the notes that wait for you
    Review {
        /// Accept the note with this title or id, or `all`
        #[arg(long, value_name = "NAME")]
        accept: Vec<String>,
        /// Delete the note with this title or id, or `all`
        #[arg(long, value_name = "NAME")]
        reject: Vec<String>,
        #[command(flatten)]
        format: Format,
    },
    /// Show every place that holds this text or note, then remove it
    Forget {
        #[arg(allow_hyphen_values = true)]
        text: String,
        /// Do not ask first
        #[arg(long)]
        yes: bool,
        /// Take these items off the list, by their numbers, such as 2,5-7
        #[arg(long, value_name = "NUMBERS")]
        keep: Option<String>,
    },
}

pub async fn run(command: Command, client: &Client) -> Result<()> {
    match command {
        Command::Log { limit, format } => log(client, limit, &format),
        Command::Undo { id } => print(&ask(client, api::Undo(id)).await?),
        Command::Review { accept, reject, format } => review(client, accept, reject, &format).await,
        Command::Forget { text, yes, keep } => forget(client, &text, yes, keep).await,
    }
}

fn log(client: &Client, limit: usize, format: &Format) -> Result<()> {
    let all = notebook::changes(&client.store.workspace).since(jiff::Timestamp::MIN)?;
    let undone: HashSet<&String> = all.iter().filter_map(|record| record.value.takes_back()).collect();
    let newest: Vec<_> = all.iter().rev().take(limit).collect();
    let listed = newest.iter().map(|record| {
        let change = &record.value;
        let paths: std::collections::BTreeSet<_> = change.ops.iter().map(|op| &op.path).collect();
        json!({ "id": change.id, "run": change.run, "time": record.time, "summary": change.summary, "paths": paths, "undone": undone.contains(&change.id) })
    });
    format.print(&listed.collect::<Vec<_>>(), || {
        let runs = newest.chunk_by(|a, b| a.value.run == b.value.run).map(|run| {
            let name =
                if run[0].value.run == run[0].value.id { String::new() } else { format!("  run {}", run[0].value.run) };
            let lines = run.iter().map(|record| {
                let change = &record.value;
                format!(
                    "\n  {}{}  [{}]",
                    change.summary,
                    if undone.contains(&change.id) { " (undone)" } else { "" },
                    change.id
                )
            });
            format!(
                "{}{name}{}",
                client.store.clock.local(run[0].time).strftime("%Y-%m-%d %H:%M"),
                lines.collect::<String>()
            )
        });
        runs.collect::<Vec<_>>().join("\n")
    })
}

/// The owner's answer in lower case, or nothing at the end of input.
async fn answer_to(question: &str) -> Result<Option<String>> {
    write!(std::io::stderr(), "{question} ")?;
    let reading = tokio::task::spawn_blocking(|| std::io::stdin().lock().take(4096).lines().next().transpose());
    tokio::select! {
        line = reading => Ok(line??.map(|line| line.trim().to_lowercase())),
        _ = tokio::signal::ctrl_c() => Err(Interrupted.into()),
    }
}

async fn review(client: &Client, accept: Vec<String>, reject: Vec<String>, format: &Format) -> Result<()> {
    let workspace = &client.store.workspace;
    let decide = async |name: String, accept: bool| print(&ask(client, api::Review { name, accept }).await?);
    if !accept.is_empty() || !reject.is_empty() {
        // What is named goes first, so that `--accept X --reject all` means what it says.
        let mut verdicts: Vec<_> =
            accept.into_iter().map(|name| (name, true)).chain(reject.into_iter().map(|name| (name, false))).collect();
        verdicts.sort_by_key(|(name, _)| name == "all");
        for (name, accept) in verdicts {
            let names = if name == "all" {
                notebook::proposed(workspace).iter().map(|note| note.name()).collect()
            } else {
                vec![name]
            };
            for name in names {
                decide(name, accept).await?;
            }
        }
        return Ok(());
    }
    let waiting = notebook::proposed(workspace);
    if waiting.is_empty() && !format.json {
        tell("Nothing waits for review.");
    }
    if format.json || !std::io::stdin().is_terminal() {
        let lines = || {
            waiting
                .iter()
                .map(|note| format!("{}\n  {}", note.name(), notebook::proposal_line(note)))
                .collect::<Vec<_>>()
                .join("\n")
        };
        return format.print(&waiting.iter().map(described).collect::<Vec<_>>(), lines);
    }
    for note in waiting {
        tell(&format!(
            "\n{}{}",
            notebook::proposal_line(&note),
            note.text("quote").map(|quote| format!("\nQuote: “{quote}”")).unwrap_or_default()
        ));
        match answer_to("Accept, reject, skip or quit? [a/r/S/q]").await?.as_deref() {
            Some("a" | "accept" | "y" | "yes") => decide(note.name(), true).await?,
            Some("r" | "reject") => decide(note.name(), false).await?,
            Some("q" | "quit") | None => break,
            Some(_) => {}
        }
    }
    Ok(())
}

async fn forget(client: &Client, text: &str, yes: bool, keep: Option<String>) -> Result<()> {
    let survey = async |choice: &Choice| {
        anyhow::Ok(forget::survey(&client.memory, &crate::tool::CATALOG, choice).await?.findings)
    };
    let mut findings = survey(&Choice::of(text)).await?;
    if let Some(keep) = keep {
        let numbers = forget::numbers(&keep).context(UsageError("--keep takes numbers, such as 2,5-7".into()))?;
        findings.choice.keep(&numbers)?;
        findings = survey(&findings.choice).await?;
    }
    loop {
        print(&super::screen::printable(&findings.preview()))?;
        if yes || !findings.has_items() {
            break;
        }
        let question = "This cannot be undone. Forget it? [y/N, or “keep 2 4” to take items off the list]";
        let unasked = UsageError("nothing was forgotten; add --yes to go ahead without being asked".into());
        match Answer::read(&answer_to(question).await?.context(unasked)?).context("nothing was forgotten")? {
            Answer::Yes => break,
            Answer::Keep(numbers) => findings.choice.keep(&numbers).unwrap_or_else(|error| tell(&error.to_string())),
        }
        findings = survey(&findings.choice).await?;
    }
    // With nothing on the list, this still finishes a run that was cut short.
    let is_shown = !yes || !findings.has_items();
    let erased = ask(client, api::Forget { choice: findings.choice, is_shown }).await?;
    let erased = erased.context("nothing was forgotten, since there is more now; run this again to see it")?;
    match erased.has_items() {
        true => print(&super::screen::printable(&erased.receipt()))?,
        // The index may still hold what was deleted by hand.
        false => ask(client, api::Reindex).await?,
    }
    match ask(client, api::RewriteJournal(text.into())).await {
        Err(error) if !error.is::<Interrupted>() => {
            tell(&format!("The journal has a gap until crab next learns a session: {error:#}"));
            Ok(())
        }
        written => written,
    }
}

pub fn described(note: &crab_store::memory::Note) -> serde_json::Value {
    serde_json::json!({
        "kind": note.kind,
        "name": note.name(),
        "id": note.id(),
        "path": note.path,
        "status": note.status(),
        "origin": note.origin(),
        "created": note.date("created"),
        "due": note.date("due"),
        "pinned": note.is_pinned(),
        "tags": note.list("tags"),
        "quote": note.text("quote"),
        "text": note.statement(),
    })
}
