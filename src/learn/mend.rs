//! Puts right the notes that `crab doctor` doubts, in one run that `undo` takes back whole.

use anyhow::Result;
use crab_model::{Asking, Router};
use crab_store::config::Job;
use crab_store::memory::Note;
use crab_store::session::{Log, Quote};
use crab_store::text;
use crab_store::workspace::Workspace;

use super::reconcile;
use crate::notebook::damage::{self, Damage};
use crate::notebook::{Memory, Notebook};
use crate::schedule;

/// Returns a line for each change.
pub async fn mend<'a>(memory: &'a Memory, router: &'a Router) -> Result<Vec<String>> {
    let run = format!("mend-{}", text::random_id(4));
    let notebook = async || anyhow::Ok(Notebook::open(memory).await?.in_run(&run));
    let (workspace, mut lines) = (&memory.store.workspace, Vec::new());
    for damage in damage::find(workspace) {
        lines.push(match &damage {
            Damage::GuessedDate { note, body } => damage::reword(&notebook().await?, note, body)?,
            Damage::SharedDeadline(task) => {
                let said = &message_of(workspace, task);
                let ask = |model: Asking<'a>| async move {
                    Ok(reconcile::timing(&model, &task.statement(), said).await?.day)
                };
                let when = router.attempt(Job::Distill, None, &|_| (), ask).await?.value;
                let due = when.as_deref().zip(task.told()).and_then(|(when, day)| schedule::deadline(when, day).ok());
                damage::set_deadline(&notebook().await?, task, when.as_deref().zip(due))?
            }
            Damage::UnjudgedSuperseding { old, new } => {
                let ask = |model: Asking<'a>| async move { Ok(reconcile::conflicts(&model, old, new).await?) };
                let answer = router.attempt(Job::Distill, None, &|_| (), ask).await?;
                damage::rejudge(&notebook().await?, old, new, &answer.profile.id, answer.value)?
            }
        });
    }
    lines.extend((!lines.is_empty()).then(|| format!("`crab memory undo {run}` takes that back.")));
    Ok(lines)
}

/// The sentence that a note quotes from, or the quote alone if its session is gone.
fn message_of(workspace: &Workspace, note: &Note) -> String {
    let quote = note.text("quote").unwrap_or_default();
    let log = note.text("session").filter(|id| !id.contains('/')).and_then(|id| Log::find(workspace, id).ok());
    log.and_then(|log| Quote::in_owners_words(&log, quote)).map_or(quote.into(), |found| found.sentence)
}
