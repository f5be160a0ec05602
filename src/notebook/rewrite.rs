//! A tool's write to a file of any kind, as a change that can be undone.

use std::path::Path;

use anyhow::{Result, ensure};
use crab_store::text;
use crab_store::workspace::files;

use super::kept::{is_same, kept, prune};
use super::{Edit, Notebook, Op};

/// Writes a file for a tool. `edit` gets a copy of it, if it exists. Returns the receipt if that replaced any.
pub fn rewrite<Content: AsRef<[u8]>>(
    notebook: &Notebook<'_>,
    path: &Path,
    edit: impl FnOnce(Option<&Path>) -> Result<Content>,
) -> Result<Option<String>> {
    let workspace = notebook.workspace;
    if !path.exists() {
        ensure!(files::create(path, edit(None)?)?, "{} was made by someone else just now", path.display());
        return Ok(None);
    }
    let [before, after] = [(); 2].map(|()| text::random_id(12));
    let copy = kept(workspace, &before);
    let written = files::copy(path, &copy).and_then(|()| edit(Some(&copy))).and_then(|text| {
        files::create(&kept(workspace, &after), text)?;
        Ok(std::fs::set_permissions(kept(workspace, &after), path.metadata()?.permissions())?)
    });
    written.inspect_err(|_| drop(std::fs::remove_file(&copy)))?;
    ensure!(is_same(&copy, path), "{} was saved meanwhile, so it was left as it is", path.display());
    let path = path.strip_prefix(workspace.root()).unwrap_or(path);
    let op = Op::at(path, Edit::File { before: Some(before), after: Some(after) });
    // A file's name may be anybody's words, and a summary is shown to models.
    notebook.commit_new("A tool changed 1 file".into(), vec![op])?;
    prune(workspace);
    Ok(Some("I changed a file. /undo takes that back.".into()))
}
