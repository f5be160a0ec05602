//! A page or a document as a note in `knowledge/`, with its source.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use crab_store::Store;
use crab_store::document::{self, Document};
use crab_store::memory::{Draft, Kind, Origin, Property, title};
use crab_store::workspace::stem;

use super::web;

const MAX_TEXT_BYTES: usize = 4 << 20;

pub fn is_link(source: &str) -> bool {
    source.contains("://")
}

/// Reads `source`, which is a link or else stands for `file`. Its title is its own, so no model words any of it.
/// With the draft comes a line for the receipt, which is empty unless a part could not be read.
pub async fn draft(store: &Store, source: &str, file: &Path) -> Result<(Draft, String)> {
    drafted(store, source, file, false).await
}

pub(super) async fn drafted(store: &Store, source: &str, file: &Path, keeps_host: bool) -> Result<(Draft, String)> {
    let read = async {
        if is_link(source) {
            web::fetch(store, source, keeps_host).await
        } else {
            document::read_file(&store.home.program, file, false).await
        }
    };
    let Document { title, text, gaps } = read.await.with_context(|| format!("cannot read {source}"))?;
    ensure!(!text.trim().is_empty(), "{source} holds no text");
    ensure!(text.len() <= MAX_TEXT_BYTES, "{source} has more than {} MiB of text", MAX_TEXT_BYTES >> 20);
    let mask = |text: &str| store.masker.mask(text);
    let name = title.unwrap_or_else(|| stem(Path::new(source)));
    let draft = Draft {
        title: title::from_text(&mask(&name)),
        origin: Origin::Outside,
        more: vec![("source".into(), Property::Text(mask(source)))],
        ..Draft::new(Kind::Knowledge, &title::without_links(&mask(&text)), store.clock.today())
    };
    Ok((
        draft,
        if gaps.is_empty() { String::new() } else { format!("\nI could not read all of it: {}.", gaps.join("; ")) },
    ))
}
