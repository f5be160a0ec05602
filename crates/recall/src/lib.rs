//! Finding what was said and noted: a disposable index of the workspace, and one ranking over it.
//!
//! `reading`, `words`, `survey`, `follow` and `write` fill the `store`. A `search` and a `turn` read it in the same three steps:
//! `candidates` finds the items that may bear on a question, `rerank` orders them, and `choose` takes those that fit.
//! The first two draw on `meaning` if their caller has models for that.

mod browse;
mod candidates;
mod cards;
mod choose;
mod events;
mod excerpt;
mod follow;
mod item;
mod language;
mod meaning;
mod mention;
mod people;
mod posting;
mod reading;
mod rerank;
mod search;
mod store;
mod survey;
mod suspects;
mod tail;
mod traits;
mod turn;
mod weights;
mod words;
mod write;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};

use anyhow::{Context, Result};
use crab_store::clock::Clock;
use crab_store::memory::{Kind, Note};
use crab_store::secret::Masker;
use crab_store::vault::Task;
use crab_store::workspace::Workspace;
use jiff::Timestamp;

pub use browse::Browsed;
pub use events::PastEvent;
pub use item::{Hit, MENTION, OWNERS_PAGE, digest, message_key, note_key};
pub use meaning::{Backlog, Passage, Sense, Vectors, yardstick};
pub use reading::{section_keys, without_forgotten};
pub use rerank::QUESTION_TOKENS;
pub use search::Query;
pub use turn::{Recall, asks_nothing};
pub use weights::Weights;
pub use words::{fold, folded_words, subjects};

use cards::{Card, Number, flag};
use item::Handle;
use store::Store;
use suspects::{Suspects, Watch};

/// A watcher can miss events, so every file is still looked at this often.
const RESCAN: std::time::Duration = std::time::Duration::from_secs(600);
/// What is removed leaves its terms behind. The index starts afresh when that outweighs the rest by this much.
const MOST_WASTE: usize = 20_000;

/// Several processes may have it open, and its folder may be deleted under them. Calls block.
pub struct Index {
    workspace: Workspace,
    cache: PathBuf,
    folder: PathBuf,
    clock: Clock,
    suspects: Suspects,
    state: Mutex<State>,
    /// Notes are masked before they are cut into passages, since half a secret is not recognised.
    masker: Masker,
    pub vectors: Vectors,
    /// Changed only by benchmarks.
    pub weights: Weights,
}

#[derive(Default)]
struct State {
    store: Option<Store>,
    watcher: Option<Watch>,
    scanned: Option<Timestamp>,
    /// A writer is at work, and says what it changes.
    has_writer: bool,
}

impl Index {
    /// Touches no file yet.
    pub fn open(workspace: &Workspace, cache: &Path, clock: &Clock) -> Result<Self> {
        Ok(Self {
            workspace: workspace.clone(),
            cache: cache.into(),
            folder: cache.join("index"),
            clock: clock.clone(),
            suspects: Suspects::default(),
            state: Mutex::default(),
            masker: Masker::default(),
            vectors: Vectors::new(cache),
            weights: Weights::default(),
        })
    }

    /// Masks the configured secrets too.
    pub fn masking(self, masker: &Masker) -> Self {
        Self { masker: masker.clone(), ..self }
    }

    /// Makes the index current. `progress` gets the files done and to do, if there are any.
    pub fn refresh(&self, progress: &dyn Fn(usize, usize)) -> Result<()> {
        let mut state = self.state();
        let now = self.clock.now();
        let is_told = state.watcher.as_mut().map(|watcher| !watcher.renew()).unwrap_or(state.has_writer);
        if !is_told || state.scanned.is_none_or(|then| now < then || now > then + RESCAN) {
            state.scanned = Some(now);
            self.suspects.add_all();
        }
        let cards = state.store.as_ref().map(|store| &store.cards);
        if cards.is_some_and(|cards| cards.all.len() > 2 * cards.live() + MOST_WASTE) {
            self.discard(&mut state)?;
        }
        let is_thorough = state.watcher.is_some();
        self.with_store(&mut state, progress, |store| self.update(store, is_thorough, progress))
    }

