//! Tasks, lists, the profile and search results, as the owner is shown them in a chat.

use anyhow::{Context, Result};
use crab_recall::{Query, fold};
use crab_store::memory::Note;
use crab_store::text;

use super::{Memory, list_named, lists, open_items, vault_list, vault_tasks};

/// The parts of the owner's profile, in the order in which they are shown.
pub const PROFILE_PARTS: [&str; 6] = ["name", "place", "work", "household", "languages", "preference"];

const MOST_TASKS: usize = 200;

fn bullets(lines: impl IntoIterator<Item = String>, if_none: &str) -> String {
    lines.into_iter().map(|line| format!("- {line}")).reduce(|all, next| all + "\n" + &next).unwrap_or(if_none.into())
}

fn with_limit(note: &Note) -> String {
    note.time_limit().map_or(note.name(), |limit| format!("{} ({limit})", note.name()))
}

/// Soonest first.
pub async fn open_tasks(memory: &Memory) -> Result<Vec<Note>> {
    let mut tasks = memory.current_index().await?.open_tasks()?;
    tasks.sort_by_key(|task| (task.date("due").is_none(), task.date("due"), task.name()));
    Ok(tasks)
}

/// With the vault's, soonest first. Any `words` must be in a task or in the name of its note.
pub async fn tasks(memory: &Memory, words: &str) -> Result<String> {
    let mut tasks: Vec<_> = open_tasks(memory).await?.iter().map(|task| (task.date("due"), with_limit(task))).collect();
    tasks.extend(vault_tasks(memory)?.iter().map(|task| (task.day(), task.to_string())));
    tasks.retain(|(_, line)| words.split_whitespace().all(|word| fold(line).contains(&fold(word))));
    tasks.sort_by_key(|(day, _)| (day.is_none(), *day));
    let more = tasks.len().saturating_sub(MOST_TASKS);
    let more = (more > 0).then(|| format!("and {more} more: /tasks WORDS lists those that hold the words"));
    Ok(bullets(tasks.into_iter().take(MOST_TASKS).map(|(_, line)| line).chain(more), "No open tasks."))
}

/// Which part of the profile a note is in. One that the owner named comes last.
pub fn profile_part(note: &Note) -> Option<usize> {
    let part = note.text("profile")?;
    Some(PROFILE_PARTS.iter().position(|known| known.eq_ignore_ascii_case(part)).unwrap_or(PROFILE_PARTS.len()))
}

pub async fn profile(memory: &Memory) -> Result<String> {
    let mut notes = memory.current_index().await?.standing()?;
    notes.retain(|note| profile_part(note).is_some());
    notes.sort_by_key(profile_part);
    Ok(bullets(notes.iter().map(with_limit), "I have learned nothing about you yet."))
}

/// One list's open items, or without a name, all lists.
pub fn list(memory: &Memory, name: &str) -> Result<String> {
    let workspace = &memory.store.workspace;
    let all = || {
        let line = |list: &Note| format!("{} ({})", list.name(), text::count(open_items(list).len(), "item"));
        bullets(lists(workspace).iter().map(line), "There are no lists yet.")
    };
    if name.is_empty() {
        return Ok(all());
    }
    let (name, items) = match list_named(workspace, name) {
        Some(list) => (list.name(), open_items(&list)),
        None => {
            let page =
                vault_list(memory, name)?.with_context(|| format!("There is no list named “{name}”.\n{}", all()))?;
            (page.note.name(), page.tasks().into_iter().map(|task| task.text).collect())
        }
    };
    Ok(format!("{name}:\n{}", bullets(items, "Nothing is left on it.")))
}

pub async fn search(memory: &Memory, words: &str) -> Result<String> {
    anyhow::ensure!(!words.is_empty(), "Say what to look for: /search passport");
    let query = Query { text: words.into(), limit: 8, tokens_each: Some(50), ..Query::default() };
    let lines = memory.search(&query).await?.into_iter().map(|hit| {
        let source = match (hit.kind.as_str(), hit.origin.as_str()) {
            _ if hit.is_in_vault() => hit.place(),
            ("message", "owner") => "you said".into(),
            ("message", "assistant") => "I said".into(),
            ("message", "outside") => "attached or pasted".into(),
            ("message", name) => format!("{name} said"),
            (kind, _) => kind.into(),
        };
        let marks = hit.state.iter().map(String::as_str).chain(hit.outside.then_some("outside content"));
        let marks: String = marks.map(|mark| format!(" ({mark})")).collect();
        format!("{}, {source}{marks}: {}", memory.store.clock.local(hit.time).date(), hit.words())
    });
    Ok(bullets(lines, "Nothing found."))
}
