//! The files that may have changed, as watchers and writers tell of them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use anyhow::Result;
use crab_store::memory::Kind;
use crab_store::mutex::lock;
use crab_store::vault;
use crab_store::workspace::{FolderWatch, Workspace, is_litter};

use super::item::OWNERS_PAGE;

pub const SESSIONS: &str = "sessions";
/// Paths in the vault are absolute, so this holds them all.
const VAULT: &str = "/";
/// Past this many, looking at everything is as cheap, and the list stays bounded.
const MOST_SUSPECTS: usize = 10_000;

fn roots() -> impl Iterator<Item = PathBuf> {
    Kind::ROOTS.into_iter().chain([SESSIONS, OWNERS_PAGE]).map(PathBuf::from)
}

fn everything() -> impl Iterator<Item = PathBuf> {
    roots().chain([VAULT, super::events::FOLDER].map(PathBuf::from))
}

/// Files and folders, relative to the workspace unless they are the owner's.
#[derive(Clone, Default)]
pub struct Suspects {
    paths: Arc<Mutex<BTreeSet<PathBuf>>>,
    /// How often a change was told of.
    pub told: Arc<AtomicU64>,
}

impl Suspects {
    pub fn add(&self, workspace: &Workspace, path: &Path) {
        let whole = workspace.path(path);
        let path = path.strip_prefix(workspace.root()).unwrap_or(path);
        if vault::is_owners(workspace, &whole) {
            self.insert(if vault::is_settings(&whole) { VAULT.into() } else { whole });
        } else if roots().any(|root| path.starts_with(root)) && !path.iter().any(|it| is_litter(&it.to_string_lossy()))
        {
            self.insert(path.into());
        }
    }

    pub fn insert(&self, path: PathBuf) {
        let mut paths = lock(&self.paths);
        // Every `crab status` leaves a probe among the logs for a moment.
        let is_probe = path.starts_with(SESSIONS) && path.extension().is_none_or(|extension| extension != "jsonl");
        self.told.fetch_add((!is_probe).into(), Ordering::Relaxed);
        paths.insert(path);
        if paths.len() > MOST_SUSPECTS {
            *paths = everything().collect();
        }
    }

    pub fn add_all(&self) {
        lock(&self.paths).extend(everything());
    }

    /// Empties the list. What lies in a listed folder is left out.
    pub fn take(&self) -> Vec<PathBuf> {
        let mut paths = Vec::from_iter(std::mem::take(&mut *lock(&self.paths)));
        paths.dedup_by(|path, folder| path.starts_with(folder));
        paths
    }
}

pub struct Watch {
    workspace: FolderWatch,
    vault: Option<FolderWatch>,
    suspects: Suspects,
}

impl Watch {
    pub fn start(workspace: &Workspace, suspects: &Suspects) -> Result<Self> {
        let listener = || {
            let (watched, suspects) = (workspace.clone(), suspects.clone());
            move |path: Option<&Path>| path.map_or_else(|| suspects.add_all(), |path| suspects.add(&watched, path))
        };
        Ok(Self {
            workspace: FolderWatch::start(workspace.root(), roots(), listener())?,
            vault: workspace.vault().map(|vault| FolderWatch::if_possible(&vault.root, listener())),
            suspects: suspects.clone(),
        })
    }

    /// Returns whether changes in the workspace may have been missed.
    pub fn renew(&mut self) -> bool {
        if self.vault.as_mut().is_some_and(FolderWatch::renew) {
            self.suspects.insert(VAULT.into());
        }
        self.workspace.renew()
    }
}
