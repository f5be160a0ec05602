//! The precision and recall of distilling, for whatever model the home's `distill` job names.
//!
//! `cargo bench --bench distill -- [--show] [FILE…]`. The sessions beside this file are invented, and
//! their expected items are model-labelled. Each is learned in an empty workspace of its own; the
//! home's workspace is not touched, and what a paid model costs here is not in `crab usage`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use crab::clock::Clock;
use crab::config::{Config, Home, Job, MemoryConfig};
use crab::memory::{Kind, Note};
use crab::services::Services;
use crab::session::{Conversation, Event, Incoming, Log, Said, Session, Step, new_id};
use crab::text;
use serde::Deserialize;

#[derive(Deserialize)]
struct Case {
    id: String,
    messages: Vec<Line>,
    expected: Vec<Expected>,
}

#[derive(Deserialize)]
struct Line {
    role: String,
    text: String,
}

#[derive(Deserialize)]
struct Expected {
    says: String,
    /// A note matches if it holds one of the words from every group.
    words: Vec<Vec<String>>,
}

impl Expected {
    fn matches(&self, note: &Note) -> bool {
        let body = text::normalize(&note.body);
        self.words.iter().all(|group| group.iter().any(|word| body.contains(&text::normalize(word))))
    }
}

/// The notes that distilling makes of a session.
async fn distil(services: &Services, case: &Case) -> Result<Vec<Note>> {
    let workspace = &services.workspace;
    let session = Session::new(Log::new(workspace, Conversation::terminal(), &services.clock), &services.clock, |_| ());
    session.append(case.messages.iter().map(|line| match line.role.as_str() {
        "user" => Event::Message(Incoming { id: new_id(), text: line.text.clone(), ..Incoming::default() }),
        _ => Event::Assistant(Said { id: new_id(), text: line.text.clone(), ..Said::default() }),
    }))?;
    crab::learn::take_step(services, &session, Step::Distill, &|_| ()).await?;
    let mut notes: Vec<Note> =
        Note::paths(workspace).map(|path| Note::read(workspace, &path)).collect::<Result<_>>()?;
    notes.retain(|note| Kind::ATOMIC.contains(&note.kind) && note.status() == crab::memory::Status::Active);
    // Emptied rather than replaced, so that a local model stays loaded.
    for folder in Kind::ROOTS.into_iter().chain(["sessions"]) {
        ["md", "jsonl"]
            .iter()
            .flat_map(|extension| workspace.files_in(folder, extension))
            .try_for_each(|path| std::fs::remove_file(workspace.path(path)))?;
    }
    Ok(notes)
}

async fn measure(services: &Services, file: &Path, show: bool) -> Result<()> {
    let (mut written, mut right, mut expected, mut found) = (0, 0, 0, 0);
    let start = std::time::Instant::now();
    for line in text::read(file)?.lines() {
        let case: Case = serde_json::from_str(line)?;
        let notes = distil(services, &case).await.with_context(|| format!("session {}", case.id))?;
        let wrong: Vec<&Note> =
            notes.iter().filter(|note| !case.expected.iter().any(|item| item.matches(note))).collect();
        let missed: Vec<&Expected> =
            case.expected.iter().filter(|item| !notes.iter().any(|note| item.matches(note))).collect();
        (written, right) = (written + notes.len(), right + notes.len() - wrong.len());
        (expected, found) = (expected + case.expected.len(), found + case.expected.len() - missed.len());
        if show {
            wrong.iter().for_each(|note| println!("{} wrong:  {}", case.id, note.body));
            missed.iter().for_each(|item| println!("{} missed: {}", case.id, item.says));
        }
    }
    let share = |part: usize, whole: usize| format!("{:.2} ({part}/{whole})", part as f64 / whole as f64);
    let name = file.file_name().unwrap_or_default().display();
    println!(
        "{name}: precision {}, recall {}, in {:.0?}",
        share(right, written),
        share(found, expected),
        start.elapsed()
    );
    Ok(())
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let (flags, mut files): (Vec<String>, Vec<String>) =
        std::env::args().skip(1).partition(|arg| arg.starts_with("--"));
    if files.is_empty() {
        files = ["tuning", "held-out"]
            .map(|name| format!("{}/benches/distill/{name}.jsonl", env!("CARGO_MANIFEST_DIR")))
            .into();
    }
    let (home, scratch) = (Home::from_environment()?, tempfile::tempdir()?);
    let config = Config {
        workspace: Some(scratch.path().join("workspace")),
        memory: MemoryConfig::default(),
        ..Config::load(&home.config_path())?
    };
    let clock = Clock::system(config.zone());
    let mut services = Services::new(home, config, clock, PathBuf::from(env!("CARGO_BIN_EXE_crab")))?;
    services.index =
        crab::recall::Index::open(&services.workspace, &scratch.path().join("cache"), &services.clock)?.into();
    for file in files {
        measure(&services, file.as_ref(), flags.iter().any(|flag| flag == "--show")).await?;
    }
    println!("model: {}", services.router.profiles(Job::Distill, None)?[0].id);
    Ok(())
}
