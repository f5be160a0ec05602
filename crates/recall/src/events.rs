//! Past events on the owner's calendars. They are handed over as files in the cache, one for each month.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use crab_store::clock::Clock;
use crab_store::memory::{Kind, Origin, Status};
use crab_store::workspace::files;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::item::{Item, digest, passage_key};
use super::tail::Gain;
use super::write::Writer;
use super::{Store, store};

/// In the cache, and as the start of their hits' paths.
pub const FOLDER: &str = "events";

#[derive(Serialize, Deserialize)]
pub struct PastEvent {
    pub time: Timestamp,
    pub title: String,
    pub text: String,
    /// No later one has its title.
    pub is_latest: bool,
    pub outside: bool,
}

fn present(cache: &Path) -> impl Iterator<Item = PathBuf> {
    let entries = std::fs::read_dir(cache.join(FOLDER)).into_iter().flatten().flatten();
    entries.map(|it| Path::new(FOLDER).join(it.file_name())).filter(|it| it.extension().is_some_and(|it| it == "json"))
}

/// Puts these in place of all that were there. Returns whether anything changed.
pub fn keep(cache: &Path, events: &[PastEvent]) -> Result<bool> {
    let mut months: HashMap<PathBuf, Vec<&PastEvent>> = HashMap::new();
    for event in events {
        months.entry(format!("{FOLDER}/{}.json", event.time.strftime("%Y-%m")).into()).or_default().push(event);
    }
    let gone: Vec<PathBuf> = present(cache).filter(|path| !months.contains_key(path)).collect();
    gone.iter().try_for_each(|path| files::remove(&cache.join(path)))?;
    let mut is_changed = !gone.is_empty();
    for (path, events) in months {
        let (old, new) = (files::read(&cache.join(&path))?, serde_json::to_vec(&events)?);
        if old.as_ref() != Some(&new) {
            is_changed |= files::replace(&cache.join(path), old.as_deref(), &new)?;
        }
    }
    Ok(is_changed)
}

fn item(path: &Path, event: PastEvent) -> Item {
    let mut item = Item::new(Some(Kind::Event), path, &event.title, passage_key(&event.text), event.time, &event.text);
    item.hit.origin = if event.outside { Origin::Outside } else { Origin::Owner }.to_string();
    (item.hit.outside, item.labels) = (event.outside, event.title);
    // Like a finished task, it then ranks below the latest.
    item.status = if event.is_latest { Status::Active } else { Status::Done };
    item
}

pub fn update(store: &Store, cache: &Path, clock: &Clock) -> Result<()> {
    let select = "SELECT path, stamp FROM files WHERE path > ? AND path < ? AND stamp IS NOT NULL";
    let bounds = [b'/', b'0'].map(|end| [FOLDER.as_bytes(), &[end]].concat());
    let known = store.rows(select, bounds, |row| Ok((store::path_in(row, 0)?, row.get(1)?)))?;
    let mut known: HashMap<PathBuf, i64> = known.into_iter().collect();
    let stamped = present(cache).filter_map(|path| {
        let stamp = digest(&format!("{:?}", files::Stamp::from(cache.join(&path).metadata().ok()?)));
        (known.remove(&path) != Some(stamp)).then_some((path, Some(stamp)))
    });
    let mut changed: Vec<(PathBuf, Option<i64>)> = stamped.collect();
    changed.extend(known.into_keys().map(|gone| (gone, None)));
    if changed.is_empty() {
        return Ok(());
    }
    changed.sort();
    let mut writer = Writer::begin(store, clock)?;
    for (path, stamp) in changed {
        let read = std::fs::read(cache.join(&path)).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
        let events: Vec<PastEvent> = read.unwrap_or_default();
        let items = events.into_iter().map(|event| item(&path, event)).collect();
        writer.replace(&path, stamp, Gain { after: None, items, reached: None })?;
    }
    writer.commit()
}
