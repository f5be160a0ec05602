//! What a process builds once and hands to turns, tools and learning.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use anyhow::Result;

use crate::clock::Clock;
use crate::config::{Config, Home};
use crate::memory::{Note, Status};
use crate::model::Router;
use crate::recall::{Index, Query};
use crate::secret::{Masker, SecretSource};
use crate::session::Log;
use crate::workspace::Workspace;

pub struct Services {
    pub home: Home,
    pub config: Config,
    pub clock: Clock,
    pub workspace: Workspace,
    pub masker: Masker,
    pub router: Router,
    /// The crab binary, which also runs the built-in model, commands and document readers.
    pub program: PathBuf,
    pub index: Arc<Index>,
    /// Held while a change to memory is planned and made.
    pub notebook: tokio::sync::Mutex<()>,
    /// The size of other homes' logs of changes, when it was last looked at.
    pub others_changes: AtomicU64,
    /// Held by each command that may be changing `files/`.
    pub commands: Arc<()>,
    /// Open logs that no writer holds now, which need not be read again unless their files change.
    pub logs: std::sync::Mutex<Vec<Log>>,
    /// Told how far the rebuilding of the index has come.
    pub on_reindex: Arc<dyn Fn(usize, usize) + Send + Sync>,
}

impl Services {
    pub fn new(home: Home, config: Config, clock: Clock, program: PathBuf) -> Result<Self> {
        let workspace = home.open_workspace(&config)?;
        crate::schedule::follow_owner(&workspace, &clock)?;
        Ok(Self {
            masker: config.masker(&home),
            router: Router::new(&config, &home, &workspace, &clock, program.clone()),
            program,
            index: Arc::new(Index::open(&workspace, &home.cache(), &clock)?),
            notebook: tokio::sync::Mutex::default(),
            others_changes: AtomicU64::default(),
            commands: Arc::default(),
            logs: std::sync::Mutex::default(),
            on_reindex: Arc::new(|_, _| ()),
            home,
            config,
            clock,
            workspace,
        })
    }

    /// What no tool may read, with links resolved.
    pub fn private_paths(&self) -> Vec<PathBuf> {
        let home = &self.home;
        let secrets = self.config.secrets().filter_map(|source| match source {
            SecretSource::File(path) => Some(home.path().join(path)),
            SecretSource::Env(_) => None,
        });
        let own = [
            home.path().join("secrets"),
            home.config_path(),
            home.history_path(),
            home.cache(),
            home.run(),
            "/proc".into(),
        ];
        secrets.chain(own).filter_map(|path| path.canonicalize().ok()).collect()
    }

    /// The index, brought up to date with the files. That may take long, so it holds up no other task.
    pub async fn current_index(&self) -> Result<&Index> {
        let (index, progress) = (self.index.clone(), self.on_reindex.clone());
        tokio::task::spawn_blocking(move || index.refresh(&*progress)).await??;
        Ok(&self.index)
    }

    /// The active notes that a search finds in the index as it is, best first.
    pub fn active_notes(&self, query: &Query) -> Result<Vec<Note>> {
        let notes = self.index.search(query)?.into_iter().filter_map(|hit| Note::read(&self.workspace, &hit.path).ok());
        Ok(notes.filter(|note| note.status() == Status::Active).collect())
    }
}
