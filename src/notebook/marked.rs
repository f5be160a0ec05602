//! Tasks, list items and reminders that a model worded after it had read outside content.

use crab_store::Store;
use crab_store::memory::{Kind, Note, Origin, Status};
use crab_store::workspace::Workspace;

use super::lists;
use crate::diary::listing::MARKS;
use crate::schedule;

/// The open ones, which the index does not count among its standing notes.
pub fn tasks(workspace: &Workspace) -> impl Iterator<Item = Note> {
    Note::all_of(workspace, Kind::Task).filter(|task| task.is_marked() && task.status() == Status::Active)
}

/// Their names and items, as receipts, lists and errors spell them.
pub struct Marked(Vec<String>);

impl Marked {
    pub fn read(store: &Store) -> Self {
        let workspace = &store.workspace;
        let tasks = Note::all_of(workspace, Kind::Task).filter(Note::is_marked).map(|task| task.name());
        let reminders = schedule::read_all(workspace, &store.clock.zone()).0.into_iter();
        let mut texts: Vec<String> = tasks.chain(reminders.filter(|it| it.outside).map(|it| it.name())).collect();
        texts.extend(lists(workspace).iter().filter(|list| list.origin() == Origin::Outside).map(Note::name));
        Self(texts)
    }

    pub fn is_in(&self, text: &str) -> bool {
        MARKS.iter().chain([&Note::ITEM_MARK]).any(|mark| text.contains(mark))
            || self.0.iter().any(|marked| text.contains(marked))
    }
}
