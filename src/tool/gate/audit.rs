//! The trail of verdicts and effects, in `state/audit`. Each home's lines form a chain of hashes.
//! No line holds an argument or a result, so `forget` never has to touch one.

use std::collections::BTreeMap;
use std::sync::Mutex;

use anyhow::{Result, ensure};
use crab_store::Store;
use crab_store::mutex::lock;
use crab_store::workspace::{Record, StateLog, Workspace};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::Effect;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    Allowed,
    Asked,
    /// By the policy.
    Denied,
    Approved,
    /// By a standing permission.
    Permitted,
    /// By the owner.
    Declined,
    Done,
    Failed,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Line {
    pub home: String,
    pub number: u64,
    pub session: String,
    pub tool: String,
    pub effects: Vec<Effect>,
    pub stage: Stage,
    /// Covers this line and the hash of the one before.
    pub hash: String,
}

fn hash(previous: &str, Record { time, value: line }: &Record<Line>) -> Result<String> {
    let covered = (previous, time, &line.home, line.number, &line.session, &line.tool, &line.effects, line.stage);
    Ok(hex::encode(Sha256::digest(serde_json::to_vec(&covered)?)))
}

fn log(workspace: &Workspace) -> StateLog<Line> {
    StateLog::new(workspace, "audit")
}

/// The last hash is kept outside the workspace too, or lines could be cut off the end unnoticed.
fn head_path(store: &Store) -> std::path::PathBuf {
    store.home.path().join("audit-head")
}

fn lines(workspace: &Workspace) -> Result<Vec<Record<Line>>> {
    log(workspace).since(Timestamp::MIN)
}

/// Newest first.
pub fn latest(workspace: &Workspace, most: usize) -> Result<Vec<Record<Line>>> {
    log(workspace).latest(most)
}

/// Returns how many lines there are, or names the first that does not follow from those before it.
pub fn verify(store: &Store) -> Result<usize> {
    let head = std::fs::read_to_string(head_path(store)).unwrap_or_default();
    let all = lines(&store.workspace)?;
    let mut last: BTreeMap<&str, &Line> = BTreeMap::new();
    for record in &all {
        let (line, before) = (&record.value, last.insert(&record.value.home, &record.value));
        let (number, previous) = before.map_or((1, ""), |before| (before.number + 1, &before.hash));
        ensure!(line.number == number, "the audit trail of home {} lacks line {number}", line.home);
        ensure!(
            line.hash == hash(previous, record)?,
            "line {number} of the audit trail of home {} was changed",
            line.home
        );
    }
    let has_head = head.is_empty() || all.iter().any(|record| record.value.hash == head);
    ensure!(has_head, "the audit trail lacks the last line that this home wrote, so it was cut short or rewritten");
    Ok(all.len())
}

/// For the holder of the writer's lock. It remembers this home's last line.
#[derive(Default)]
pub(crate) struct Trail(Mutex<Option<Record<Line>>>);

impl Trail {
    pub fn add(&self, store: &Store, session: &str, tool: &str, effects: &[Effect], stage: Stage) -> Result<()> {
        let (home, mut last) = (store.home.id(), lock(&self.0));
        if last.is_none() {
            *last = log(&store.workspace).last(|line| line.home == home)?;
        }
        let (time, number, previous) =
            last.as_ref().map_or((Timestamp::MIN, 0, ""), |last| (last.time, last.value.number, &last.value.hash));
        let value = Line {
            home: home.into(),
            number: number + 1,
            session: session.into(),
            tool: tool.into(),
            effects: effects.into(),
            stage,
            hash: String::new(),
        };
        // Lines are read back in order of time, even after the clock was set back.
        let mut record = Record { time: store.clock.now().max(time), value };
        record.value.hash = hash(previous, &record)?;
        log(&store.workspace).append_all(vec![record.clone()])?;
        let head = last.insert(record).value.hash.clone();
        Ok(std::fs::write(head_path(store), head)?)
    }
}
