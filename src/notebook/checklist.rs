//! Checklists in `lists/`, as Obsidian writes them: `- [ ] milk`.

use anyhow::{Context, Result};
use crab_recall::fold;
use crab_store::memory::{Draft, Kind, Note, Origin, title};
use crab_store::text;
use crab_store::workspace::Workspace;
use serde::{Deserialize, Serialize};

use super::names::free_path;
use super::{Edit, Notebook, Op};

#[derive(Default, Serialize, Deserialize)]
pub struct ListEdit {
    pub add: Vec<String>,
    pub tick: Vec<String>,
    pub remove: Vec<String>,
}

impl ListEdit {
    pub(super) fn receipt(&self, list: &str) -> String {
        let parts = [("Added to", &self.add), ("Ticked on", &self.tick), ("Taken off", &self.remove)];
        let parts = parts.iter().filter(|(_, items)| !items.is_empty());
        parts.map(|(verb, items)| format!("{verb} {list}: {}", items.join(", "))).collect::<Vec<_>>().join("\n")
    }
}

/// A line's start up to its box, whether it is ticked, and its item.
fn item(line: &str) -> Option<(&str, bool, &str)> {
    let (start, rest) = line.split_once('[')?;
    let (mark, item) = rest.split_once("] ")?;
    (["-", "*", "+"].contains(&start.trim()) && mark.len() == 1).then_some((start, mark != " ", item.trim()))
}

/// By name.
pub fn lists(workspace: &Workspace) -> Vec<Note> {
    let mut lists: Vec<Note> = Note::all_of(workspace, Kind::List).filter(|list| !list.is_forgotten).collect();
    lists.sort_by_key(Note::name);
    lists
}

/// "Shopping", "shopping list" and "Shopping (2)", so named because another note had the name first, are one list.
pub fn list_named(workspace: &Workspace, name: &str) -> Option<Note> {
    let core = |name: &str| {
        let name = fold(&title::from_text(name));
        let words = name.split([' ', '-', '_']).filter(|word| !["list", "lista", "liste", "(2)", "(3)"].contains(word));
        words.collect::<String>()
    };
    let same = lists(workspace).into_iter().filter(|list| core(&list.name()) == core(name));
    same.min_by_key(|list| text::normalize(&list.name()) != text::normalize(name))
}

/// Each item, and whether it is ticked.
pub fn items(list: &Note) -> Vec<(String, bool)> {
    list.prose().lines().filter_map(item).map(|(_, is_ticked, item)| (item.into(), is_ticked)).collect()
}

/// The items that are not ticked.
pub fn open_items(list: &Note) -> Vec<String> {
    items(list).into_iter().filter(|(_, is_ticked)| !is_ticked).map(|(item, _)| item).collect()
}

/// Makes the list, of this `origin`, if need be. If an item to tick or remove is not on it, nothing changes. Returns the receipt.
pub fn update_list(notebook: &Notebook<'_>, name: &str, origin: Origin, edit: &ListEdit) -> Result<String> {
    let mut ops = Vec::new();
    let list = list_named(notebook.workspace, name).unwrap_or_else(|| {
        let path = free_path(notebook.workspace, Kind::List, name, &[]);
        let draft = Draft { origin, ..Draft::new(Kind::List, "", notebook.clock.today()) };
        ops.push(Op::create(&path, &draft));
        Note::parse(&path, Kind::List, &draft.render())
    });
    change_list(notebook, &list, ops, edit, false)
}

/// The same for a list that is at hand. Of two items with the same words, `is_ticked` says which is meant.
pub fn edit_list(notebook: &Notebook<'_>, list: &Note, edit: &ListEdit, is_ticked: bool) -> Result<String> {
    change_list(notebook, list, Vec::new(), edit, is_ticked)
}

fn change_list(
    notebook: &Notebook<'_>,
    list: &Note,
    mut ops: Vec<Op>,
    edit: &ListEdit,
    is_ticked: bool,
) -> Result<String> {
    let tidy = |wanted: &str| title::without_links(&text::one_line(wanted));
    let words = |item: &str| text::normalize(&tidy(text::without_comments(item).trim_end_matches(Note::ITEM_MARK)));
    let prose = list.prose();
    let find = |wanted: &str| {
        let items = list.body.lines().filter_map(|line| Some((line, item(line)?)));
        let items = items.filter(|(line, _)| prose.contains(&text::without_comments(line)));
        items
            .filter(|(_, (.., said))| [wanted, &tidy(wanted)].map(&words).contains(&words(said)))
            .min_by_key(|(_, (_, ticked, _))| *ticked != is_ticked)
    };
    let on_list = |wanted: &str| {
        find(wanted).with_context(|| format!("“{wanted}” is not on the list, so nothing was changed:\n{prose}"))
    };
    let mut change = |before: Option<&str>, after: Option<String>| {
        ops.push(Op::on(list, Edit::Lines { before: before.map(String::from), after }))
    };
    for wanted in edit.add.iter().filter(|wanted| !wanted.trim().is_empty()) {
        match find(wanted) {
            Some((line, (start, true, said))) => change(Some(line), Some(format!("{start}[ ] {said}"))),
            Some(_) => {}
            None => change(None, Some(format!("- [ ] {}", tidy(wanted)))),
        }
    }
    for wanted in &edit.tick {
        if let (line, (start, false, said)) = on_list(wanted)? {
            change(Some(line), Some(format!("{start}[x] {said}")));
        }
    }
    for wanted in &edit.remove {
        change(Some(on_list(wanted)?.0), None);
    }
    notebook.commit_new(format!("Updated: {}", list.name()), ops)?;
    Ok(edit.receipt(&list.name()))
}
