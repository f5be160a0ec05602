//! Logs of what belongs to no session: `state/<topic>/<month>.<home>.jsonl`.
//!
//! A file per home means that synced homes never append to the same one. A file per month keeps
//! what is read at start small, however old the workspace is. Records come back in the order in which
//! they were written, whatever the clock did meanwhile.

use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::jsonl::{self, FORMAT, Version};
use super::{Gaps, Workspace, files, is_conflict_copy, union};
use crate::mutex::lock;

/// Threads append one at a time, or two records could get one place, and a failed write could cut off another's.
static APPENDING: std::sync::Mutex<()> = std::sync::Mutex::new(());

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record<T> {
    pub time: Timestamp,
    #[serde(flatten)]
    pub value: T,
}

#[derive(Serialize, Deserialize)]
struct Line<T> {
    time: Timestamp,
    /// Stands for `time` in the order of records, if the clock showed no later a time than the last record's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    sequence: Option<Timestamp>,
    #[serde(flatten)]
    value: T,
}

impl<T> Line<T> {
    fn place(&self) -> Timestamp {
        self.sequence.unwrap_or(self.time)
    }
}

#[derive(Deserialize)]
struct Anything {}

/// By month and then by home: a file, and the conflicting copies of it that a sync has left.
type Files = BTreeMap<String, BTreeMap<String, Vec<PathBuf>>>;

pub struct StateLog<T> {
    workspace: Workspace,
    folder: PathBuf,
    holds: PhantomData<fn() -> T>,
}

impl<T: Serialize + DeserializeOwned> StateLog<T> {
    pub fn new(workspace: &Workspace, topic: &str) -> Self {
        Self { workspace: workspace.clone(), folder: workspace.path("state").join(topic), holds: PhantomData }
    }

    pub fn append(&self, time: Timestamp, value: T) -> Result<()> {
        self.append_all(vec![Record { time, value }])
    }

    pub fn append_all(&self, records: Vec<Record<T>>) -> Result<()> {
        if records.is_empty() {
            return Ok(());
        }
        let _appending = lock(&APPENDING);
        let mut last = self.last_place()?;
        let lines = records.into_iter().map(|Record { time, value }| {
            let sequence = last.filter(|last| *last >= time).map(|last| last + Duration::from_nanos(1));
            last = sequence.or(Some(time));
            Line { time, sequence, value }
        });
        self.write(&lines.collect::<Vec<_>>())
    }

    /// Files each record under its own time, for [`Self::month_of`]. Such records have no order.
    pub fn file_by_time(&self, records: Vec<Record<T>>) -> Result<()> {
        let _appending = lock(&APPENDING);
        let lines = records.into_iter().map(|Record { time, value }| Line { time, sequence: None, value });
        self.write(&lines.collect::<Vec<_>>())
    }

    /// Every home's records from `start` on, oldest first.
    pub fn since(&self, start: Timestamp) -> Result<Vec<Record<T>>> {
        let mut records = self.lately(start)?;
        records.retain(|record| record.time >= start);
        Ok(records)
    }

    /// The records from `start` on and some before: the latest are among them even if the clock was wrong.
    pub fn lately(&self, start: Timestamp) -> Result<Vec<Record<T>>> {
        let (first, files) = (month(start.max(Timestamp::UNIX_EPOCH)), self.files());
        let first = files.keys().next_back().map_or(&first, |newest| newest.min(&first));
        let months = files.range(first.clone()..).map(|(_, homes)| read(homes));
        Ok(months.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    }

    /// Every home's records that are filed under the month, in UTC, that `time` falls in.
    pub fn month_of(&self, time: Timestamp) -> Result<Vec<Record<T>>> {
        self.files().get(&month(time)).map_or(Ok(Vec::new()), read)
    }

    /// The newest `most` records, newest first.
    pub fn latest(&self, most: usize) -> Result<Vec<Record<T>>> {
        let mut records = Vec::new();
        for homes in self.files().values().rev() {
            records.extend(read(homes)?.into_iter().rev().take(most - records.len()));
            if records.len() == most {
                break;
            }
        }
        Ok(records)
    }

    /// The newest record that `wanted` accepts.
    pub fn last(&self, wanted: impl Fn(&T) -> bool) -> Result<Option<Record<T>>> {
        for homes in self.files().values().rev() {
            if let Some(record) = read(homes)?.into_iter().rfind(|record| wanted(&record.value)) {
                return Ok(Some(record));
            }
        }
        Ok(None)
    }

    fn last_place(&self) -> Result<Option<Timestamp>> {
        for homes in self.files().values().rev() {
            let lasts = homes.values().flatten().map(|path| {
                let last =
                    jsonl::last::<Line<Anything>>(path).with_context(|| format!("cannot read {}", path.display()));
                Ok(last?.map(|line| line.place()))
            });
            if let Some(last) = lasts.collect::<Result<Vec<_>>>()?.into_iter().flatten().max() {
                return Ok(Some(last));
            }
        }
        Ok(None)
    }

    fn write(&self, lines: &[Line<T>]) -> Result<()> {
        for lines in lines.chunk_by(|a, b| month(a.place()) == month(b.place())) {
            let path = self.folder.join(format!("{}.{}.jsonl", month(lines[0].place()), self.workspace.home_id()));
            let found = path.metadata().ok().map(|file| file.len());
            if found.is_none_or(|length| length == 0) {
                self.workspace.ensure_present()?;
                files::replace(&path, found.map(|_| &[][..]), &jsonl::encode(&[Version { format: FORMAT }])?)?;
            }
            jsonl::append(&path, lines)?;
        }
        Ok(())
    }

    fn files(&self) -> Files {
        let mut files = Files::new();
        for entry in std::fs::read_dir(&self.folder).into_iter().flatten().flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            let Some((month, rest)) = name.strip_suffix(".jsonl").and_then(|name| name.split_once('.')) else {
                continue;
            };
            if month.starts_with(|first: char| first.is_ascii_digit()) {
                let home = rest.split(['.', ' ', '_']).next().unwrap_or(rest);
                let copies = files.entry(month.into()).or_default().entry(home.into()).or_default();
                copies.insert(if is_conflict_copy(&name) { copies.len() } else { 0 }, entry.path());
            }
        }
        files
    }
}

/// One month's records.
fn read<T: DeserializeOwned>(homes: &BTreeMap<String, Vec<PathBuf>>) -> Result<Vec<Record<T>>> {
    let mut placed = Vec::new();
    for copies in homes.values() {
        let contents = copies.iter().filter_map(|path| files::read(path).transpose()).collect::<Result<Vec<_>>>()?;
        let bytes = contents.into_iter().reduce(|base, other| union(&base, &other, Gaps::default()).bytes);
        let mut place = Timestamp::MIN;
        for line in jsonl::parse_items::<Line<T>>(&copies[0], &bytes.unwrap_or_default())? {
            // Within one file the lines are in order, whatever their times. Those of its copies fall in between.
            place = if copies.len() == 1 { place.max(line.place()) } else { line.place() };
            placed.push((place, Record { time: line.time, value: line.value }));
        }
    }
    placed.sort_by_key(|(place, _)| *place);
    Ok(placed.into_iter().map(|(_, record)| record).collect())
}

/// The name under which a time is filed.
pub fn month(time: Timestamp) -> String {
    time.strftime("%Y-%m").to_string()
}
