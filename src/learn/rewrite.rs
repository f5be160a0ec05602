//! Writing a session's entry in the journal again, after some of its words were forgotten.

use std::path::PathBuf;

use anyhow::Result;
use crab_model::{Asking, Progress, Router, Watch};
use crab_store::config::Job;
use crab_store::memory::erasure::Erasures;
use crab_store::memory::journal;
use crab_store::session::{Log, Session, Step};
use crab_store::text::BLANK;
use crab_store::vault::journal_page;
use crab_store::workspace::{Workspace, files};
use jiff::{ToSpan, civil::Date};

use super::{Piece, transcript};
use crate::notebook::{Memory, Notebook};

/// Fills the gaps that forgetting left. `censor` gets each new entry, for a caller that still knows the words.
pub async fn rewrite_journal(
    memory: &Memory,
    router: &Router,
    censor: &(dyn Fn(&str) -> String + Sync),
    watch: Watch<'_>,
) -> Result<()> {
    let workspace = &memory.store.workspace;
    let erasures = Erasures::of(workspace);
    for id in erasures.journal_sessions() {
        let round = erasures.of_journal(id);
        let Some(page) = page_with_gap(workspace, id, round) else { continue };
        crate::notebook::keep_forgotten(&Notebook::open(memory).await?)?;
        let Ok(log) = Log::find(workspace, id) else { continue };
        let session = Session::new(log, workspace, &memory.store.clock, |_| ());
        let entry = censor(&entry(memory, router, &session, watch).await?);
        if entry.trim().is_empty() {
            continue;
        }
        let names = super::journal::named(memory, &session.log());
        let people = (session.log().is_learned() && !names.is_empty()).then(|| journal::people_line(&names));
        let lines: Vec<String> = people.into_iter().chain(journal::entry_lines(&entry, round)).collect();
        // If more is forgotten meanwhile, this round's gap is gone and nothing is written.
        let _notebook = Notebook::open(memory).await?;
        files::update(&page, |page| Ok(page.and_then(|page| journal::filled(page, id, round, &lines.join("\n")))))?;
        memory.index.touch(&page);
    }
    Ok(())
}

/// A session's id starts with its day, which may be another in the zone in which it was learned.
fn page_with_gap(workspace: &Workspace, session: &str, round: usize) -> Option<PathBuf> {
    let day: Date = session.get(..10)?.parse().ok()?;
    let pages = [0, -1, 1].map(|days| workspace.path(journal_page(workspace, day.saturating_add(days.days()))));
    let has_gap = |page: &String| journal::filled(page, session, round, "").is_some();
    pages.into_iter().find(|page| crab_store::text::read(page).ok().as_ref().is_some_and(has_gap))
}

/// Empty if nothing is left of what was said.
async fn entry<'a>(memory: &'a Memory, router: &'a Router, session: &Session, watch: Watch<'a>) -> Result<String> {
    let mut lines = transcript::lines(&session.log(), Step::Journal);
    lines.retain(|line| line.text.replace(BLANK, "").contains(char::is_alphanumeric));
    let (mut paragraphs, mut done) = (Vec::new(), 0);
    while done < lines.len() {
        watch(Progress::Status("writing the journal again".into()));
        let (before, rest) = lines.split_at(done);
        let ask = |model: Asking<'a>| async move {
            let lines = &rest[..transcript::fitting(rest, &model.profile, Step::Journal)];
            let piece = Piece { store: &memory.store, memory, session, before, lines, model: &model };
            Ok((super::journal::ask(&piece).await?, lines.len()))
        };
        let (paragraph, read) = router.attempt(Job::Journal, None, watch, ask).await?.value;
        paragraphs.push(paragraph);
        done += read;
    }
    Ok(paragraphs.join(" "))
}
