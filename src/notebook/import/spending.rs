//! Imported jobs that call a model although the owner never started them.

use std::collections::HashSet;

use crab_store::memory::{Kind, Note, Property};
use crab_store::workspace::Workspace;

use crate::notebook::{Change, Edit, Op};

/// Why a job arrives paused.
pub const SPENDS: &str = "each run calls a model";

/// The ops that pause each job that these runs made active. One that was edited or paused since is the owner's own.
pub(super) fn running_unasked(workspace: &Workspace, changes: &[Change], runs: &HashSet<String>) -> Vec<Op> {
    let all = changes.iter().flat_map(|change| &change.ops);
    let settled: HashSet<_> = all.filter(|op| matches!(op.edit, Edit::Set { .. })).map(|op| &op.path).collect();
    let made = changes.iter().filter(|change| runs.contains(&change.run)).flat_map(|change| change.ops.first());
    let pauses = made.filter(|op| op.path.starts_with("reminders") && !settled.contains(&op.path)).filter_map(|op| {
        let Edit::Create { text } = &op.edit else { return None };
        let job = Note::parse(&op.path, Kind::Task, text);
        let is_unchanged = op.edit.inverse().fits(workspace.read(&op.path).ok()?.as_deref());
        (is_unchanged && job.is_checked("job") && job.text("status") == Some("active")).then_some(())?;
        Some(Op { key: None, ..Op::set(&job, "status", Property::text("paused"))? })
    });
    pauses.collect()
}