    /// Starts from nothing, so that the index's files hold no trace of what the workspace has lost.
    /// Only the vectors of texts that are still there are kept.
    pub fn rebuild(&self, progress: &dyn Fn(usize, usize)) -> Result<()> {
        self.discard(&mut self.state())?;
        self.refresh(progress)?;
        self.drop_unused_vectors()
    }

    pub fn drop_unused_vectors(&self) -> Result<()> {
        let live =
            |store: &Store| Ok(store.cards.all.iter().filter(|it| it.has(flag::LIVE)).map(|it| it.passage).collect());
        self.vectors.retain(|| self.read(live))
    }

    /// Up to `most` of the passages whose keys are not `known`. Unless `with_replies`, the assistant's do not count.
    pub fn backlog(&self, known: impl Fn(i64) -> bool, with_replies: bool, most: usize) -> Result<Backlog> {
        self.read(|store| meaning::backlog(store, &known, with_replies, most))
    }

    /// Keeps a vector for each piece of each passage, unless the passage has gone meanwhile.
    pub fn keep_vectors(&self, model: &str, passages: &[Passage], vectors: &[Vec<f32>]) -> Result<()> {
        let still_there = |store: &Store| {
            let is_there = |passage: &Passage| {
                let card = store.cards.all.get(passage.number as usize);
                card.is_some_and(|card| card.has(flag::LIVE) && card.passage == passage.key)
            };
            let rows = passages.iter().flat_map(|passage| passage.pieces.iter().map(move |_| passage)).zip(vectors);
            Ok(rows.filter(|(passage, _)| is_there(passage)).map(|(passage, it)| (passage.key, &it[..])).collect())
        };
        self.vectors.add(model, || self.read(still_there))
    }

    /// Has the next `refresh` take these in place of all past events that it had.
    pub fn keep_events(&self, events: &[PastEvent]) -> Result<()> {
        events::keep(&self.cache, events)?.then(|| self.suspects.insert(events::FOLDER.into()));
        Ok(())
    }

    /// Grows whenever a writer or the watcher tells of a change.
    pub fn changes_told(&self) -> u64 {
        self.suspects.told.load(std::sync::atomic::Ordering::Relaxed)
    }

    /// From now on `refresh` looks only at the files that changed.
    pub fn watch(&self) -> Result<()> {
        let watcher = Watch::start(&self.workspace, &self.suspects).context("cannot watch the workspace")?;
        let mut state = self.state();
        (state.watcher, state.scanned) = (Some(watcher), None);
        Ok(())
    }

    /// While there is a writer, `refresh` looks at every file only once, and then at those that it is told of.
    pub fn set_writer(&self, has_writer: bool) {
        let mut state = self.state();
        state.has_writer = has_writer;
        state.scanned = state.scanned.filter(|_| state.watcher.is_some());
    }

    /// Makes the next `refresh` look at a file, without waiting for the watcher.
    pub fn touch(&self, path: &Path) {
        self.suspects.add(&self.workspace, path);
        // A log that moved has left its old place, and would be found twice.
        if path.extension().is_some_and(|extension| extension == "jsonl") {
            let open = Path::new(crab_store::session::OPEN_FOLDER).join(path.file_name().unwrap_or_default());
            self.suspects.add(&self.workspace, &open);
        }
    }

    /// By keywords alone, best first. Text from outside is returned too, marked.
    pub fn search(&self, query: &Query) -> Result<Vec<Hit>> {
        self.search_with(query, &Sense::default())
    }

    pub fn search_with(&self, query: &Query, sense: &Sense) -> Result<Vec<Hit>> {
        query.parsed_kinds()?;
        self.read(|store| search::search(store, &self.weights, query, sense, self.clock.today()))
    }

