//! Watching folders by their paths. The system watches a folder itself, and says no more once a sync has put another
//! in its place.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use anyhow::Result;
use notify::event::{EventKind, ModifyKind};
use notify::{RecommendedWatcher, RecursiveMode, Watcher};

/// Told each path that changed, or nothing if any may have.
type Listener = Arc<dyn Fn(Option<&Path>) + Send + Sync>;

/// Device and inode, and the time of birth, since inodes are used again.
type Identity = (u64, u64, Option<std::time::SystemTime>);

pub struct FolderWatch {
    root: PathBuf,
    folders: Vec<PathBuf>,
    listener: Listener,
    /// With what the root and the folders were when it started.
    watcher: Option<(RecommendedWatcher, Vec<Option<Identity>>)>,
    is_stale: Arc<AtomicBool>,
    follows_links: bool,
}

impl FolderWatch {
    /// Watches what lies directly in `root`, and all that is in its `folders`. None of them need exist yet.
    /// The listener also hears when one of them comes or goes, which is the time to call `renew`.
    pub fn start(
        root: &Path,
        folders: impl IntoIterator<Item = impl AsRef<Path>>,
        listener: impl Fn(Option<&Path>) + Send + Sync + 'static,
    ) -> Result<Self> {
        let folders = folders.into_iter().map(|folder| root.join(folder)).collect();
        let mut watch = Self::new(root, folders, true, Arc::new(listener));
        watch.attach().map(|()| watch)
    }

    /// Watches all of somebody else's folder, but not where its links lead, from the first call of `renew`. For as long
    /// as the system cannot, `renew` says that changes may have been missed.
    pub fn if_possible(folder: &Path, listener: impl Fn(Option<&Path>) + Send + Sync + 'static) -> Self {
        Self::new(folder.parent().unwrap_or(folder), vec![folder.into()], false, Arc::new(listener))
    }

    fn new(root: &Path, folders: Vec<PathBuf>, follows_links: bool, listener: Listener) -> Self {
        Self { root: root.into(), folders, listener, watcher: None, is_stale: Arc::default(), follows_links }
    }

    /// Call it before reading the files. Returns whether changes may have been missed, so that all must be read.
    pub fn renew(&mut self) -> bool {
        let is_same = self.watcher.as_ref().is_some_and(|(_, watched)| *watched == self.identities());
        let is_stale = self.is_stale.swap(false, SeqCst) || !is_same;
        if is_stale && let Err(error) = self.attach() {
            tracing::debug!("{} is not watched for now: {error:#}", self.root.display());
        }
        is_stale
    }

    /// The root, or while that is missing, the folder in which it will come back.
    fn top(&self) -> &Path {
        self.root.ancestors().find(|folder| folder.is_dir()).unwrap_or(&self.root)
    }

    fn identities(&self) -> Vec<Option<Identity>> {
        let paths = self.folders.iter().map(PathBuf::as_path).chain([self.top()]);
        paths.map(|path| path.metadata().ok().map(|it| (it.dev(), it.ino(), it.created().ok()))).collect()
    }

    fn attach(&mut self) -> Result<()> {
        self.watcher = None;
        let (identities, listener, is_stale) = (self.identities(), self.listener.clone(), self.is_stale.clone());
        let (root, folders) = (self.root.clone(), self.folders.clone());
        let handler = move |event: notify::Result<notify::Event>| {
            let is_lost = |event: &notify::Event| {
                let is_anchor = |path: &PathBuf| root.starts_with(path) || folders.contains(path);
                let moves = matches!(
                    event.kind,
                    EventKind::Create(_) | EventKind::Remove(_) | EventKind::Modify(ModifyKind::Name(_))
                );
                event.need_rescan() || moves && event.paths.iter().any(is_anchor)
            };
            match event {
                Ok(event) if event.kind.is_access() => {}
                Ok(event) if !is_lost(&event) => {
                    event.paths.iter().filter(|path| path.starts_with(&root)).for_each(|path| listener(Some(path)));
                }
                _ => {
                    is_stale.store(true, SeqCst);
                    listener(None);
                }
            }
        };
        let config = notify::Config::default().with_follow_symlinks(self.follows_links);
        let mut watcher = RecommendedWatcher::new(handler, config)?;
        watcher.watch(self.top(), RecursiveMode::NonRecursive)?;
        for folder in self.folders.iter().filter(|folder| folder.exists()) {
            watcher.watch(folder, RecursiveMode::Recursive)?;
        }
        self.watcher = Some((watcher, identities));
        Ok(())
    }
}
