//! Logs of what belongs to no session: `state/<topic>/<month>.<home>.jsonl`.
//!
//! A file per home means that synced homes never append to the same one. A file per month keeps
//! what is read at start small, however old the workspace is.

use std::marker::PhantomData;
use std::path::PathBuf;

use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::jsonl::{self, FORMAT, Version};
use super::{Workspace, files};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record<T> {
    pub time: Timestamp,
    #[serde(flatten)]
    pub value: T,
}

pub struct StateLog<T> {
    workspace: Workspace,
    folder: String,
    holds: PhantomData<fn() -> T>,
}

impl<T: Serialize + DeserializeOwned> StateLog<T> {
    pub fn new(workspace: &Workspace, topic: &str) -> Self {
        Self { workspace: workspace.clone(), folder: format!("state/{topic}"), holds: PhantomData }
    }

    pub fn append(&self, time: Timestamp, value: T) -> Result<()> {
        self.append_all(vec![Record { time, value }])
    }

    pub fn append_all(&self, records: Vec<Record<T>>) -> Result<()> {
        for records in records.chunk_by(|a, b| month(a.time) == month(b.time)) {
            let name = format!("{}/{}.{}.jsonl", self.folder, month(records[0].time), self.workspace.home_id());
            let path = self.workspace.path(name);
            if !path.exists() {
                files::create(&path, jsonl::encode(&[Version { format: FORMAT }])?)?;
            }
            jsonl::append(&path, records)?;
        }
        Ok(())
    }

    /// Every home's records from `start` on, oldest first.
    pub fn since(&self, start: Timestamp) -> Result<Vec<Record<T>>> {
        let first = month(start.max(Timestamp::UNIX_EPOCH));
        let mut records = self.read(|month| month >= first.as_str())?;
        records.retain(|record| record.time >= start);
        Ok(records)
    }

    /// Every home's records of the month, in UTC, that `time` falls in.
    pub fn month_of(&self, time: Timestamp) -> Result<Vec<Record<T>>> {
        let wanted = month(time);
        self.read(|month| month == wanted)
    }

    /// The newest record that `wanted` accepts.
    pub fn last(&self, wanted: impl Fn(&T) -> bool) -> Result<Option<Record<T>>> {
        let months: std::collections::BTreeSet<String> = self.files().map(|(month, _)| month).collect();
        for newest in months.iter().rev() {
            if let Some(record) = self.read(|month| month == newest)?.into_iter().rfind(|record| wanted(&record.value))
            {
                return Ok(Some(record));
            }
        }
        Ok(None)
    }

    fn files(&self) -> impl Iterator<Item = (String, PathBuf)> {
        let month = |path: &PathBuf| Some(path.file_name()?.to_str()?.split_once('.')?.0.to_owned());
        self.workspace
            .files_in(&self.folder, "jsonl")
            .filter_map(move |path| Some((month(&path)?, self.workspace.path(path))))
    }

    fn read(&self, wanted: impl Fn(&str) -> bool) -> Result<Vec<Record<T>>> {
        let mut records: Vec<Record<T>> = Vec::new();
        for (_, path) in self.files().filter(|(month, _)| wanted(month)) {
            records.extend(jsonl::read::<Version, _>(&path)?.1);
        }
        records.sort_by_key(|record| record.time);
        Ok(records)
    }
}

/// The name under which a time is filed.
pub fn month(time: Timestamp) -> String {
    time.strftime("%Y-%m").to_string()
}