    /// What passes a query's filters, newest first, from the `skip`th on. Its text does not count.
    pub fn browse(&self, query: &Query, skip: usize) -> Result<Browsed> {
        query.parsed_kinds()?;
        self.read(|store| browse::browse(store, query, skip))
    }

    /// The paths of the notes that wait for review.
    pub fn proposed(&self) -> Result<Vec<PathBuf>> {
        self.read(|store| browse::paths(store, |card| card.has(flag::PROPOSED)))
    }

    /// By path, those that are marked as outside content included.
    pub fn open_tasks(&self) -> Result<Vec<Note>> {
        let is_open = |card: &Card| card.kind == Some(Kind::Task) && card.has(flag::STANDING);
        Ok(self.read_notes(self.read(|store| browse::paths(store, is_open))?))
    }

    /// The notes that were learned from the message with this key.
    pub fn notes_quoting(&self, message: &str) -> Result<Vec<Hit>> {
        self.read(|store| store.with_handle(Handle::Quotes, message)?.into_iter().map(|it| store.hit(it)).collect())
    }

    /// Whether any note, in the vault too, links to this name.
    pub fn is_linked(&self, name: &str) -> Result<bool> {
        self.read(|store| Ok(!store.with_handle(Handle::Links, &item::handle_of(name))?.is_empty()))
    }

    /// What a turn is shown, best first. Nothing when nothing is relevant.
    pub fn recall(&self, turn: &Recall<'_>, sense: &Sense) -> Result<Vec<Hit>> {
        if asks_nothing(turn.text) {
            return Ok(Vec::new());
        }
        self.read(|store| turn::recall(store, &self.weights, turn, sense, &self.clock))
    }

    /// A hit, by its key or id, among its neighbours in its file. Of several with one id, the newest.
    pub fn around(&self, id: &str, each_side: usize) -> Result<Vec<Hit>> {
        self.read(|store| {
            let cards = &store.cards;
            let found =
                store.with_handle(Handle::Id, id)?.into_iter().filter(|&number| !cards.get(number).has(flag::PROPOSED));
            let Some(middle) = found.min_by_key(|&number| -cards.get(number).day) else { return Ok(Vec::new()) };
            let walk = |step: fn(&Card) -> Number| {
                let steps =
                    std::iter::successors(Some(middle), move |&at| Some(step(cards.get(at))).filter(|&next| next != 0));
                steps.skip(1).take(each_side)
            };
            let mut numbers: Vec<Number> =
                walk(|card| card.previous).chain([middle]).chain(walk(|card| card.next)).collect();
            numbers.sort();
            numbers.into_iter().map(|number| store.hit(number)).collect()
        })
    }

    /// The active notes that are pinned, in the profile or to be replaced, or are reflections, goals or tasks, by path.
    pub fn standing(&self) -> Result<Vec<Note>> {
        Ok(self.read_notes(self.with_store(&mut self.state(), &|_, _| {}, |store| store.standing())?))
    }

    /// Whether it holds anything but the session at this path.
    pub fn knows_more_than(&self, session: &Path) -> Result<bool> {
        let path = session.strip_prefix(self.workspace.root()).unwrap_or(session).as_os_str().as_encoded_bytes();
        let select = "SELECT 1 FROM cards CROSS JOIN files ON file = id WHERE flags != 0 AND path != ? LIMIT 1";
        self.with_store(&mut self.state(), &|_, _| {}, |store| Ok(!store.rows(select, [path], |_| Ok(()))?.is_empty()))
    }

    /// The notes of any status with this id, title, alias or key, whatever its case and accents.
    pub fn notes_named(&self, name_or_id: &str) -> Result<Vec<Note>> {
        Ok(self.read_notes(self.paths_named(name_or_id)?))
    }

