//! Tasks and lists, and ticking or changing them.

use std::path::PathBuf;

use anyhow::{Context, Result};
use crab_store::memory::{Draft, Kind, Note};
use crab_store::text;
use crab_store::vault::Task;
use jiff::civil::Date;
use maud::{Markup, html};
use serde::Deserialize;

use super::icons::{self, icon};
use super::layout::{self, Tab};
use super::parts::{MOST_BYTES, action, day, empty, hidden, outside_tag, paging, tag, those_fitting, tick_box};
use super::reply::{Done, Visit};
use super::{links, note};
use crate::api::{Amend, NoteEdit};
use crate::notebook::{self, ListEdit};

const MOST_TASKS: usize = 20;
const MOST_LISTS: usize = 4;
/// Of one list, beside the others and by itself.
const MOST_ITEMS: (usize, usize) = (12, 100);

/// A note of crab's, or with `boxed`, a box in that note of the vault.
struct Open {
    path: PathBuf,
    boxed: Option<Task>,
    name: String,
    due: Option<Date>,
    is_outside: bool,
}

pub(super) async fn open(visit: &Visit, skip: usize) -> Result<Markup> {
    let (memory, clock) = (visit.memory().await?, &visit.store().clock);
    let own = notebook::listing::open_tasks(memory).await?.into_iter().map(|task| Open {
        boxed: None,
        name: task.name(),
        due: task.date("due"),
        is_outside: task.is_marked(),
        path: task.path,
    });
    let boxes = notebook::vault_tasks(memory)?.into_iter().map(|task| Open {
        path: task.path.clone(),
        name: task.name(),
        due: task.day(),
        is_outside: task.is_marked(),
        boxed: Some(task),
    });
    let mut all: Vec<Open> = own.chain(boxes).collect();
    all.sort_by_key(|task| (task.due.is_none(), task.due));
    let row = |Open { path, boxed, name, due, is_outside }: &Open| {
        let (name, as_json) = (text::label(name, 60), boxed.as_ref().and_then(|task| serde_json::to_string(task).ok()));
        let (address, path) = (links::note(path), path.to_string_lossy());
        let which = [as_json.as_deref().map_or(("path", &*path), |json| ("boxed", json))];
        html! {
            li.item {
                (action("/task/tick", &which, tick_box(&name, false)))
                div.row {
                    a.lead href=(address) dir="auto" { (name) }
                    span.meta {
                        @if let Some(due) = due {
                            span.late[*due < clock.today()] {
                                @if *due < clock.today() { "Overdue: " } (day(clock, *due))
                            }
                        }
                        @if boxed.is_some() { (tag("your vault")) }
                        @if *is_outside { (outside_tag()) }
                    }
                }
                details.change {
                    summary.round aria-label={ "Change: " (name) } { (icon(icons::PEN)) }
                    form.add method="post" action="/task/move" {
                        (hidden(&which))
                        label { "Due" input type="date" name="due" value=[due] required[boxed.is_some()]; }
                        button { "Save" }
                        a href=(links::to("/note/edit", &[("path", &path)])) { "Edit the text" }
                    }
                }
            }
        }
    };
    let (rows, shown) = those_fitting(all.iter().skip(skip).take(MOST_TASKS).map(row), MOST_BYTES / 3);
    Ok(html! {
        @if all.is_empty() { (empty("No open tasks", "Add one here, or mention it in the chat.")) }
        @else { ul.rows.card { @for row in rows { (row) } } }
        (paging(skip, shown, all.len(), MOST_TASKS, |skip| links::to("/today", &[("tasks", skip)])))
        form.add method="post" action="/task/add" {
            input #new-task name="text" required aria-label="A new task" placeholder="A new task" autocomplete="off";
            input type="date" name="due" aria-label="Its due date";
            button aria-label="Add the task" { "Add" }
        }
    })
}

#[derive(Deserialize)]
pub struct NewTask {
    #[serde(default)]
    text: String,
    due: Option<Date>,
}

pub async fn add(visit: &Visit, NewTask { text, due }: NewTask) -> Result<Done> {
    crate::runtime::check_size(text.len())?;
    visit.amend(Amend::Add(Draft { due, ..Draft::new(Kind::Task, &text, visit.store().clock.today()) }.into())).await
}

#[derive(Deserialize)]
pub struct Which {
    path: Option<PathBuf>,
    boxed: Option<String>,
    due: Option<Date>,
}

impl Which {
    fn amend(self, edit: NoteEdit) -> Result<Amend> {
        Ok(match self.boxed {
            Some(json) => Amend::InVault(serde_json::from_str(&json)?, self.due),
            None => Amend::Note(self.path.context("no task is named")?, edit),
        })
    }
}

pub async fn tick(visit: &Visit, which: Which) -> Result<Done> {
    visit.amend(Which { due: None, ..which }.amend(NoteEdit::Finish)?).await
}

