//! Append-only JSON Lines files whose first line names their format version.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};

/// The version of every log that this release writes.
pub const FORMAT: u32 = 1;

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
        file.write_all(&lines).and_then(|()| file.sync_data()).inspect_err(|_| drop(file.set_len(length)))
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

/// The first line and the others. A damaged line is passed over with a warning, and stays in the file.
pub fn read<Head: DeserializeOwned, T: DeserializeOwned>(path: &Path) -> Result<(Head, Vec<T>)> {
    let bytes = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    let mut lines = bytes.split_inclusive(|&byte| byte == b'\n');
    let head =
        parse_head(lines.next().unwrap_or_default()).with_context(|| format!("cannot read {}", path.display()))?;
    let items = lines.zip(2..).filter_map(|(line, number)| {
        let parsed = serde_json::from_slice(line).ok();
        if parsed.is_none() && line.ends_with(b"\n") && !line.trim_ascii().is_empty() {
            tracing::warn!("{}: line {number} is damaged and was passed over", path.display());
        }
        parsed
    });
    Ok((head, items.collect()))
}

fn parse_head<Head: DeserializeOwned>(line: &[u8]) -> Result<Head> {
    let Version { format } = serde_json::from_slice(line).context("its first line names no format")?;
    ensure!(format <= FORMAT, "it has format {format}, and this crab knows only {FORMAT}; upgrade crab");
    serde_json::from_slice(line).context("its first line is damaged")
}
