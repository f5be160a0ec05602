//! Append-only JSON Lines files whose first line names their format version.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::{Context, Result, ensure};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The version of every log that this release writes.
pub const FORMAT: u32 = 1;

/// Some logs are read at every turn, and one warning of a damaged line is enough.
static WARNED: Mutex<BTreeSet<(PathBuf, usize)>> = Mutex::new(BTreeSet::new());

#[derive(Serialize, Deserialize)]
pub(super) struct Version {
    pub format: u32,
}

pub fn encode<T: Serialize>(items: &[T]) -> Result<Vec<u8>> {
    let mut lines = Vec::new();
    for item in items {
        serde_json::to_writer(&mut lines, item)?;
        lines.push(b'\n');
    }
    Ok(lines)
}

/// Returns once the lines are on disk. After an error the file is as it was.
pub fn append<T: Serialize>(path: &Path, items: &[T]) -> Result<()> {
    let lines = encode(items)?;
    let append = || {
        let mut file = File::options().read(true).append(true).open(path)?;
        let length = mend_end(&mut file)?;
        file.write_all(&lines).and_then(|()| super::files::sync(&file)).inspect_err(|_| drop(file.set_len(length)))
    };
    append().with_context(|| super::files::cannot_write(path))
}

/// Drops a line that a crash cut short, which nobody was told was stored. Returns the new length.
fn mend_end(file: &mut File) -> io::Result<u64> {
    let length = file.metadata()?.len();
    let mut last = [b'\n'];
    if length > 0 {
        file.read_exact_at(&mut last, length - 1)?;
    }
    if last != [b'\n'] {
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        let tail = bytes.rsplit(|&byte| byte == b'\n').next().unwrap_or_default();
        match serde_json::from_slice::<IgnoredAny>(tail) {
            Ok(_) => file.write_all(b"\n")?,
            Err(_) => file.set_len(length - tail.len() as u64)?,
        }
    }
    Ok(file.metadata()?.len())
}

/// The first line and the others.
pub fn parse<Head: DeserializeOwned, T: DeserializeOwned>(path: &Path, bytes: &[u8]) -> Result<(Head, Vec<T>)> {
    let first = lines(bytes).next().unwrap_or_default();
    let items = parse_items(path, bytes)?;
    let head = serde_json::from_slice(first);
    Ok((head.with_context(|| format!("cannot read {}: its first line is damaged", path.display()))?, items))
}

/// The lines after the one that names the format. A damaged line is passed over with a warning, and stays in the file.
pub fn parse_items<T: DeserializeOwned>(path: &Path, bytes: &[u8]) -> Result<Vec<T>> {
    let version = serde_json::from_slice::<Version>(lines(bytes).next().unwrap_or_default()).ok();
    let format = version.as_ref().map_or(FORMAT, |version| version.format);
    ensure!(
        format <= FORMAT,
        "cannot read {}: it has format {format}, and this crab knows only {FORMAT}; upgrade crab",
        path.display()
    );
    let items = lines(bytes).zip(1..).skip(usize::from(version.is_some())).filter_map(|(line, number)| {
        let parsed = serde_json::from_slice(line).ok();
        if parsed.is_none() && is_whole(line) && crate::mutex::lock(&WARNED).insert((path.into(), number)) {
            tracing::warn!("{}: line {number} is damaged and was passed over", path.display());
        }
        parsed
    });
    Ok(items.collect())
}

/// The fields that tell which entry is which in every copy of its log. Erasures store their values, so this is part
/// of the stored format.
const IDENTITY: [&str; 10] =
    ["time", "sequence", "type", "id", "message", "call", "reply", "step", "through", "serial"];

pub fn identity(entry: &Value) -> String {
    let parts = IDENTITY.iter().filter_map(|name| match entry.get(name)? {
        Value::String(part) => Some(part.clone()),
        part => Some(part.as_u64()?.to_string()),
    });
    parts.collect::<Vec<_>>().join(" ")
}

/// The numbers of the lines that are not JSON.
pub fn damaged_lines(bytes: &[u8]) -> Vec<usize> {
    let is_damaged = |line: &[u8]| is_whole(line) && serde_json::from_slice::<IgnoredAny>(line).is_err();
    lines(bytes).zip(1..).filter(|(line, _)| is_damaged(line)).map(|(_, number)| number).collect()
}

/// The last line that can be read, found from the file's end.
pub(super) fn last<T: DeserializeOwned>(path: &Path) -> io::Result<Option<T>> {
    let file = File::open(path)?;
    let (length, mut window) = (file.metadata()?.len(), 2048);
    loop {
        let mut bytes = vec![0; window.min(length) as usize];
        file.read_exact_at(&mut bytes, length - window.min(length))?;
        let found = lines(&bytes).rev().find_map(|line| serde_json::from_slice(line).ok());
        if found.is_some() || window >= length {
            return Ok(found);
        }
        window *= 8;
    }
}

pub(super) fn lines(bytes: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    bytes.split_inclusive(|&byte| byte == b'\n')
}

/// Neither blank, nor the end of a write that a crash cut short.
pub(super) fn is_whole(line: &[u8]) -> bool {
    line.ends_with(b"\n") && !line.trim_ascii().is_empty()
}
