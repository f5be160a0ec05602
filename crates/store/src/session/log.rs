//! One session's file, and its content in memory.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;

use super::folded::Folded;
use super::{Conversation, Entry, Event, Header, Incoming, MessageKind};
use crate::clock::Clock;
use crate::workspace::files::{self, Stamp};
use crate::workspace::{Workspace, jsonl};

pub const OPEN_FOLDER: &str = "sessions/open";

#[derive(Clone, Debug)]
pub struct Log {
    path: PathBuf,
    pub header: Header,
    entries: Vec<Entry>,
    pub(super) folded: Folded,
    /// The file, as it was when it held just these entries.
    pub(super) stamp: Option<Stamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum Speaker {
    Owner,
    Assistant,
    /// A person who is named in an imported conversation, and is not known to be the owner.
    Other,
}

/// Something that was said, as opposed to commands, notices, tool traffic and recalled text.
#[derive(Clone, Debug)]
pub struct Utterance<'a> {
    pub id: &'a str,
    pub time: Timestamp,
    pub speaker: Speaker,
    pub name: Option<&'a str>,
    pub text: &'a str,
    /// Written after reading outside content. The owner's words never are.
    pub outside: bool,
}

impl Utterance<'_> {
    pub fn is_owners(&self) -> bool {
        self.speaker == Speaker::Owner
    }
}

impl Log {
    /// A session that starts now. Its file appears with its first entries.
    pub fn new(workspace: &Workspace, conversation: Conversation, clock: &Clock) -> Self {
        let time = clock.now();
        let session = format!(
            "{}-{}-{}",
            clock.local(time).strftime("%Y-%m-%d-%H%M"),
            conversation.channel,
            crate::text::random_id(4)
        );
        let path = Self::open_path(workspace, &session);
        Self::at(path, Header { format: jsonl::FORMAT, session, time, home: workspace.home_id().into(), conversation })
    }

    /// A session that is yet to be written at `path`.
    pub fn at(path: PathBuf, header: Header) -> Self {
        Self { path, header, entries: Vec::new(), folded: Folded::default(), stamp: None }
    }

    pub fn read(path: &Path) -> Result<Self> {
        let read = || std::io::Result::Ok((path.metadata()?.into(), std::fs::read(path)?));
        let (stamp, bytes) = read().with_context(|| format!("cannot read {}", path.display()))?;
        Ok(Self { stamp: Some(stamp), ..Self::parse(path, &bytes)? })
    }

    pub fn parse(path: &Path, bytes: &[u8]) -> Result<Self> {
        let (header, entries) = jsonl::parse::<_, Entry>(path, bytes)?;
        let mut folded = Folded::default();
        entries.iter().enumerate().for_each(|(at, entry)| folded.add(at, &entry.event));
        Ok(Self { entries, folded, ..Self::at(path.into(), header) })
    }

    /// The files of `sessions/open`. One that is empty is yet to be filled by a sync.
    pub fn open_paths(workspace: &Workspace) -> impl Iterator<Item = PathBuf> {
        let paths = workspace.files_in(OPEN_FOLDER, "jsonl").map(|path| workspace.path(path));
        paths.filter(|path| path.metadata().is_ok_and(|file| file.len() > 0))
    }

    /// Every session in `sessions/open`, oldest first, and why any could not be read.
    pub fn read_open(workspace: &Workspace) -> (Vec<Self>, Vec<anyhow::Error>) {
        let (mut logs, mut faults) = (Vec::new(), Vec::new());
        for path in Self::open_paths(workspace) {
            match Self::read(&path) {
                Ok(log) => logs.push(log),
                Err(fault) => faults.push(fault),
            }
        }
        logs.sort_by_key(|log| (log.header.time, log.closed().is_none()));
        (logs, faults)
    }

