//! A log that was changed or doubled behind crab's back, by another home or by a sync tool. The longer history stays.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use jiff::Timestamp;

use super::{CloseReason, Entry, Event, Log, OPEN_FOLDER};
use crate::workspace::{Gaps, Union, Workspace, files, is_conflict_copy, jsonl, union};

/// The types of entry that forgetting takes out whole.
const ERASED: &[&str] = &["prefix", "payload", "compacted", "learned"];

/// Takes in what has happened to the file since it was read, and writes back what the file has lost.
/// Returns whether anything had.
pub(super) fn refresh(log: &mut Log, workspace: &Workspace, now: Timestamp) -> Result<bool> {
    if log.entries().is_empty() || log.is_current() {
        return Ok(false);
    }
    workspace.ensure_present()?;
    let (open, finished) = (Log::open_path(workspace, log.id()), Log::finished_path(workspace, log.id()));
    let found = [&open, &finished].into_iter().find_map(|path| Some((path, path.metadata().ok()?.into())));
    // Undoing an import removes its logs.
    if found.is_none() && log.closed() == Some(CloseReason::Imported) {
        return Ok(false);
    }
    let on_disk = found.map(|(path, _)| files::read(path)).transpose()?.flatten();
    let held = [jsonl::encode(&[&log.header])?, jsonl::encode(log.entries())?].concat();
    // What differs before the file's end was edited by its owner, or forgotten.
    let joined = union(on_disk.as_deref().unwrap_or_default(), &held, Gaps { erased: ERASED, is_base_meant: true });
    if let Some((path, stamp)) = found.filter(|_| on_disk.as_ref() == Some(&joined.bytes)) {
        *log = Log::parse(path, &joined.bytes)?;
        log.stamp = Some(stamp);
        return Ok(true);
    }
    let bytes = rejoined(&open, joined, log.home(), now)?;
    let whole = Log::parse(&open, &bytes)?;
    let expected = on_disk.filter(|_| found.is_some_and(|(path, _)| *path == open));
    if !files::replace(&open, expected.as_deref(), &bytes)? {
        anyhow::bail!("{} keeps changing", open.display());
    }
    *log = whole;
    Ok(true)
}

/// Joins the copies of each log in `sessions/open`, and with `all` of each finished one too. Returns what failed.
pub fn gather_copies(workspace: &Workspace, now: Timestamp, all: bool) -> Vec<anyhow::Error> {
    let folder = workspace.path(if all { "sessions" } else { OPEN_FOLDER });
    let mut sessions = BTreeMap::<String, Vec<PathBuf>>::new();
    for entry in walkdir::WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter().flatten() {
        let name = entry.file_name().to_string_lossy();
        let Some(id) = name.strip_suffix(".jsonl").and_then(|name| name.split(['.', ' ', '_']).next()) else {
            continue;
        };
        if is_conflict_copy(&name) && !id.is_empty() {
            sessions.entry(id.into()).or_default().push(entry.path().into());
        } else if entry.path() == Log::open_path(workspace, id) && Log::finished_path(workspace, id).exists() {
            sessions.entry(id.into()).or_default();
        }
    }
    let gathered = sessions.into_iter().map(|(id, copies)| {
        gather(workspace, &id, copies, now).with_context(|| format!("cannot join the copies of session {id}"))
    });
    gathered.filter_map(Result::err).collect()
}

/// Leaves one file, in `sessions/open`, from where it is shelved if it owes nothing.
fn gather(workspace: &Workspace, id: &str, conflicting: Vec<PathBuf>, now: Timestamp) -> Result<()> {
    let open = Log::open_path(workspace, id);
    let before = files::read(&open)?;
    let (mut bytes, mut spent) = (before.clone().unwrap_or_default(), Vec::new());
    for path in [Log::finished_path(workspace, id)].into_iter().chain(conflicting) {
        let Some(copy) = files::read(&path)? else { continue };
        jsonl::parse_items::<serde::de::IgnoredAny>(&path, &copy)?;
        let joined = union(&bytes, &copy, Gaps { erased: ERASED, is_base_meant: false });
        let logs: Vec<Log> = [&bytes, &copy].iter().filter_map(|bytes| Log::parse(&open, bytes).ok()).collect();
        // The home that is still at work on the session keeps it.
        let keeper = logs.iter().min_by_key(|log| (log.unanswered().is_empty(), log.closed().is_some()));
        bytes = match keeper {
            Some(keeper) => rejoined(&open, joined, keeper.home(), now)?,
            None => joined.bytes,
        };
        spent.push(path);
    }
    if before.as_ref() == Some(&bytes) || bytes.is_empty() || files::replace(&open, before.as_deref(), &bytes)? {
        spent.iter().try_for_each(|path| files::remove(path))?;
    }
    Ok(())
}

/// Gives two histories one home to answer for them, and has what was learned without all messages learned again.
fn rejoined(path: &Path, Union { bytes, is_fork }: Union, home: &str, time: Timestamp) -> Result<Vec<u8>> {
    let log = Log::parse(path, &bytes)?;
    let is_learning = |entry: &Entry| matches!(entry.event, Event::Learned { .. } | Event::Applied { .. });
    let mut since_learning = log.this_learning().iter().skip_while(|entry| !is_learning(entry));
    let is_outdated = since_learning.any(|entry| is_fork || matches!(entry.event, Event::Message(_)));
    let adoption = (is_fork && log.home() != home).then(|| Event::Adopted { home: home.into() });
    let events = [adoption, is_outdated.then_some(Event::Relearn)];
    let entries: Vec<Entry> = events.into_iter().flatten().map(|event| Entry { time, event }).collect();
    Ok([bytes, jsonl::encode(&entries)?].concat())
}
