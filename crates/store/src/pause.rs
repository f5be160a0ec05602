//! The record of `crab pause` and `crab resume`.

use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::workspace::{StateLog, Workspace};

#[derive(Serialize, Deserialize)]
struct Switch {
    paused: bool,
}

fn log(workspace: &Workspace) -> StateLog<Switch> {
    StateLog::new(workspace, "pause")
}

pub fn is_on(workspace: &Workspace) -> Result<bool> {
    Ok(log(workspace).last(|_| true)?.is_some_and(|last| last.value.paused))
}

pub fn set(workspace: &Workspace, now: Timestamp, paused: bool) -> Result<()> {
    log(workspace).append(now, Switch { paused })
}
