//! Bringing in conversations from elsewhere. A reader for each source makes [`Chat`]s, and [`store`]
//! writes them as finished sessions.

pub mod jsonl;

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::clock::Clock;
use crate::recall::digest;
use crate::secret::Masker;
use crate::services::Services;
use crate::session::{CloseReason, Conversation, Entry, Event, Header, Incoming, Log, OPEN_FOLDER, Said, Speaker};
use crate::workspace::{Workspace, jsonl::FORMAT};

const CHANNEL: &str = "import";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Chat {
    /// What its source calls it.
    pub name: String,
    /// Oldest first.
    pub messages: Vec<Message>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Message {
    pub id: String,
    pub time: Timestamp,
    pub speaker: Speaker,
    pub name: Option<String>,
    pub text: String,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Options {
    pub dry_run: bool,
    /// Leave the sessions in `sessions/open`, where learning is owed.
    pub learn: bool,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Report {
    pub sessions: usize,
    pub messages: usize,
    /// Messages that an earlier import brought.
    pub known: usize,
}

/// [`store`], for the holder of the writer's lock.
pub async fn run(services: Arc<Services>, chats: Vec<Chat>, options: Options) -> Result<Report> {
    let work = move || {
        let report = store(&services.workspace, chats, options, &services.masker, &services.clock);
        services.index.touch(Path::new("sessions"));
        report
    };
    tokio::task::spawn_blocking(work).await?
}

/// Adds the messages that are not there yet. No log is changed: what a chat has gained since an
/// earlier import becomes a session of its own.
pub fn store(
    workspace: &Workspace,
    chats: Vec<Chat>,
    options: Options,
    masker: &Masker,
    clock: &Clock,
) -> Result<Report> {
    let mut earlier: HashMap<String, Vec<PathBuf>> = HashMap::new();
    for path in workspace.files_in("sessions", "jsonl") {
        if let Some(mark) = mark_of(&path) {
            earlier.entry(mark).or_default().push(workspace.path(path));
        }
    }
    let mut report = Report::default();
    let open_path = |session: &str| workspace.path(OPEN_FOLDER).join(format!("{session}.jsonl"));
    for Chat { name, mut messages } in chats {
        messages.iter_mut().for_each(|message| message.text = masker.mask(&message.text));
        // A chat's name may be a title, which is no safe file name and may have to be forgotten.
        let mark = format!("{:08x}", digest(&name) as u32);
        let namesakes = earlier.entry(mark.clone()).or_default();
        let mut known = HashSet::new();
        for path in namesakes.iter_mut() {
            let mut log = Log::read(path)?;
            if is_same_chat(&log, &messages) {
                known.extend(stored(&log).into_keys());
                if options.learn && !options.dry_run && !log.is_learned() {
                    log.move_to(open_path(log.id()))?;
                    *path = log.path().into();
                }
            }
        }
        report.known += messages.extract_if(.., |message| known.contains(&(message.id.clone(), message.time))).count();
        let (Some(first), Some(last)) = (messages.first(), messages.last()) else { continue };
        report.sessions += 1;
        report.messages += messages.len();
        if options.dry_run {
            continue;
        }
        let start = clock.local(first.time).strftime("%Y-%m-%d-%H%M").to_string();
        let session = (1..).map(|number| format!("{start}-{CHANNEL}-{mark}-{number}"));
        let session = session
            .into_iter()
            .find(|id| !namesakes.iter().any(|path| path.ends_with(format!("{id}.jsonl"))))
            .unwrap_or_default();
        let path = if options.learn { open_path(&session) } else { Log::finished_path(workspace, &session) };
        let conversation = Conversation::new(CHANNEL, &mark);
        let header =
            Header { format: FORMAT, session, time: first.time, home: workspace.home_id().into(), conversation };
        let closed = Entry { time: last.time, event: Event::Closed { reason: CloseReason::Imported } };
        Log::at(path.clone(), header).append_entries(messages.into_iter().map(entry).chain([closed]).collect())?;
        namesakes.push(path);
    }
    Ok(report)
}

fn mark_of(path: &Path) -> Option<String> {
    let (_, after) = path.file_stem()?.to_str()?.split_once(&format!("-{CHANNEL}-"))?;
    after.split('-').next().map(String::from)
}

/// A log's texts by id and time, those that forgetting has blanked included.
fn stored(log: &Log) -> HashMap<(String, Timestamp), &str> {
    let texts = log.entries().iter().filter_map(|entry| match &entry.event {
        Event::Message(Incoming { id, text, .. }) | Event::Assistant(Said { id, text, .. }) => {
            Some(((id.clone(), entry.time), text.as_str()))
        }
        _ => None,
    });
    texts.collect()
}

/// Two files may both have a chat "s1" with a message "1" at nine o'clock. They are the same chat
/// unless most such messages differ. One that was blanked, whole or in part, does not differ.
fn is_same_chat(log: &Log, messages: &[Message]) -> bool {
    let stored = stored(log);
    let shared =
        messages.iter().filter_map(|message| Some((message, *stored.get(&(message.id.clone(), message.time))?)));
    let (same, different): (Vec<_>, Vec<_>) = shared
        .partition(|(message, text)| message.text == *text || text.is_empty() || text.contains(crate::notebook::BLANK));
    !same.is_empty() && same.len() >= different.len()
}

fn entry(Message { id, time, speaker, name, text }: Message) -> Entry {
    let event = match speaker {
        Speaker::Owner => Event::Message(Incoming { id, text, name, ..Incoming::default() }),
        Speaker::Assistant => Event::Assistant(Said { id, text, ..Said::default() }),
    };
    Entry { time, event }
}
