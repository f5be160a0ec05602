//! `crab memory`.

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use crab_recall::{Hit, Query};
use crab_store::config::UsageError;
use crab_store::memory::{Kind, Note, Status};
use crab_store::text;
use crab_store::vault::Vault;
use jiff::civil::Date;

use super::amend::described;
use super::asking::ask;
use super::screen::{Format, print, tell};
use crate::api::{self, Client};
use crate::notebook;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Save a note in your own words
    Add {
        #[arg(required = true)]
        text: Vec<String>,
        /// fact, decision, goal, task or reflection
        #[arg(long, value_parser = atomic_kind, default_value = "fact")]
        kind: Kind,
        /// When a task or goal is due, as YYYY-MM-DD
        #[arg(long)]
        due: Option<Date>,
        /// Keep it in every session's prompt
        #[arg(long)]
        pin: bool,
    },
    /// Keep a web page, a PDF or a text file in knowledge/
    Save {
        /// A link or a path
        source: String,
    },
    /// List the current notes
    List {
        /// Only this kind, such as task or journal, or note for those in your vault
        #[arg(long, value_parser = kind)]
        kind: Option<Kind>,
        /// Also those that are superseded, done or waiting for review
        #[arg(long)]
        all: bool,
        #[command(flatten)]
        format: Format,
    },
    /// Print a note, given its title or id
    Show {
        name: String,
        #[command(flatten)]
        format: Format,
    },
    /// Search notes, the journal and all conversations, as a turn would
    Search {
        #[arg(allow_hyphen_values = true)]
        query: String,
        #[arg(long, default_value_t = 10)]
        limit: usize,
        /// What was believed on this day, as YYYY-MM-DD
        #[arg(long, value_name = "DATE")]
        as_of: Option<Date>,
        #[command(flatten)]
        format: Format,
    },
    /// Show why crab believes a note: its quote, conversation, model and predecessors
    Why {
        name: String,
        #[command(flatten)]
        format: Format,
    },
    /// Rebuild the index from the files, and give every passage its vectors
    Reindex,
    #[command(flatten)]
    Amend(super::amend::Command),
}

fn kind(name: &str) -> Result<Kind, String> {
    kind_among(&Kind::ALL, name)
}

fn atomic_kind(name: &str) -> Result<Kind, String> {
    kind_among(&Kind::ATOMIC, name)
}

fn kind_among(kinds: &[Kind], name: &str) -> Result<Kind, String> {
    let names = || kinds.iter().map(Kind::to_string).collect::<Vec<_>>().join(", ");
    Kind::named(name).filter(|kind| kinds.contains(kind)).ok_or_else(|| format!("the kinds are {}", names()))
}

pub async fn run(command: Command, client: &Client) -> Result<()> {
    match command {
        Command::Add { text, kind, due, pin } => {
            let words = text.join(" ");
            anyhow::ensure!(!words.trim().is_empty(), UsageError("the note is empty".into()));
            let mut draft = crab_store::memory::Draft::new(kind, &words, client.store.clock.today());
            (draft.due, draft.pinned) = (due, pin);
            print(&ask(client, api::Save(draft)).await?.receipt)
        }
        Command::Save { source } => {
            let (draft, gaps) = crate::tool::knowledge::draft(&client.store, &source, source.as_ref()).await?;
            print(&(ask(client, api::Keep(draft)).await?.receipt + &gaps))
        }
        Command::List { kind, all, format } => {
            let notes = list(client, kind, all);
            let line = |note: &Note| {
                let status =
                    if note.status() == Status::Active { String::new() } else { format!(" ({})", note.status()) };
                format!(
                    "{:<10}  {:<10}  {}{status}",
                    note.kind.to_string(),
                    note.dated().map(|day| day.to_string()).unwrap_or_default(),
                    note.name()
                )
            };
            format.print(&notes.iter().map(described).collect::<Vec<_>>(), || {
                notes.iter().map(line).collect::<Vec<_>>().join("\n")
            })
        }
        Command::Show { name, format } => {
            let note = find(client, &name).await?;
            warn_of_problems(&note);
            let text = text::read(&client.store.workspace.path(&note.path))?;
            format.print(&described(&note), || text.trim_end().to_owned())
        }
        Command::Why { name, format } => {
            let why = notebook::why_note(&client.memory, &find(client, &name).await?)?;
            format.print(&why, || why.to_string())
        }
        Command::Reindex => super::reindex::run(client).await,
        Command::Amend(command) => super::amend::run(command, client).await,
        Command::Search { query, limit, as_of, format } => {
            let hits = ask(client, api::Search(Query { text: query, limit, as_of, ..Query::default() })).await?;
            if hits.is_empty() && !format.json {
                tell("Nothing found.");
            }
            let line = |hit: &Hit| {
                let text = text::clip(&text::one_line(&hit.text), 60);
                let heading = hit.heading.as_ref().map(|heading| format!(" › {heading}")).unwrap_or_default();
                let mark = if hit.outside { " (outside content)" } else { "" };
                format!(
                    "{}  {:<10}  {text}\n{:24}{}{heading}{mark}",
                    client.store.clock.local(hit.time).date(),
                    hit.kind,
                    "",
                    hit.path.display()
                )
            };
            format.print(&hits, || hits.iter().map(line).collect::<Vec<_>>().join("\n"))
        }
    }
}

