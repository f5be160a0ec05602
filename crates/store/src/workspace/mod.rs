//! The folder that holds all that crab knows, and the only ways in which it is written.

mod embedded;
pub mod files;
pub mod jsonl;
mod litter;
mod prompts;
mod state;
mod union;
mod watch;

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use walkdir::cursor::Cursor;

use crate::vault::VaultPlace;
use embedded::TEMPLATE;
pub(crate) use litter::unlike_conflict_copy;
pub use litter::{is_conflict_copy, is_litter};
pub use prompts::{Question, without_boilerplate};
pub use state::{Record, StateLog, month};
pub(crate) use union::{Gaps, Union, union};
pub use watch::FolderWatch;

const FOLDERS: [&str; 17] = [
    "memory/facts",
    "memory/decisions",
    "memory/goals",
    "memory/tasks",
    "memory/reflections",
    "people",
    "knowledge",
    "lists",
    "reminders",
    "plans",
    "skills",
    "journal",
    "prompts",
    "scratchpads/archive",
    "sessions/open",
    "state",
    "files",
];

/// Names the format of the whole workspace, so that an older crab touches nothing in a newer one.
const VERSION_FILE: &str = "state/format.jsonl";

#[derive(Clone, Debug)]
pub struct Workspace {
    root: PathBuf,
    home_id: String,
    vault: Option<Arc<VaultPlace>>,
}

impl Workspace {
    /// Creates what is missing from the template and replaces nothing.
    pub fn open(root: &Path, home_id: &str) -> Result<Self> {
        let version = root.join(VERSION_FILE);
        jsonl::parse_items::<serde::de::IgnoredAny>(&version, &files::read(&version)?.unwrap_or_default())?;
        for folder in FOLDERS.iter().map(|folder| root.join(folder)).filter(|folder| !folder.is_dir()) {
            files::make_folder(&folder).with_context(|| format!("cannot create {}", folder.display()))?;
        }
        for (name, content) in TEMPLATE.iter().filter(|(name, _)| !root.join(name).exists()) {
            files::create(&root.join(name), content)?;
        }
        Ok(Self { root: root.canonicalize()?, home_id: home_id.into(), vault: None })
    }

    pub fn with_vault(self, vault: VaultPlace) -> Self {
        Self { vault: Some(vault.into()), ..self }
    }

    /// The owner's own notes, if they have agreed that crab reads them.
    pub fn vault(&self) -> Option<&VaultPlace> {
        self.vault.as_deref()
    }

    /// Whether a workspace lies at `root`. The place where a drive is not mounted is empty, or missing.
    pub fn is_at(root: &Path) -> bool {
        ["state", "sessions", "memory"].iter().any(|folder| root.join(folder).is_dir())
    }

    /// Guards a write that would start a new workspace where this one was.
    pub fn ensure_present(&self) -> Result<()> {
        ensure!(Self::is_at(&self.root), "the workspace is gone from {}; is its drive mounted?", self.root.display());
        Ok(())
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn path(&self, relative: impl AsRef<Path>) -> PathBuf {
        self.root.join(relative)
    }

    /// The home through which the workspace was opened. Others may share it by file sync.
    pub fn home_id(&self) -> &str {
        &self.home_id
    }

    /// The text of a file, or nothing if there is no such file.
    pub fn read(&self, relative: impl AsRef<Path>) -> Result<Option<String>> {
        let path = self.path(relative);
        if path.exists() { files::unless_gone(crate::text::read(&path)) } else { Ok(None) }
    }

    /// The files under a folder, relative to the workspace and in no order, without the litter of
    /// editors and sync tools.
    pub fn files_in(&self, folder: impl AsRef<Path>, extension: &str) -> impl Iterator<Item = PathBuf> {
        let mut files = Vec::new();
        self.walk(folder.as_ref(), extension, |path, is_folder| files.extend((!is_folder).then(|| path.to_owned())));
        files.into_iter()
    }

    /// The Markdown files under `folder`, sorted. Its subfolder `done`, which only grows, is not even walked.
    pub fn pages_outside(&self, folder: &str, done: &str) -> Vec<PathBuf> {
        let entries = std::fs::read_dir(self.path(folder)).into_iter().flatten().flatten();
        let tops = entries.map(|entry| Path::new(folder).join(entry.file_name())).filter(|top| top != Path::new(done));
        let mut paths: Vec<PathBuf> = tops.flat_map(|top| self.files_in(top, "md")).collect();
        paths.sort();
        paths
    }

    /// Visits what [`Self::files_in`] lists, and each folder before what it holds. Returns whether all could be read.
    pub fn walk(&self, folder: &Path, extension: &str, mut visit: impl FnMut(&Path, bool)) -> bool {
        let (root, mut cursor) = (self.path(""), Cursor::builder().follow_links(true).build(self.path(folder)));
        let mut is_whole = true;
        while let Some(step) = cursor.next() {
            let Ok(step) = step.inspect_err(|_| is_whole = false) else { continue };
            let (entry, path) = (step.dir_entry(), step.dir_entry().path());
            let is_folder = entry.file_type().is_dir();
            let is_wanted =
                || entry.file_type().is_file() && path.extension().is_some_and(|it| it.eq_ignore_ascii_case(extension));
            if is_litter(&entry.file_name().to_string_lossy()) {
                if is_folder {
                    cursor.skip_current_dir();
                }
            } else if (is_folder || is_wanted())
                && let Some(relative) = path.as_os_str().as_bytes().strip_prefix(root.as_os_str().as_bytes())
            {
                visit(Path::new(OsStr::from_bytes(relative)), is_folder);
            }
        }
        is_whole
    }

    /// Renders `prompts/<name>.md`. The values are inserted as text and never evaluated.
    pub fn prompt(&self, name: &str, values: impl serde::Serialize) -> Result<String> {
        let own = self.own_prompt(name)?;
        prompts::render(name, own.as_deref().map_or_else(|| prompts::built_in(name), Ok)?, &values)
    }

    /// Renders a template whose last `Q:` is the case at hand.
    pub fn question(&self, name: &str, values: impl serde::Serialize) -> Result<Question> {
        prompts::question(name, self.own_prompt(name)?.as_deref(), values)
    }

    fn own_prompt(&self, name: &str) -> Result<Option<String>> {
        Ok(self.read(format!("prompts/{name}.md"))?.map(|own| crate::text::with_lf(&own)))
    }

    pub fn scratchpad(&self, session: &str) -> PathBuf {
        self.path(format!("scratchpads/{session}.md"))
    }
}

/// Whether any crab keeps its workspace in a folder. Obsidian Sync leaves out the logs, and copies the views.
pub fn is_workspace(folder: &Path) -> bool {
    folder.join(VERSION_FILE).exists() || ["SOUL.md", "Review.base"].iter().all(|name| folder.join(name).exists())
}

/// Whether crab itself gives this name to a file or folder at the top of the workspace.
pub fn is_own_name(name: &str) -> bool {
    FOLDERS.iter().any(|folder| Path::new(folder).starts_with(name)) || TEMPLATE.iter().any(|(own, _)| *own == name)
}

/// Whether a file in a workspace is still as the template made it.
pub fn is_untouched(root: &Path, name: &Path) -> bool {
    let is_same = |content: &str| std::fs::read(root.join(name)).is_ok_and(|found| found == content.as_bytes());
    TEMPLATE.iter().any(|(own, content)| name == Path::new(own) && is_same(content))
}

/// A file's name without its folder and extension. For a note, that is its title.
pub fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}
