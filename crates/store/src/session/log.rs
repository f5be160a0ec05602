//! One session's file.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;

use super::{Conversation, Entry, Event, Header, History, Parcel, SUBAGENT};
use crate::clock::Clock;
use crate::workspace::files::{self, Stamp};
use crate::workspace::{Workspace, jsonl};

pub const OPEN_FOLDER: &str = "sessions/open";

#[derive(Clone, Debug)]
pub struct Log {
    path: PathBuf,
    history: History,
    /// The file, as it was when it held just these entries.
    pub(super) stamp: Option<Stamp>,
}

impl std::ops::Deref for Log {
    type Target = History;

    fn deref(&self) -> &History {
        &self.history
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
        Self { path, history: History::new(header, Vec::new()), stamp: None }
    }

    pub fn read(path: &Path) -> Result<Self> {
        let read = || std::io::Result::Ok((path.metadata()?.into(), std::fs::read(path)?));
        let (stamp, bytes) = read().with_context(|| format!("cannot read {}", path.display()))?;
        Ok(Self { stamp: Some(stamp), ..Self::parse(path, &bytes)? })
    }

    pub fn parse(path: &Path, bytes: &[u8]) -> Result<Self> {
        let (header, entries) = jsonl::parse::<_, Entry>(path, bytes)?;
        Ok(Self { path: path.into(), history: History::new(header, entries), stamp: None })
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
            match files::unless_gone(Self::read(&path)) {
                Ok(log) => logs.extend(log),
                Err(fault) => faults.push(fault),
            }
        }
        logs.sort_by_key(|log| (log.header.time, log.closed().is_none()));
        (logs, faults)
    }

    /// The name and task of each subagent that is at work, and of each command in the background.
    pub fn subagents(workspace: &Workspace) -> Vec<(String, String)> {
        let mut found = std::collections::BTreeMap::new();
        for log in Self::read_open(workspace).0 {
            let is_at_work = log.header.conversation.channel == SUBAGENT && log.is_errand_under_way();
            let own = log.errand().filter(|_| is_at_work);
            found.extend(own.map(|(message, _)| (log.header.conversation.chat.clone(), message.text.clone())));
            found.extend(log.parcels().into_iter().filter_map(|(id, parcel)| match parcel {
                Parcel::Spawn { task, .. } => Some((id, task)),
                Parcel::Process { command } => Some((id, format!("$ {command}"))),
                _ => None,
            }));
        }
        found.into_iter().map(|(name, task)| (name, crate::text::clip(&crate::text::one_line(&task), 30))).collect()
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Whether the file holds just what this does.
    pub fn is_current(&self) -> bool {
        self.path().metadata().is_ok_and(|file| Some(file.into()) == self.stamp)
    }

    /// Stores events in one write, and returns once they are on disk.
    pub fn append(&mut self, time: Timestamp, events: impl IntoIterator<Item = Event>) -> Result<()> {
        self.append_entries(events.into_iter().map(|event| Entry { time, event }).collect())
    }

    pub fn append_entries(&mut self, entries: Vec<Entry>) -> Result<()> {
        if self.entries().is_empty() && !self.path.exists() {
            let lines = [jsonl::encode(&[&self.header])?, jsonl::encode(&entries)?].concat();
            ensure!(files::create(&self.path, lines)?, "{} already exists", self.path.display());
        } else {
            jsonl::append(&self.path, &entries)?;
        }
        entries.into_iter().for_each(|entry| self.history.push(entry));
        Ok(())
    }

    /// Adds an event in memory only, to see what would follow from it.
    pub fn suppose(&mut self, time: Timestamp, event: Event) {
        self.history.push(Entry { time, event });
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
        // It may be shelved while it is being looked for.
        Self::read(&open).or_else(|fault| {
            if open.exists() { Err(fault) } else { Self::read(&Self::finished_path(workspace, session)) }
        })
    }

    /// The session that came before this one in its conversation, looking back to the year before.
    /// A channel may start a conversation for each task, so only its latest sessions are read.
    pub fn previous(&self, workspace: &Workspace) -> Option<Self> {
        const MINUTE: usize = "2026-12-25-1525".len();
        const MOST_READ: usize = 100;
        // An errand carries nothing over.
        let year: i16 = self.id().get(..4).filter(|_| self.errand().is_none())?.parse().ok()?;
        // No zone is further ahead of UTC, so a later id belongs to a later session.
        let latest = (self.header.time + std::time::Duration::from_hours(14)).strftime("%Y-%m-%d-%H%M").to_string();
        let channel = format!("-{}-", self.header.conversation.channel);
        let newest_in = |folders: &[String]| {
            let paths = folders.iter().flat_map(|folder| workspace.files_in(folder, "jsonl"));
            let mut ids: Vec<String> = paths.filter_map(|path| Some(path.file_stem()?.to_str()?.to_owned())).collect();
            ids.retain(|id| id.contains(&channel) && id != self.id() && id.get(..MINUTE) <= Some(&latest));
            ids.sort_unstable();
            ids.chunk_by(|a, b| a.get(..MINUTE) == b.get(..MINUTE)).rev().take(MOST_READ).find_map(|ids| {
                let logs = ids.iter().filter_map(|id| Self::find(workspace, id).ok());
                logs.filter(|log| {
                    log.header.conversation == self.header.conversation && log.header.time <= self.header.time
                })
                .max_by_key(|log| log.last_activity())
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
}
