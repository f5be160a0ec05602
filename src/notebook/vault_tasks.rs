//! The boxes in the owner's own notes: which one is meant, and changing it when they ask.

use std::collections::HashSet;

use anyhow::{Context, Result, ensure};
use crab_recall::folded_words as words;
use crab_store::text;
use crab_store::vault::{Page, Task, Vault};
use jiff::civil::Date;

use super::splice::Splice;
use super::vault_notes::{addition, vault_note};
use super::{Edit, ListEdit, Memory, Notebook, Op};

/// Soonest first. Those without a date follow, by note and line.
pub fn vault_tasks(memory: &Memory) -> Result<Vec<Task>> {
    let mut tasks = memory.index.vault_tasks()?;
    tasks.sort_by_cached_key(|task| (task.day().is_none(), task.day(), task.path.clone(), task.line));
    Ok(tasks)
}

/// Those that share most words with `said`.
pub fn tasks_near(memory: &Memory, said: &str, most: usize) -> Result<Vec<Task>> {
    let said = text::stems(said);
    let shared = |task: &Task| text::stems(&task.name()).intersection(&said).map(String::len).sum::<usize>();
    let mut tasks: Vec<_> = vault_tasks(memory)?.into_iter().map(|task| (shared(&task), task)).collect();
    tasks.sort_by_key(|(shared, _)| std::cmp::Reverse(*shared));
    Ok(tasks.into_iter().take_while(|(shared, _)| *shared > 0).take(most).map(|(_, task)| task).collect())
}

/// The one task whose text is or starts with `wanted`, which may go on to name its note or date.
pub fn task_meant(mut tasks: Vec<Task>, wanted: &str) -> Result<Option<Task>> {
    let wanted = words(wanted);
    let is_whole = |task: &Task| {
        let more = wanted.strip_prefix(words(&task.text).as_slice());
        more.is_some_and(|more| more.iter().all(|word| words(&task.to_string()).contains(word)))
    };
    let is_named = |task: &Task| [task.name(), task.to_string()].iter().any(|name| words(name) == wanted);
    let starts_so = |task: &Task| !wanted.is_empty() && words(&task.text).starts_with(&wanted);
    let tests: [&dyn Fn(&Task) -> bool; 3] = [&is_named, &is_whole, &starts_so];
    let Some(fits) = tests.into_iter().find(|fits| tasks.iter().any(fits)) else { return Ok(None) };
    // Of equal lines in one note, the first is meant.
    let mut seen = HashSet::new();
    tasks.retain(|task| fits(task) && seen.insert((task.path.clone(), task.to_string())));
    let names: Vec<String> = tasks.iter().take(10).map(Task::to_string).collect();
    ensure!(tasks.len() <= 1, "nothing was changed, since several tasks fit; say which: {}", names.join("; "));
    Ok(tasks.pop())
}

/// `change` is given the task and its line as they are now.
fn edit(vault: &Vault<'_>, task: &Task, change: impl FnOnce(&Task, &str) -> Result<Vec<String>>) -> Result<Op> {
    let gone = || format!("nothing was changed: “{}” is no longer open", task.name());
    ensure!(vault.admits(&task.path), gone());
    let note = text::with_lf(&vault.text(&task.path)?);
    let page = vault.parse(&task.path, &note);
    let same = page.tasks().into_iter().filter(|now| now.to_string() == task.to_string());
    let now = same.min_by_key(|now| now.line.abs_diff(task.line)).with_context(gone)?;
    let line = note.lines().nth(now.line).with_context(gone)?;
    let splice = Splice::new(&page, now.line, vec![line.into()], change(&now, line)?);
    Ok(Op::at(&task.path, Edit::Splice(splice)))
}

/// Returns the receipt, as those below do.
pub fn tick_task(notebook: &Notebook<'_>, task: &Task) -> Result<String> {
    let op = edit(&Vault::open(notebook.workspace)?, task, |task, line| task.ticked(line, notebook.clock.today()))?;
    notebook.apply(format!("Done: {}", task.name()), op)
}

pub fn move_task(notebook: &Notebook<'_>, task: &Task, day: Date) -> Result<String> {
    let op = edit(&Vault::open(notebook.workspace)?, task, |task, line| Ok(vec![task.due_on(line, day)]))?;
    notebook.apply(format!("“{}” is due {}", task.name(), day.strftime("%A %Y-%m-%d")), op)
}

/// The owner's own note that a list's name stands for, as "Shopping" does for `Shopping list.md`.
pub fn vault_list(memory: &Memory, name: &str) -> Result<Option<Page>> {
    let Ok(vault) = Vault::open(&memory.store.workspace) else { return Ok(None) };
    for name in [name, &format!("{name} list"), name.trim_end_matches(" list")] {
        if let Some(path) = vault_note(memory, &vault, name)? {
            return Ok(Some(vault.read(&path)?).filter(|page| !page.is_outside));
        }
    }
    Ok(None)
}

/// If an item to tick or remove is not on the list, nothing changes.
pub fn update_vault_list(notebook: &Notebook<'_>, list: &Page, change: &ListEdit) -> Result<String> {
    let (vault, open, name) = (Vault::open(notebook.workspace)?, list.tasks(), list.note.name());
    let mut chosen = Vec::new();
    for (wanted, is_ticked) in change.tick.iter().map(|it| (it, true)).chain(change.remove.iter().map(|it| (it, false)))
    {
        let task = task_meant(open.clone(), wanted)?;
        chosen.push((
            task.with_context(|| format!("“{wanted}” is not open on {name}, so nothing was changed"))?,
            is_ticked,
        ));
    }
    let is_new = |item: &&String| !item.trim().is_empty() && open.iter().all(|task| words(&task.text) != words(item));
    let new: String =
        change.add.iter().filter(is_new).map(|item| format!("- [ ] {}\n", text::one_line(item))).collect();
    // From the end of the note to its start, so that no edit moves the line of the next.
    let mut ops = Vec::new();
    if !new.is_empty() {
        ops.push(Op::at(&list.note.path, Edit::Splice(addition(list, None, &new)?)));
    }
    chosen.sort_by_key(|(task, _)| std::cmp::Reverse(task.line));
    chosen.dedup_by_key(|(task, _)| task.line);
    for (task, is_ticked) in chosen {
        let today = notebook.clock.today();
        ops.push(edit(&vault, &task, |task, line| if is_ticked { task.ticked(line, today) } else { Ok(Vec::new()) })?);
    }
    notebook.commit_new(format!("Updated: {name}"), ops)?;
    Ok(change.receipt(&name))
}