fn list(client: &Client, kind: Option<Kind>, all: bool) -> Vec<Note> {
    if kind == Some(Kind::Note) {
        let Ok(vault) = Vault::open(&client.store.workspace).inspect_err(|error| tell(&format!("{error:#}"))) else {
            return Vec::new();
        };
        let paths = BTreeSet::from_iter(vault.notes_in(vault.root()));
        return paths.iter().filter_map(|path| Some(vault.read(path).ok()?.note)).collect();
    }
    let is_wanted = |found: Kind| kind.map_or(found != Kind::Journal, |kind| found == kind);
    let paths = Note::paths(&client.store.workspace).filter(|path| Kind::of(path).is_some_and(is_wanted));
    let read = paths.filter_map(|path| {
        Note::read(&client.store.workspace, &path).inspect_err(|error| tell(&format!("{error:#}"))).ok()
    });
    let mut notes: Vec<Note> = read
        .inspect(warn_of_problems)
        .filter(|note| !note.is_forgotten && (all || note.status() == Status::Active))
        .collect();
    notes.sort_by_cached_key(|note| (note.kind, note.dated(), note.name()));
    notes
}

fn warn_of_problems(note: &Note) {
    note.problems()
        .iter()
        .filter(|_| note.path.is_relative())
        .for_each(|problem| tell(&format!("{}: {problem}", note.path.display())));
}

/// The one note with this title, id, alias or path.
async fn find(client: &Client, name: &str) -> Result<Note> {
    let index = client.memory.current_index().await?;
    if Kind::of(name.as_ref()).is_some() && client.store.workspace.path(name).is_file() {
        return Note::read(&client.store.workspace, name.as_ref());
    }
    let mut notes = index.notes_named(crab_store::memory::title::link_target(name).trim_end_matches(".md"))?;
    notes.retain(|note| !note.is_forgotten);
    if let Ok(vault) = Vault::open(&client.store.workspace)
        && notes.is_empty()
        && let Some(path) = notebook::vault_note(&client.memory, &vault, name)?
    {
        return Ok(vault.read(&path)?.note);
    }
    if notes.len() > 1 {
        let paths: Vec<String> = notes.iter().map(|note| note.path.display().to_string()).collect();
        bail!("{} notes go by that name; give one of their paths:\n{}", notes.len(), paths.join("\n"));
    }
    notes.pop().ok_or_else(|| {
        let near = index.search(&Query { text: name.into(), limit: 20, ..Query::default() }).unwrap_or_default();
        let nearest = near.iter().find(|hit| hit.kind != "message").map(|hit| format!("; did you mean “{}”?", hit.id));
        anyhow::anyhow!("there is no note named “{name}”{}", nearest.unwrap_or_default())
    })
}
