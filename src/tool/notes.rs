//! Which note a model means, and whether a task is really done.

use anyhow::{Context, Result};
use crab_model::{Asking, object};
use crab_recall::Query;
use crab_store::memory::{Kind, Note};
use crab_store::text;
use serde::Deserialize;
use serde_json::json;

use super::Call;
use crate::notebook::{Memory, marked};

/// A model that chooses is shown no more open tasks than this.
const MOST_SHOWN: usize = 40;

pub(super) fn open_names(memory: &Memory, kinds: &[Kind]) -> Result<Vec<String>> {
    let mut open = memory.index.standing()?;
    open.extend(marked::tasks(&memory.store.workspace));
    open.retain(|note| kinds.contains(&note.kind));
    open.sort_by_key(|note| std::cmp::Reverse(note.dated()));
    Ok(open.iter().take(MOST_SHOWN).map(Note::name).collect())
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
