//! Which note a model means, and whether a task is really done.

use anyhow::{Context, Result, anyhow};
use crab_model::{Asking, object};
use crab_recall::Query;
use crab_store::memory::{Kind, Note};
use crab_store::text;
use crab_store::vault::Task;
use serde::Deserialize;
use serde_json::json;

use super::Call;
use crate::notebook::{self, Memory, marked};

/// A model that chooses is shown no more open tasks than this.
const MOST_SHOWN: usize = 40;
/// A vault may have thousands, so it is shown only those that are near what was said.
pub(super) const MOST_NEAR: usize = 8;

pub(super) enum ToDo {
    Note(Note),
    InVault(Task),
}

pub(super) fn open_names(memory: &Memory, kinds: &[Kind], said: &str) -> Result<Vec<String>> {
    let mut open = memory.index.standing()?;
    open.extend(marked::tasks(&memory.store.workspace));
    open.retain(|note| kinds.contains(&note.kind));
    open.sort_by_key(|note| std::cmp::Reverse(note.dated()));
    let near = notebook::tasks_near(memory, said, MOST_NEAR)?;
    Ok(open.iter().take(MOST_SHOWN).map(Note::name).chain(near.iter().map(Task::name)).collect())
}

/// The task or goal that a model means, among crab's and then in the vault.
pub(super) async fn to_do(call: &Call<'_>, words: &str) -> Result<ToDo> {
    let none = match meant(call, words, &[Kind::Task, Kind::Goal]).await {
        Ok(note) => return Ok(ToDo::Note(note)),
        Err(none) => none,
    };
    if let Some(task) = notebook::task_meant(notebook::vault_tasks(call.memory)?, words)? {
        return Ok(ToDo::InVault(task));
    }
    let near: Vec<String> = notebook::tasks_near(call.memory, words, MOST_NEAR)?.iter().map(Task::name).collect();
    Err(if near.is_empty() { none } else { anyhow!("{none}, and in the vault: {near:?}") })
}

/// The active note of one of these kinds that a model means by its title, or by its text as recalled.
pub(super) async fn meant(call: &Call<'_>, words: &str, kinds: &[Kind]) -> Result<Note> {
    call.memory.current_index().await?;
    let query =
        Query { text: words.into(), limit: 5, kinds: kinds.iter().map(Kind::to_string).collect(), ..Query::default() };
    let near = call.memory.active_notes(&query)?;
    let plain = |text: &str| text::normalize(text.trim().trim_end_matches('.'));
    let found = near.iter().find(|note| [note.name(), note.statement()].iter().any(|own| plain(own) == plain(words)));
    found.cloned().with_context(|| {
        format!(
            "nothing was changed: no current note says just that. Near it: {:?}",
            near.iter().map(Note::name).collect::<Vec<_>>()
        )
    })
}

/// A second opinion before a task is ended. Asked what happened, a model notices that trying is not doing.
pub async fn is_task_done(model: &Asking<'_>, task: &str, said: &str) -> Result<bool> {
    #[derive(Deserialize)]
    struct Outcome {
        still_to_do: bool,
    }
    let schema =
        object(json!({ "happened": { "type": "string", "maxLength": 80 }, "still_to_do": { "type": "boolean" } }));
    let question = model.question("outcome", json!({ "task": task, "said": text::clip(said, 200) }))?;
    Ok(!model.held_to::<Outcome>(question, schema).await?.value.still_to_do)
}
