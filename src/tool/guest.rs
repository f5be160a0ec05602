//! What another assistant may do through `crab mcp`: search, and propose a note.

use anyhow::{Result, bail, ensure};
use crab_recall::Query;
use crab_store::memory::{Draft, Origin, Status, title};
use serde::{Deserialize, Serialize};

use super::gate::{Admission, Effect, Owner, Permit, Place, Stage, Trail, admit};
use crate::notebook::{self, ItemKind, Memory, Notebook, Relation};

const MAX_RESULTS: usize = 50;
const MAX_NOTE_BYTES: usize = 4000;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "name", content = "arguments", rename_all = "snake_case")]
pub enum Guest {
    SearchMemory { query: String, limit: Option<usize> },
    ProposeNote { text: String, kind: Option<ItemKind> },
}

/// The answer, as text for the other assistant.
pub(super) async fn serve(trail: &Trail, memory: &Memory, guest: Guest) -> Result<String> {
    let store = &*memory.store;
    let (name, effects) = match guest {
        Guest::SearchMemory { .. } => ("search_memory", [Effect::Read]),
        Guest::ProposeNote { .. } => ("propose_note", [Effect::Write(Place::Review)]),
    };
    let note = |stage| trail.add(store, "mcp", name, &effects, stage);
    let Admission::Granted(permit) = admit(&effects, true, Owner::HasNotSaid, &store.config.tools.policy) else {
        note(Stage::Denied)?;
        bail!("refused by the owner's policy");
    };
    note(Stage::Allowed)?;
    let answer = run(memory, guest, permit).await;
    note(if answer.is_ok() { Stage::Done } else { Stage::Failed })?;
    Ok(store.masker.mask(&answer?))
}

async fn run(memory: &Memory, guest: Guest, _: Permit) -> Result<String> {
    match guest {
        Guest::SearchMemory { query, limit } => {
            let limit = limit.unwrap_or(10).min(MAX_RESULTS);
            let query = Query { text: query, limit, tokens_each: Some(200), ..Query::default() };
            // The other assistant has no mark for outside content.
            let hits = memory.search(&query).await?.into_iter().filter(|hit| !hit.outside);
            let lines: Vec<String> = hits.map(|hit| hit.line(&memory.store.clock)).collect();
            Ok(if lines.is_empty() { "Nothing found.".into() } else { lines.join("\n") })
        }
        Guest::ProposeNote { text, kind } => {
            ensure!(text.len() <= MAX_NOTE_BYTES, "a note is one statement, of at most {MAX_NOTE_BYTES} bytes");
            let draft =
                Draft::new(kind.unwrap_or_default().into(), &title::without_links(&text), memory.store.clock.today());
            let draft = Draft { status: Status::Proposed, origin: Origin::Outside, ..draft };
            Ok(notebook::save(&Notebook::open(memory).await?, &draft, &[], &Relation::New)?.receipt)
        }
    }
}
