//! Reading a source's files within limits.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use crab_store::text;
use regex::{Captures, Regex};
use serde::de::DeserializeOwned;

const MAX_LINE_BYTES: usize = 16 << 20;
const MAX_FILE_BYTES: usize = 64 << 20;

#[derive(Debug, thiserror::Error)]
#[error("it is over the limit of {} MiB", .0 >> 20)]
pub struct TooLong(pub usize);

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

/// Calls `take` with each line that is not empty, and its number. One past the limit is never held whole.
pub fn each(path: &Path, mut take: impl FnMut(usize, Result<&str, TooLong>)) -> Result<()> {
    let mut read = || {
        let (mut file, mut decoder) = (File::open(path)?, encoding_rs::UTF_8.new_decoder());
        let (mut bytes, mut text) = (vec![0; 1 << 16], String::with_capacity(1 << 18));
        let (mut line, mut number, mut is_after_return) = (Some(String::new()), 1, false);
        loop {
            let length = file.read(&mut bytes)?;
            text.clear();
            let (.., malformed) = decoder.decode_to_string(&bytes[..length], &mut text, length == 0);
            ensure!(!malformed, "it is not UTF-8 text; save it again as UTF-8");
            if line.is_none() && length > 0 && !text.contains('\n') && !text.contains('\r') {
                continue;
            }
            for piece in text.split_inclusive(['\n', '\r']).chain((length == 0).then_some("\r")) {
                if std::mem::replace(&mut is_after_return, piece.ends_with('\r')) && piece == "\n" {
                    continue;
                }
                line = line.map(|start| start + piece).filter(|line| line.len() <= MAX_LINE_BYTES);
                if piece.ends_with(['\n', '\r']) {
                    match line.as_deref().map(|line| line.trim_start_matches('\u{feff}').trim()) {
                        Some("") => {}
                        line => take(number, line.ok_or(TooLong(MAX_LINE_BYTES))),
                    }
                    (line, number) = (Some(String::new()), number + 1);
                }
            }
            if length == 0 {
                return Ok(());
            }
        }
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}

/// JavaScript and Python write half an emoji where text was cut, which is no reason to lose the rest.
pub(super) fn parse<T: DeserializeOwned>(json: &str) -> serde_json::Result<T> {
    static ESCAPE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?i)\\\\|\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)").expect("a valid pattern"));
    let mend = |found: &Captures<'_>| if found.get(1).is_some() { "\u{fffd}".into() } else { found[0].to_owned() };
    serde_json::from_str(json).or_else(|_| serde_json::from_str(&ESCAPE.replace_all(json, mend)))
}
