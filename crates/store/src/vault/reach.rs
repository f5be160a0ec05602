//! Which of the vault's files crab may read. Links are not followed, since one could lead to anything.

use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use jiff::civil::Date;
use walkdir::cursor::{Cursor, CursorEntry};

use super::page::Page;
use super::place::VaultPlace;
use super::settings::Settings;
use super::sort;
use crate::text;
use crate::workspace::{Workspace, is_conflict_copy, is_own_name, is_untouched, is_workspace};

const MAX_NOTE_BYTES: u64 = 4 << 20;

/// The vault as its settings are now.
pub struct Vault<'a> {
    workspace: &'a Workspace,
    place: &'a VaultPlace,
    pub settings: Settings,
    is_workspace: bool,
}

pub fn is_note(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("md"))
}

/// At the top of a vault that is a workspace too. Many owners have a `Home.md` of their own.
fn is_crabs(root: &Path, name: &str) -> bool {
    let is_copy = is_conflict_copy(name) && ["SOUL", "USER", "HEARTBEAT"].iter().any(|own| name.starts_with(own));
    is_copy || (is_own_name(name) && (name != "Home.md" || is_untouched(root, name.as_ref())))
}

/// Whether an absolute path lies in the vault, and not among crab's own files there.
pub fn is_owners(workspace: &Workspace, path: &Path) -> bool {
    let Some(VaultPlace { root, .. }) = workspace.vault().filter(|it| path.starts_with(&it.root)) else { return false };
    match path.strip_prefix(workspace.root()) {
        Ok(inside) if workspace.root() == root => {
            !inside.iter().next().is_some_and(|top| is_crabs(root, &top.to_string_lossy()))
        }
        Ok(_) => !workspace.root().starts_with(root),
        Err(_) => true,
    }
}

impl<'a> Vault<'a> {
    pub fn open(workspace: &'a Workspace) -> Result<Self> {
        let place = workspace.vault().context("no vault is set; `vault` in config.yaml names one")?;
        let root = &place.root;
        // The place where a drive is not mounted is empty, or missing.
        let is_there = root.read_dir().is_ok_and(|mut entries| entries.next().is_some());
        ensure!(is_there, "the vault {} is missing, empty or no folder that crab can open", root.display());
        Ok(Self { workspace, place, settings: Settings::read(root)?, is_workspace: is_workspace(root) })
    }

    pub fn root(&self) -> &'a Path {
        &self.place.root
    }

    /// A path from the top of the vault.
    pub fn inside<'p>(&self, path: &'p Path) -> &'p Path {
        path.strip_prefix(self.root()).unwrap_or(path)
    }

    /// Given that its folder is admitted.
    fn admits_entry(&self, path: &Path, is_folder: bool) -> bool {
        let Some(inside) = self.inside(path).to_str() else { return false };
        let name = inside.rsplit('/').next().unwrap_or_default();
        let is_others = || {
            let is_templates = !self.settings.has_templates && sort::is_templates(name);
            is_templates || name == "node_modules" || path == self.place.home || is_workspace(path)
        };
        let mut filters = self.settings.excluded.iter().chain(&self.place.ignored);
        !(name.starts_with('.')
            || is_conflict_copy(name)
            || (self.is_workspace && is_crabs(self.root(), inside))
            || filters.any(|filter| filter.hides(inside, is_folder))
            || (is_folder && is_others()))
    }

    /// Whether nothing leaves out a file or folder, which need not exist.
    pub fn admits(&self, path: &Path) -> bool {
        let mut steps = path.ancestors().take_while(|step| *step != self.root());
        is_owners(self.workspace, path)
            && self.inside(path).components().all(|part| matches!(part, Component::Normal(_)))
            && steps.all(|step| !step.is_symlink() && self.admits_entry(step, step != path || step.is_dir()))
    }

    /// Each file and link at or under `scope` that is not left out.
    pub fn visit(&self, scope: &Path, mut visit: impl FnMut(&CursorEntry<'_>)) {
        if !self.admits(scope) {
            return;
        }
        let mut cursor = Cursor::new(scope);
        while let Some(step) = cursor.next() {
            let Ok(step) = step else { continue };
            let (entry, is_folder) = (step.dir_entry(), step.dir_entry().file_type().is_dir());
            match (entry.depth() == 0 || self.admits_entry(entry.path(), is_folder), is_folder) {
                (true, false) => visit(&step),
                (false, true) => cursor.skip_current_dir(),
                _ => {}
            }
        }
    }

    /// The notes at or under `scope`, in no order.
    pub fn notes_in(&self, scope: &Path) -> Vec<PathBuf> {
        let mut paths = Vec::new();
        self.visit(scope, |step| {
            let entry = step.dir_entry();
            paths.extend((entry.file_type().is_file() && is_note(entry.path())).then(|| entry.path().to_owned()));
        });
        paths
    }

    /// The note that a path from the top of the vault, or the end of one, stands for. `.md` may be left out.
    pub fn find(&self, typed: &str) -> Result<Option<PathBuf>> {
        let wanted = text::normalize(self.inside(typed.trim().as_ref()).to_str().unwrap_or_default());
        let wanted = Path::new(wanted.trim_end_matches(".md"));
        let name =
            |path: &Path| PathBuf::from(text::normalize(&self.inside(path).with_extension("").to_string_lossy()));
        let mut found = self.notes_in(self.root());
        found.retain(|path| wanted.file_name().is_some() && name(path).ends_with(wanted));
        match found.iter().find(|path| name(path) == wanted) {
            Some(exact) => Ok(Some(exact.clone())),
            None => self.only(found),
        }
    }

    /// Fails if there are several, and names them. Clippings then do not count, since their names are strangers' words.
    pub fn only(&self, mut paths: Vec<PathBuf>) -> Result<Option<PathBuf>> {
        if paths.len() > 1 {
            paths.retain(|path| self.read(path).is_ok_and(|page| !page.is_outside));
        }
        paths.sort();
        let names: Vec<String> = paths.iter().take(10).map(|path| self.inside(path).display().to_string()).collect();
        ensure!(paths.len() <= 1, "{} notes go by that name; say which: {}", paths.len(), names.join("; "));
        Ok(paths.pop())
    }

    /// A day's note, if the owner has one.
    pub fn daily_note(&self, day: Date) -> Option<PathBuf> {
        let daily = &self.settings.daily;
        let usual = Some(self.root().join(daily.path(day))).filter(|path| path.is_file() && self.admits(path));
        let is_it = |path: &PathBuf| daily.day_of(self.inside(path)) == Some(day);
        usual.or_else(|| self.notes_in(&self.root().join(&daily.folder)).into_iter().filter(is_it).min())
    }

    /// The text of a note that is admitted.
    pub fn text(&self, path: &Path) -> Result<String> {
        let is_small = !path.metadata().is_ok_and(|file| file.len() > MAX_NOTE_BYTES);
        ensure!(is_small, "{} is over the limit of {} MiB", path.display(), MAX_NOTE_BYTES >> 20);
        text::read(path)
    }

    pub fn read(&self, path: &Path) -> Result<Page> {
        Ok(self.parse(path, &self.text(path)?))
    }

    pub fn parse(&self, path: &Path, text: &str) -> Page {
        let inside = self.inside(path);
        Page::parse(path, inside, self.settings.daily.day_of(inside), text)
    }
}
