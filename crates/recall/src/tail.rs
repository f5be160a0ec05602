//! Reading only what an open log has gained, so that a turn costs no more late in a long session.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::Result;
use crab_store::session::{CloseReason, Log};
use crab_store::workspace::Workspace;
use crab_store::workspace::files::Stamp;
use serde::{Deserialize, Serialize};

use super::cards::Number;
use super::item::{Item, digest};
use super::reading::of_log;

/// So many bytes before the place that was reached must be as they were.
const OVERLAP: u64 = 512;

/// How far a log has been indexed.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Tail {
    pub stamp: Stamp,
    pub inode: u64,
    pub length: u64,
    pub overlap: i64,
    /// The last card of that part.
    pub card: Number,
}

pub struct Gain {
    /// The part that stays as it is.
    pub after: Option<Tail>,
    pub items: Vec<Item>,
    /// Nothing if what follows may change these items.
    pub reached: Option<Tail>,
}

fn overlap(bytes: &[u8]) -> i64 {
    digest(&String::from_utf8_lossy(&bytes[bytes.len().saturating_sub(OVERLAP as usize)..]))
}

/// The items that follow `known`, or all of them if the file has done anything but grow.
pub fn read(workspace: &Workspace, path: &Path, known: Option<Tail>) -> Result<Gain> {
    let mut file = BufReader::new(File::open(workspace.path(path))?);
    let now = file.get_ref().metadata()?;
    let (inode, length, stamp) = (now.ino(), now.len(), Stamp::from(now));
    let after = known.filter(|known| known.inode == inode && (known.length < length || known.stamp == stamp));
    let (mut header, mut bytes) = (Vec::new(), Vec::new());
    let start = after.map_or(0, |after| after.length.saturating_sub(OVERLAP));
    after.map(|_| file.read_until(b'\n', &mut header)).transpose()?;
    file.seek(SeekFrom::Start(start))?;
    file.read_to_end(&mut bytes)?;
    let (old, new) = bytes.split_at(after.map_or(0, |after| (after.length - start) as usize).min(bytes.len()));
    if after.is_some_and(|after| after.overlap != overlap(old)) {
        return read(workspace, path, None);
    }
    let log = Log::parse(&workspace.path(path), &[&header, new].concat())?;
    let awaits_transcript = log.unanswered().iter().any(|message| !message.attachments.is_empty());
    let is_chat = log.errand().is_none() && log.closed() != Some(CloseReason::Imported);
    let reached = Tail { stamp, inode, length: start + bytes.len() as u64, overlap: overlap(&bytes), card: 0 };
    let reached = (is_chat && !awaits_transcript && bytes.ends_with(b"\n")).then_some(reached);
    Ok(Gain { after, items: of_log(workspace, log, path)?, reached })
}
