//! The notes and their index, for reading. A `Notebook` changes them.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use anyhow::Result;
use crab_model::Router;
use crab_recall::{Hit, Index, Query, note_key};
use crab_store::Store;
use crab_store::memory::{Kind, Note, Status};
use crab_store::text;

use super::NoteRef;
use crate::diary::Diary;
use crate::meaning::{Haste, Meaning, Models};

/// Told how many files have been indexed, and of how many.
pub type Progress = Arc<dyn Fn(usize, usize) + Send + Sync>;

pub struct Memory {
    pub store: Arc<Store>,
    pub index: Arc<Index>,
    pub meaning: Meaning,
    pub diary: Arc<Diary>,
    pub on_reindex: Progress,
    /// Held while a change is planned and made.
    pub(super) notebook: tokio::sync::Mutex<()>,
    /// The size of other homes' logs of changes, when it was last looked at.
    pub(super) others_changes: AtomicU64,
    /// Held by each command that may be changing `files/`.
    pub(super) commands: Arc<()>,
}

impl Memory {
    pub fn open(store: Arc<Store>, router: Arc<Router>, on_reindex: Progress) -> Result<Self> {
        let index = Arc::new(Index::open(&store.workspace, &store.home.cache(), &store.clock)?.masking(&store.masker));
        Ok(Self {
            meaning: Meaning::new(Models { store: store.clone(), index: index.clone(), router }),
            diary: Diary::open(&store, &index),
            index,
            store,
            on_reindex,
            notebook: tokio::sync::Mutex::default(),
            others_changes: AtomicU64::default(),
            commands: Arc::default(),
        })
    }

    /// Keeps writers out, unless one is at work.
    pub fn if_at_rest(&self) -> Option<tokio::sync::MutexGuard<'_, ()>> {
        self.notebook.try_lock().ok()
    }

    /// The index, brought up to date with the files. That may take long, so it holds up no other task.
    pub async fn current_index(&self) -> Result<&Index> {
        let (index, progress) = (self.index.clone(), self.on_reindex.clone());
        tokio::task::spawn_blocking(move || index.refresh(&*progress)).await??;
        Ok(&self.index)
    }

    /// A search of the files as they are now, by words and by meaning.
    pub async fn search(&self, query: &Query) -> Result<Vec<Hit>> {
        self.diary.catch_up().await;
        let index = self.current_index().await?;
        Ok(self.meaning.find(&query.text, Haste::SEARCH, |sense| index.search_with(query, sense)).await?.0)
    }

    /// The active notes that a search by words finds in the index as it is, best first.
    pub fn active_notes(&self, query: &Query) -> Result<Vec<Note>> {
        let notes =
            self.index.search(query)?.into_iter().filter_map(|hit| Note::read(&self.store.workspace, &hit.path).ok());
        Ok(notes.filter(|note| note.status() == Status::Active).collect())
    }

    /// The owner's own notes about people. One that cannot be read for now still has its name.
    pub fn vault_people(&self) -> Vec<Note> {
        let workspace = &self.store.workspace;
        let paths = workspace.vault().and_then(|_| self.index.vault_people().ok()).unwrap_or_default();
        let read = |path: PathBuf| Note::parse(&path, Kind::Person, &text::read(&path).unwrap_or_default());
        paths.into_iter().map(read).collect()
    }

    /// The note as it is today. The owner may have renamed it.
    pub(super) fn resolve(&self, note: &NoteRef) -> Result<Option<Note>> {
        let at_path = Note::read(&self.store.workspace, &note.path).ok();
        let is_same = |found: &Note| found.id().is_none() || note_key(found) == note.key;
        let found = match at_path.filter(is_same) {
            Some(found) => Some(found),
            None => self.index.notes_named(&note.key)?.pop(),
        };
        Ok(found.filter(|found| !found.is_forgotten))
    }
}
