//! The ids of forgotten notes, by which a stale copy is known when a sync tool brings it back.
//!
//! Each is a file of its own, so that any home can add one and reading a note costs one look.

use std::path::PathBuf;

use anyhow::Result;

use crate::workspace::{Workspace, files, jsonl};

const FOLDER: &str = "state/forgotten";

/// An id that was typed by hand may hold anything, so the file's name is its bytes in hex.
fn path(workspace: &Workspace, id: &str) -> PathBuf {
    workspace.path(format!("{FOLDER}/{}.jsonl", hex::encode(id)))
}

pub fn add(workspace: &Workspace, id: &str) -> Result<()> {
    files::create(&path(workspace, id), format!("{{\"format\":{}}}\n", jsonl::FORMAT)).map(drop)
}

pub fn exists(workspace: &Workspace, id: &str) -> bool {
    path(workspace, id).exists()
}

pub fn ids(workspace: &Workspace) -> impl Iterator<Item = String> {
    workspace
        .files_in(FOLDER, "jsonl")
        .filter_map(|path| String::from_utf8(hex::decode(path.file_stem()?.to_str()?).ok()?).ok())
}