    pub fn id(&self) -> &str {
        &self.header.session
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    pub fn events(&self) -> impl DoubleEndedIterator<Item = &Event> + Clone {
        self.entries.iter().map(|entry| &entry.event)
    }

    /// Stores events in one write, and returns once they are on disk.
    pub fn append(&mut self, time: Timestamp, events: impl IntoIterator<Item = Event>) -> Result<()> {
        self.append_entries(events.into_iter().map(|event| Entry { time, event }).collect())
    }

    pub fn append_entries(&mut self, entries: Vec<Entry>) -> Result<()> {
        if self.entries.is_empty() && !self.path.exists() {
            let lines = [jsonl::encode(&[&self.header])?, jsonl::encode(&entries)?].concat();
            ensure!(files::create(&self.path, lines)?, "{} already exists", self.path.display());
        } else {
            jsonl::append(&self.path, &entries)?;
        }
        entries.into_iter().for_each(|Entry { time, event }| self.suppose(time, event));
        Ok(())
    }

    /// Adds an event in memory only, to see what would follow from it.
    pub fn suppose(&mut self, time: Timestamp, event: Event) {
        self.folded.add(self.entries.len(), &event);
        self.entries.push(Entry { time, event });
    }

    /// Where a session lies once nothing is owed in it. Its id starts with the year.
    pub fn finished_path(workspace: &Workspace, session: &str) -> PathBuf {
        let year = session.split('-').next().unwrap_or_default();
        workspace.path(format!("sessions/{year}/{session}.jsonl"))
    }

    pub fn open_path(workspace: &Workspace, session: &str) -> PathBuf {
        workspace.path(format!("{OPEN_FOLDER}/{session}.jsonl"))
    }

    /// A session by its id, open or finished.
    pub fn find(workspace: &Workspace, session: &str) -> Result<Self> {
        let open = Self::open_path(workspace, session);
        Self::read(&if open.exists() { open } else { Self::finished_path(workspace, session) })
    }

    /// The session that came before this one in its conversation, looking back to the year before.
    pub fn previous(&self, workspace: &Workspace) -> Option<Self> {
        const MINUTE: usize = "2026-12-25-1525".len();
        let year: i16 = self.id().get(..4)?.parse().ok()?;
        let channel = format!("-{}-", self.header.conversation.channel);
        let newest_in = |folders: &[String]| {
            let paths = folders.iter().flat_map(|folder| workspace.files_in(folder, "jsonl"));
            let mut ids: Vec<String> = paths.filter_map(|path| Some(path.file_stem()?.to_str()?.to_owned())).collect();
            ids.retain(|id| id.contains(&channel) && id != self.id());
            ids.sort_unstable();
            ids.chunk_by(|a, b| a.get(..MINUTE) == b.get(..MINUTE)).rev().find_map(|ids| {
                let logs = ids.iter().filter_map(|id| Self::find(workspace, id).ok());
                logs.filter(|log| {
                    log.header.conversation == self.header.conversation && log.header.time <= self.header.time
                })
                .max_by_key(Self::last_activity)
            })
        };
        newest_in(&[OPEN_FOLDER.into(), format!("sessions/{year}")])
            .or_else(|| newest_in(&[format!("sessions/{}", year - 1)]))
    }

    /// A copy that lies there already may hold more, so it is never replaced.
    pub fn move_to(&mut self, path: PathBuf) -> Result<()> {
        ensure!(!path.exists(), "cannot move {}, since {} exists", self.path.display(), path.display());
        files::rename(&self.path, &path)?;
        self.path = path;
        Ok(())
    }

    pub fn messages(&self) -> impl DoubleEndedIterator<Item = (Timestamp, &Incoming)> {
        self.folded.messages.iter().filter_map(|&at| self.message_at(at))
    }

    /// When each message was logged.
    pub fn arrivals(&self) -> impl DoubleEndedIterator<Item = Timestamp> {
        self.folded.messages.iter().map(|&at| self.entries[at].time)
    }

    /// Where among the entries the message or reply with this id stands.
    pub fn arrival(&self, id: &str) -> Option<usize> {
        self.folded.by_id.get(id).map(|course| course.arrival).or_else(|| self.folded.replies.get(id).copied())
    }

    pub fn message(&self, id: &str) -> Option<&Incoming> {
        Some(self.message_at(self.folded.by_id.get(id)?.arrival)?.1)
    }

    pub(super) fn message_at(&self, at: usize) -> Option<(Timestamp, &Incoming)> {
        match &self.entries[at] {
            Entry { time, event: Event::Message(message) } => Some((message.written.unwrap_or(*time), message)),
            _ => None,
        }
    }

    /// The sender's words and other people's, once a message's recordings have been heard.
    pub fn transcript(&self, of: &Incoming) -> Option<(&str, Option<&str>)> {
        match &self.entries[self.folded.by_id.get(&of.id)?.transcript?].event {
            Event::Transcribed { text, outside, .. } => Some((text, outside.as_deref())),
            _ => None,
        }
    }

    /// What the sender typed and spoke.
    pub fn words<'a>(&'a self, message: &'a Incoming) -> &'a str {
        self.transcript(message).map_or(&message.text, |(text, _)| text)
    }

    /// The ids of the owner's messages among those with a name. Nothing until the owner has said who they are.
    pub fn claimed(&self) -> Option<&Vec<String>> {
        self.events()
            .rev()
            .find_map(|event| if let Event::Claimed { messages } = event { Some(messages) } else { None })
    }

    /// An errand has none, so nothing of it is learned or recalled.
    pub fn speech(&self) -> impl DoubleEndedIterator<Item = Utterance<'_>> {
        let entries = if self.errand().is_some() { &[] } else { self.entries() };
        let claimed = std::sync::OnceLock::new();
        let is_owners = move |message: &Incoming| {
            let ids = || self.claimed().into_iter().flatten().collect::<std::collections::HashSet<_>>();
            message.name.is_none() || claimed.get_or_init(ids).contains(&message.id)
        };
        let spoken = entries.iter().filter_map(move |Entry { time, event }| match event {
            Event::Message(message) if message.kind == MessageKind::Speech => Some(Utterance {
                id: &message.id,
                time: message.written.unwrap_or(*time),
                speaker: if is_owners(message) { Speaker::Owner } else { Speaker::Other },
                name: message.name.as_deref(),
                text: self.words(message),
                outside: false,
            }),
            Event::Assistant(said) => Some(Utterance {
                id: &said.id,
                time: *time,
                speaker: Speaker::Assistant,
                name: None,
                text: &said.text,
                outside: said.outside,
            }),
            _ => None,
        });
        spoken.filter(|utterance| !utterance.text.trim().is_empty())
    }

    /// Whether a model in this session has been shown text that is neither the owner's nor its own.
    pub fn has_read_outside(&self) -> bool {
        self.folded.has_read_outside
    }
}
