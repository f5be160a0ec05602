//! Turning a file into items.

mod log;
mod note;
mod vault;

use std::path::Path;

use anyhow::Result;
use crab_store::clock::Clock;
use crab_store::memory::{Kind, Note};
use crab_store::secret::Masker;
use crab_store::session::Log;
use crab_store::text;
use crab_store::workspace::Workspace;
use jiff::Timestamp;

pub use log::of_log;
pub use log::without_forgotten;
use note::of_note;
pub use note::section_keys;
pub use vault::of_vault;

use super::item::{Item, OWNERS_PAGE};

pub fn of_workspace(
    workspace: &Workspace,
    path: &Path,
    modified: Timestamp,
    clock: &Clock,
    masker: &Masker,
) -> Result<Vec<Item>> {
    Ok(match Kind::of(path) {
        Some(_) => of_note(&Note::read(workspace, path)?, modified, clock, masker),
        None if path == Path::new(OWNERS_PAGE) => {
            let text = text::without_comments(&workspace.read(path)?.unwrap_or_default());
            let page = Note::parse(path, Kind::Knowledge, &text);
            if page.body.is_empty() { Vec::new() } else { of_note(&page, modified, clock, masker) }
        }
        None => of_log(workspace, Log::read(&workspace.path(path))?, path)?,
    })
}
