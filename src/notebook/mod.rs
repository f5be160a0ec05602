//! The one way in which crab changes memory. Each change is planned, logged, and then made, so it
//! can be finished after a crash, listed, and undone.

mod change;
mod checklist;
pub mod damage;
mod import;
mod intent;
mod kept;
pub mod listing;
pub mod marked;
mod memory;
mod neighbours;
mod people;
mod review;
mod save;
mod undo;
mod unfinished;
mod why;
mod wording;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub use change::{Change, Edit, Op};
pub use checklist::{ListEdit, list_named, lists, open_items};
pub use crab_store::workspace::BLANK;
pub use import::{Added, Page, PagePlan, Place, SkillFile, new_import_run};
pub use intent::{Intent, Relation};
pub use kept::forget_mirror;
pub use memory::{Memory, Progress};
pub use people::{Person, PersonEdit, birthday, happened, named_in};
pub use review::{proposal_line, proposed};
pub use save::Saved;
pub use unfinished::{has_unfinished, unfinished};
pub use why::{why_answer, why_note, why_words};
pub use wording::{ItemKind, adds_no_number, quoted, with_deadline};

use crab_recall::note_key;
use crab_store::Store;
use crab_store::memory::{Draft, Kind, Note, title};
use crab_store::secret::MASK;
use crab_store::text;
use crab_store::workspace::Workspace;
use crab_store::workspace::{Record, StateLog, stem};

/// The pages at the top of the workspace, whose names no note may take.
const TOP_PAGES: [&str; 4] = ["SOUL", "USER", "Home", "HEARTBEAT"];

/// Names a note in a log. The key finds it after a rename, and the path tells two with one id apart.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NoteRef {
    pub key: String,
    pub path: PathBuf,
}

impl From<&Note> for NoteRef {
    fn from(note: &Note) -> Self {
        Self { key: note_key(note), path: note.path.clone() }
    }
}

/// Memory, held for one writer at a time.
pub struct Notebook<'a> {
    store: &'a Store,
    memory: &'a Memory,
    /// Changes that `undo` takes back together share this.
    run: Option<String>,
    session: Option<String>,
    _among_homes: Option<std::fs::File>,
    _turn: tokio::sync::MutexGuard<'a, ()>,
}

pub fn changes(workspace: &Workspace) -> StateLog<Change> {
    StateLog::new(workspace, "changes")
}

/// The notes that were written from a session that began at `start`, as they were written.
pub fn written_from(workspace: &Workspace, session: &str, start: Timestamp) -> Result<Vec<Note>> {
    let changes =
        changes(workspace).lately(start)?.into_iter().filter(|change| change.value.session.as_deref() == Some(session));
    let created = changes.flat_map(|change| change.value.ops).filter_map(|op| match op.edit {
        Edit::Create { text } => Some(Note::parse(&op.path, Kind::of(&op.path)?, &text)),
        _ => None,
    });
    Ok(created.collect())
}

/// Whether a draft holds a credential, or the gap where something was forgotten.
pub fn is_unfit(store: &Store, draft: &Draft) -> bool {
    let mut texts = [&draft.title, &draft.body].into_iter().chain(&draft.quote).chain(&draft.cues);
    texts.any(|text| text.contains(BLANK) || store.masker.mask_prose(text).contains(MASK))
}

impl<'a> Notebook<'a> {
    /// First finishes what a crash or a failed write left undone.
    pub async fn open(memory: &'a Memory) -> Result<Self> {
        let turn = memory.notebook.lock().await;
        let among_homes = neighbours::take_turn(&memory.store.workspace).await;
        neighbours::catch_up(memory);
        memory.current_index().await?;
        let notebook =
            Self { store: &memory.store, memory, run: None, session: None, _among_homes: among_homes, _turn: turn };
        notebook.finish_changes();
        if let Some(Err(error)) = kept::has_unrecorded(memory).then(|| notebook.record_files()) {
            tracing::warn!("what a command changed is not yet recorded: {}", error.root_cause());
        }
        Ok(notebook)
    }

    /// Its changes are made on behalf of this session.
    pub fn for_session(self, session: &str) -> Self {
        Self { session: Some(session.into()), ..self }
    }

    pub fn in_run(self, run: &str) -> Self {
        Self { run: Some(run.into()), ..self }
    }

    fn resolve(&self, note: &NoteRef) -> Result<Option<Note>> {
        let at_path = Note::read(&self.store.workspace, &note.path).ok();
        let is_same = |found: &Note| found.id().is_none() || note_key(found) == note.key;
        let found = match at_path.filter(is_same) {
            Some(found) => Some(found),
            None => self.memory.index.notes_named(&note.key)?.pop(),
        };
        Ok(found.filter(|found| !found.is_forgotten))
    }

