//! The request by which the owner changes a note, a task or a list that they are looking at.

use std::path::PathBuf;

use anyhow::Result;
use crab_store::memory::{Draft, Origin};
use crab_store::vault::Task;
use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::request::{Caller, Request};
use crate::notebook::{self, ListEdit, Notebook, Relation, Saved, new_change_id};
use crate::runtime::Runtime;

#[derive(Serialize, Deserialize)]
pub enum Amend {
    Add(Box<Draft>),
    Note(PathBuf, NoteEdit),
    /// A box in the vault is ticked, or else moved to a day.
    InVault(Task, Option<Date>),
    StartList(String),
}

#[derive(Serialize, Deserialize)]
pub enum NoteEdit {
    /// `version` is that of the file which the owner saw.
    Body {
        version: String,
        text: String,
    },
    Pin(bool),
    Finish,
    Due(Option<Date>),
    Review {
        accept: bool,
    },
    Items {
        edit: ListEdit,
        is_ticked: bool,
    },
}

#[derive(Serialize, Deserialize)]
pub struct Amended {
    pub receipt: String,
    /// Where a note that was added or edited lies now.
    pub path: Option<PathBuf>,
    /// The name by which it is undone, if anything was changed.
    pub run: Option<String>,
}

impl Request for Amend {
    type Answer = Amended;

    async fn answer(self, runtime: &Runtime, _: Caller<'_>) -> Result<Amended> {
        let run = new_change_id();
        let notebook = runtime.keeper.notebook().await?.in_run(&run);
        let (receipt, path) = self.make(&notebook)?;
        let last = notebook::changes(&runtime.store.workspace).latest(1)?.pop();
        Ok(Amended { receipt, path, run: last.map(|last| last.value.run).filter(|its| *its == run) })
    }
}

impl Amend {
    fn make(self, notebook: &Notebook<'_>) -> Result<(String, Option<PathBuf>)> {
        let placed = |Saved { receipt, path }| (receipt, Some(path));
        let receipt = match self {
            Self::Add(draft) => return notebook::save(notebook, &draft, &[], &Relation::New).map(placed),
            Self::InVault(task, None) => notebook::tick_task(notebook, &task),
            Self::InVault(task, Some(day)) => notebook::move_task(notebook, &task, day),
            Self::StartList(name) => match notebook::list_named(&notebook.memory.store.workspace, &name) {
                Some(list) => anyhow::bail!("You have that list already: {}", list.name()),
                None => notebook::update_list(notebook, &name, Origin::Owner, &ListEdit::default())
                    .map(|_| format!("Started: {name}")),
            },
            Self::Note(path, edit) => {
                let note = notebook::note_at(&notebook.memory.store.workspace, &path)?;
                match edit {
                    NoteEdit::Body { version, text } => {
                        return notebook::edit_body(notebook, &note, &version, &text).map(placed);
                    }
                    _ if path.is_absolute() => anyhow::bail!("Only the text of a note in your vault can be changed."),
                    NoteEdit::Pin(is_pinned) => notebook::pin(notebook, &note, is_pinned),
                    NoteEdit::Finish => notebook::finish_now(notebook, &note),
                    NoteEdit::Due(day) => {
                        let words = day.map(|day| day.to_string());
                        notebook::damage::set_deadline(notebook, &note, words.as_deref().zip(day))
                    }
                    NoteEdit::Review { accept } => notebook::review_note(notebook, &note, accept),
                    NoteEdit::Items { edit, is_ticked } => notebook::edit_list(notebook, &note, &edit, is_ticked),
                }
            }
        };
        Ok((receipt?, None))
    }
}