    /// The same as paths, with those of the vault.
    pub fn paths_named(&self, name_or_id: &str) -> Result<Vec<PathBuf>> {
        self.read(|store| {
            let numbers = match name_or_id.starts_with("note:") {
                true => store.with_handle(Handle::Id, name_or_id)?,
                false => store.with_handle(Handle::Name, &item::handle_of(name_or_id))?,
            };
            numbers.into_iter().map(|number| Ok(store.hit(number)?.path)).collect()
        })
    }

    /// The open boxes in the vault.
    pub fn vault_tasks(&self) -> Result<Vec<Task>> {
        self.with_store(&mut self.state(), &|_, _| {}, |store| store.tasks())
    }

    /// The vault's notes about a person.
    pub fn vault_people(&self) -> Result<Vec<PathBuf>> {
        self.with_store(&mut self.state(), &|_, _| {}, |store| store.vault_people())
    }

    /// How many notes there are of each kind, and how many messages.
    pub fn counts(&self) -> Result<BTreeMap<String, usize>> {
        self.read(|store| {
            let mut counts = BTreeMap::new();
            let is_counted = |card: &&Card| {
                card.has(flag::LIVE) && !card.has(flag::DOCUMENT) && (card.kind.is_none() || card.previous == 0)
            };
            for card in store.cards.all.iter().filter(is_counted) {
                *counts.entry(card.kind).or_default() += 1;
            }
            Ok(counts.into_iter().map(|(kind, count)| (item::kind_name(kind), count)).collect())
        })
    }

    fn read_notes(&self, mut paths: Vec<PathBuf>) -> Vec<Note> {
        paths.sort();
        paths.dedup();
        // One that went since the last refresh is simply no longer there.
        paths.iter().filter_map(|path| Note::read(&self.workspace, path).ok()).collect()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(|poisoned| {
            self.state.clear_poison();
            let mut state = poisoned.into_inner();
            state.store = None;
            state
        })
    }

    fn discard(&self, state: &mut State) -> Result<()> {
        state.store = None;
        Store::remove(&self.folder).with_context(|| format!("cannot remove {}", self.folder.display()))
    }

    fn update(&self, store: &Store, is_thorough: bool, progress: &dyn Fn(usize, usize)) -> Result<()> {
        let mut scopes = self.suspects.take();
        if scopes.extract_if(.., |scope| scope == Path::new(events::FOLDER)).count() > 0 {
            events::update(store, &self.cache, &self.clock)?;
        }
        follow::update(store, &self.workspace, &self.clock, &self.masker, scopes, is_thorough, progress)
    }

    fn read<T>(&self, work: impl Fn(&Store) -> Result<T>) -> Result<T> {
        self.with_store(&mut self.state(), &|_, _| {}, |store| store.read(&work))
    }

    /// Runs `work` on the index, which is opened and filled first if need be. Whatever goes wrong
    /// with it, the remedy is the same: it is made again from the files, once.
    fn with_store<T>(
        &self,
        state: &mut State,
        progress: &dyn Fn(usize, usize),
        work: impl Fn(&mut Store) -> Result<T>,
    ) -> Result<T> {
        let attempt = |state: &mut State| {
            let mut store = match state.store.take().filter(Store::is_in_place) {
                Some(store) => store,
                None => {
                    // Days are stored as they fall in the owner's zone.
                    let (zone, vault) = (self.clock.zone(), self.workspace.vault().map(|vault| &vault.root));
                    let store = Store::open(&self.folder, &format!("{:?} {vault:?}", zone.iana_name()))?;
                    self.suspects.add_all();
                    self.update(&store, state.watcher.is_some(), progress)?;
                    store
                }
            };
            let result = work(&mut store)?;
            state.store = Some(store);
            anyhow::Ok(result)
        };
        attempt(state).or_else(|fault| {
            tracing::info!("rebuilding the index: {fault:#}");
            self.discard(state)?;
            attempt(state).with_context(|| format!("cannot use the index in {}", self.folder.display()))
        })
    }
}