pub async fn reschedule(visit: &Visit, which: Which) -> Result<Done> {
    anyhow::ensure!(which.due.is_some() || which.boxed.is_none(), "choose a day");
    let edit = NoteEdit::Due(which.due);
    visit.amend(which.amend(edit)?).await
}

pub(super) fn lists(visit: &Visit, skip: usize) -> Markup {
    let all = notebook::lists(&visit.store().workspace);
    let cards = all.iter().skip(skip).take(MOST_LISTS).map(|list| checklist(list, 0, MOST_ITEMS.0, MOST_BYTES / 8));
    let (cards, shown) = those_fitting(cards, MOST_BYTES / 3);
    html! {
        @if all.is_empty() {
            (empty("No lists yet", "Start one here, or say “put milk on the shopping list” in the chat."))
        }
        @for card in cards { (card) }
        (paging(skip, shown, all.len(), MOST_LISTS, |skip| links::to("/today", &[("lists", skip)])))
        form.add method="post" action="/list/start" {
            input #new-list name="name" required aria-label="A new list" placeholder="A new list" autocomplete="off";
            button aria-label="Start the list" { "Start" }
        }
    }
}

/// Its open items come first.
fn checklist(list: &Note, skip: usize, most: usize, most_bytes: usize) -> Markup {
    let (name, path, mut items) = (list.name(), list.path.to_string_lossy(), notebook::items(list));
    items.sort_by_key(|(_, is_ticked)| *is_ticked);
    let row = |(item, is_ticked): &(String, bool)| {
        let words = text::label(item.trim_end_matches(Note::ITEM_MARK), 60);
        let change = |verb, button| {
            action("/list", &[("path", &path), (verb, item), ("is_ticked", &is_ticked.to_string())], button)
        };
        html! {
            li.item.ticked[*is_ticked] {
                (change(if *is_ticked { "add" } else { "tick" }, tick_box(&words, *is_ticked)))
                span.lead dir="auto" {
                    (super::parts::linked(&words)) @if item.ends_with(Note::ITEM_MARK) { " " (outside_tag()) }
                }
                (change("remove", html! {
                    button.round aria-label={ "Remove: " (words) } { (icon(icons::CROSS)) }
                }))
            }
        }
    };
    let (rows, shown) = those_fitting(items.iter().skip(skip).take(most).map(row), most_bytes);
    let rest = items.len().saturating_sub(skip.saturating_add(shown));
    html! {
        div.card.list {
            h3 dir="auto" { a href=(links::note(&list.path)) { (name) } }
            ul.rows { @for row in rows { (row) } }
            @if rest > 0 {
                @let next = if most == MOST_ITEMS.0 { 0 } else { skip + shown };
                p.more {
                    a href=(links::to("/list", &[("path", &path), ("skip", &next.to_string())])) { (rest) " more" }
                }
            }
            form.add method="post" action="/list" {
                (hidden(&[("path", &path)]))
                input id={ "add-" (crab_recall::digest(&path)) } name="add" required aria-label={ "Add to " (name) }
                    placeholder="Add an item" autocomplete="off";
                button aria-label={ "Add it to " (name) } { "Add" }
            }
        }
    }
}

#[derive(Deserialize)]
pub struct Whole {
    path: PathBuf,
    #[serde(default)]
    skip: usize,
}

pub async fn list(visit: &Visit, Whole { path, skip }: Whole) -> Result<Markup> {
    let list = checklist(&note::at(visit.store(), &path)?, skip, MOST_ITEMS.1, MOST_BYTES);
    Ok(layout::page(
        visit,
        Tab::Today,
        "A list",
        html! { p.crumb { a href="/today" { "Today" } } h1.unseen { "A list" } h2.unseen { "Its items" } (list) },
    ))
}

#[derive(Deserialize)]
pub struct NewList {
    #[serde(default)]
    name: String,
}

pub async fn start_list(visit: &Visit, NewList { name }: NewList) -> Result<Done> {
    anyhow::ensure!(!name.trim().is_empty(), "a list needs a name");
    visit.amend(Amend::StartList(visit.store().masker.mask_prose(&name))).await
}

#[derive(Deserialize)]
pub struct ListChange {
    path: PathBuf,
    add: Option<String>,
    tick: Option<String>,
    remove: Option<String>,
    #[serde(default)]
    is_ticked: bool,
}

pub async fn edit_list(visit: &Visit, ListChange { path, add, tick, remove, is_ticked }: ListChange) -> Result<Done> {
    anyhow::ensure!([&add, &tick, &remove].into_iter().flatten().any(|it| !it.trim().is_empty()), "the item is empty");
    let add = add.map(|item| visit.store().masker.mask_prose(&item));
    let [add, tick, remove] = [add, tick, remove].map(Vec::from_iter);
    visit.amend(Amend::Note(path, NoteEdit::Items { edit: ListEdit { add, tick, remove }, is_ticked })).await
}
