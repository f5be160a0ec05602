//! Pages in `files/`. Obsidian or a browser fetches a page's images as soon as it is opened, so after outside content
//! none may be left there that loads an address which the model made up.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use crab_store::text;
use crab_store::workspace::Workspace;
use crab_store::workspace::files::{self, Stamp};

use super::{Address, Call, Disarmer, Effect, Place};

const PAGES: [&str; 4] = ["md", "html", "htm", "svg"];
/// A larger page is not read, and counts as loading something.
const MAX_CHECKED_BYTES: u64 = 8 << 20;

fn is_page(path: &Path) -> bool {
    path.extension().is_some_and(|own| PAGES.iter().any(|page| own.eq_ignore_ascii_case(page)))
}

fn may_leak(mut disarmer: Disarmer<'_>, page: &str) -> bool {
    (page.contains("![") || page.contains('<')) && disarmer.finds_any(page)
}

/// Writing a file in `files/`. `content` gives all that it would hold, and is asked only if that matters.
pub(super) fn effects_of_writing(
    call: &Call<'_>,
    path: &Path,
    content: impl FnOnce() -> Result<String>,
) -> Result<Vec<Effect>> {
    let leaks = call.has_read_outside && is_page(path) && may_leak(call.disarmer(), &content()?);
    Ok([Effect::Write(Place::Scratch)].into_iter().chain(leaks.then_some(Effect::Network(Address::Chosen))).collect())
}

/// The pages as they were before a command.
pub struct Pages(HashMap<PathBuf, Stamp>);

impl Pages {
    pub fn now(workspace: &Workspace) -> Self {
        let entries = walkdir::WalkDir::new(workspace.path("files")).into_iter().flatten();
        let pages = entries.filter(|entry| entry.file_type().is_file() && is_page(entry.path()));
        Self(pages.filter_map(|entry| Some((entry.path().into(), entry.path().metadata().ok()?.into()))).collect())
    }

    /// Makes text files of those that the command wrote and that could leak. Returns the receipt, if there were any.
    pub fn make_inert<'a>(&self, workspace: &Workspace, disarmer: impl Fn() -> Disarmer<'a>) -> Result<Option<String>> {
        let mut written = Self::now(workspace).0;
        written.retain(|path, stamp| {
            let is_small = path.metadata().is_ok_and(|file| file.len() <= MAX_CHECKED_BYTES);
            // A browser may take what is not UTF-8 for other text than crab would.
            let is_safe = || is_small && std::fs::read_to_string(path).is_ok_and(|page| !may_leak(disarmer(), &page));
            self.0.get(path) != Some(stamp) && !is_safe()
        });
        for path in written.keys() {
            let mut names = std::iter::successors(Some(path.clone()), |name| Some(name.with_added_extension("txt")));
            files::rename(path, &names.find(|name| !name.exists()).unwrap_or_default())?;
        }
        let pages = text::count(written.len(), "page");
        Ok((!written.is_empty())
            .then(|| format!("I added .txt to the name of {pages} that could load an address which I made up.")))
    }
}
