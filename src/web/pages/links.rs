//! The addresses of things on the page. Every value in one is encoded.

use std::path::Path;

use crab_store::vault;
use crab_store::workspace::Workspace;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

pub fn encoded(value: &str) -> String {
    utf8_percent_encode(value, RESERVED).to_string()
}

/// Without the fields that are empty.
pub fn query(fields: &[(&str, &str)]) -> String {
    let filled = fields.iter().filter(|(_, value)| !value.is_empty());
    filled.map(|(name, value)| format!("{name}={}", encoded(value))).collect::<Vec<_>>().join("&")
}

pub fn to(path: &str, fields: &[(&str, &str)]) -> String {
    format!("{path}?{}", query(fields)).trim_end_matches('?').into()
}

pub fn note(path: &Path) -> String {
    to("/note", &[("path", &path.to_string_lossy())])
}

pub fn named(name: &str) -> String {
    to("/note", &[("name", name)])
}

pub fn session(id: &str) -> String {
    to("/session", &[("id", id)])
}

/// A message, among those around it.
pub fn message(session: &str, id: &str) -> String {
    to("/session", &[("id", session), ("at", id)]) + "#found"
}

/// By the vault's name and not by its path, so that it opens on any device that the vault is synced to.
pub fn in_obsidian(workspace: &Workspace, path: &Path) -> String {
    let whole = workspace.path(path);
    let owners = workspace.vault().map(|vault| vault.root.as_path()).filter(|root| whole.starts_with(root));
    let root = owners.or(vault::around(workspace.root())).unwrap_or(workspace.root());
    let (name, file) = (root.file_name().unwrap_or_default(), whole.strip_prefix(root).unwrap_or(path));
    to("obsidian://open", &[("vault", &name.to_string_lossy()), ("file", &file.to_string_lossy())])
}
