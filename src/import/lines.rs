//! Reading a source's files within limits.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use crab_store::text;
use crab_store::workspace::is_litter;
use regex::{Captures, Regex};
use serde::de::{DeserializeOwned, Error};

pub(super) const MAX_LINE_BYTES: usize = 16 << 20;
const MAX_FILE_BYTES: usize = 64 << 20;
pub(super) const MAX_RECORD_BYTES: usize = 128 << 20;
/// A value of two bytes takes a hundred once it is parsed.
const MAX_VALUES: usize = 1_000_000;

#[derive(Debug, thiserror::Error)]
#[error("it is over the limit of {} MiB", .0 >> 20)]
pub struct TooLong(pub usize);

/// The files under a folder whose names end so, in order.
pub(super) fn files(folder: &Path, ending: &str) -> Vec<PathBuf> {
    let walk = walkdir::WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter();
    let walk = walk.filter_entry(|it| it.depth() == 0 || !is_litter(&it.file_name().to_string_lossy())).flatten();
    let wanted = walk.filter(|it| it.file_type().is_file() && it.file_name().to_string_lossy().ends_with(ending));
    wanted.map(walkdir::DirEntry::into_path).collect()
}

/// A file that is read whole.
pub fn whole(path: &Path) -> Result<String> {
    text::decode(&within(File::open(path)?, MAX_FILE_BYTES)?)
}

pub fn within(source: impl Read, limit: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take(limit as u64 + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() <= limit, TooLong(limit));
    Ok(bytes)
}

/// Follows a byte-order mark, and leaves other bytes as they are.
pub(super) fn as_utf8(source: impl Read) -> impl Read {
    encoding_rs_io::DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(source)
}

/// Calls `take` with each line that is not empty, and its number. One past the limit is never held whole.
pub fn each(source: impl Read, mut take: impl FnMut(usize, Result<&str>)) -> Result<()> {
    let mut source = BufReader::with_capacity(1 << 16, as_utf8(source));
    let (mut line, mut number, mut last_end) = (Vec::new(), 1, None);
    loop {
        let bytes = source.fill_buf()?;
        let length = bytes.iter().position(|byte| matches!(byte, b'\n' | b'\r')).unwrap_or(bytes.len());
        let (end, is_last) = (bytes.get(length).copied(), bytes.is_empty());
        line.extend_from_slice(if line.len() > MAX_LINE_BYTES { &[] } else { &bytes[..length] });
        source.consume(length + usize::from(end.is_some()));
        if end.is_some() || is_last {
            if line.len() > MAX_LINE_BYTES {
                take(number, Err(TooLong(MAX_LINE_BYTES).into()));
            } else {
                // JSON is always UTF-8, and one line is too little to guess another encoding from.
                match str::from_utf8(&line).map(|line| line.trim_start_matches('\u{feff}').trim()) {
                    Ok("") => {}
                    line => take(number, line.ok().context("it is not UTF-8 text; save the file again as UTF-8")),
                }
            }
            number += usize::from(!(line.is_empty() && (last_end, end) == (Some(b'\r'), Some(b'\n'))));
            (line, last_end) = (Vec::new(), end);
        }
        if is_last {
            return Ok(());
        }
    }
}

/// JavaScript and Python write half an emoji where text was cut, which is no reason to lose the rest.
pub(super) fn parse<T: DeserializeOwned>(json: &str) -> serde_json::Result<T> {
    static ESCAPE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?i)\\\\|\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)").expect("a valid pattern"));
    if json.len() > MAX_VALUES && has_too_many_values(json) {
        return Err(Error::custom(format!("it is over the limit of {MAX_VALUES} values")));
    }
    let mend = |found: &Captures<'_>| if found.get(1).is_some() { "\u{fffd}".into() } else { found[0].to_owned() };
    serde_json::from_str(json).or_else(|_| serde_json::from_str(&ESCAPE.replace_all(json, mend)))
}

fn has_too_many_values(json: &str) -> bool {
    let (mut is_quoted, mut is_escaped) = (false, false);
    let mut starts = json.bytes().filter(|byte| {
        is_quoted ^= *byte == b'"' && !is_escaped;
        is_escaped = *byte == b'\\' && !is_escaped;
        !is_quoted && matches!(byte, b',' | b'[' | b'{')
    });
    starts.nth(MAX_VALUES).is_some()
}