    /// A path for a new note, under a name that no note has, nor any that `planned` will create.
    fn free_path(&self, kind: Kind, wanted: &str, planned: &[Op]) -> PathBuf {
        // Links and Windows both ignore case, and a link does not say which folder it means.
        let paths = Note::paths(&self.store.workspace).chain(planned.iter().map(|op| op.path.clone()));
        let taken: HashSet<String> =
            paths.chain(TOP_PAGES.map(PathBuf::from)).map(|path| text::normalize(&stem(&path))).collect();
        // A day's name is kept for its journal page.
        let is_free =
            |name: &String| !taken.contains(&text::normalize(name)) && name.parse::<jiff::civil::Date>().is_err();
        Path::new(kind.folder()).join(format!("{}.md", title::numbered(wanted).find(is_free).unwrap_or_default()))
    }

    /// Logs a change and makes it. One with nothing to do is not logged.
    fn commit(&self, id: &str, summary: String, ops: Vec<Op>) -> Result<()> {
        self.commit_change(Change { id: id.into(), summary, ops, ..Change::default() })
    }

    fn commit_change(&self, change: Change) -> Result<()> {
        if change.ops.is_empty() && change.undoes.is_none() {
            return Ok(());
        }
        self.make(&self.log(change)?).context("the change is recorded, and will be finished as soon as it can be")
    }

    fn log(&self, change: Change) -> Result<Change> {
        let change = Change {
            run: self.run.clone().unwrap_or_else(|| change.id.clone()),
            session: self.session.clone(),
            ..change
        };
        self.mark_unfinished(&change)?;
        changes(&self.store.workspace).append(self.store.clock.now(), change.clone())?;
        Ok(change)
    }

    fn make(&self, change: &Change) -> Result<()> {
        self.edit_files(change)?;
        self.memory.index.refresh(&|_, _| ())
    }

    fn edit_files(&self, change: &Change) -> Result<()> {
        for op in &change.ops {
            let path = self.locate(op)?;
            // A write that fails may have happened all the same.
            let made = op.edit.make(&self.store.workspace, &path);
            self.memory.index.touch(&path);
            made?;
        }
        self.mark_finished(change);
        Ok(())
    }

    /// Where an op's file is now. The owner may have renamed it.
    fn locate(&self, op: &Op) -> Result<PathBuf> {
        let note = op.key.as_ref().map(|key| self.resolve(&NoteRef { key: key.clone(), path: op.path.clone() }));
        Ok(note.transpose()?.flatten().map_or_else(|| op.path.clone(), |note| note.path))
    }

    /// Makes one edit that needs no planning. Returns `summary`.
    pub fn apply(&self, summary: String, op: Op) -> Result<String> {
        let text = self.store.workspace.read(&op.path)?;
        anyhow::ensure!(
            op.edit.fits(text.as_deref()),
            "nothing was changed: {} has that already, or lacks the line",
            op.path.display()
        );
        self.commit(&new_change_id(), summary.clone(), vec![op]).map(|()| summary)
    }

    /// Adds a document, unless one of that name has the same text.
    pub fn keep(&self, draft: &Draft) -> Result<Saved> {
        let namesakes =
            title::numbered(&draft.title).map_while(|name| self.memory.index.notes_named(&name).ok()?.pop());
        if let Some(known) = namesakes.into_iter().find(|known| known.body.lines().eq(draft.body.lines())) {
            return Ok(Saved { receipt: format!("Already saved as {}", known.path.display()), path: known.path });
        }
        let path = self.free_path(draft.kind, &draft.title, &[]);
        Ok(Saved { receipt: self.apply(format!("Saved {}", path.display()), Op::create(&path, draft))?, path })
    }

    /// Carries out what a model decided, at `since` or later. Doing so again adds nothing, and
    /// finishes a change that a crash cut short.
    pub fn carry_out(&self, intents: &[Intent], since: Timestamp) -> Result<()> {
        let logged: Vec<Record<Change>> =
            if intents.is_empty() { Vec::new() } else { changes(&self.store.workspace).lately(since)? };
        for intent in intents {
            match logged.iter().position(|change| change.value.id == intent.id()) {
                // Only the last change can be unfinished. Making an older one again would undo later edits.
                Some(at) if at + 1 == logged.len() => self.make(&logged[at].value)?,
                Some(_) => {}
                None => self.plan_and_commit(intent)?,
            }
        }
        Ok(())
    }
}

pub fn new_change_id() -> String {
    format!("c{}", text::random_id(8))
}
