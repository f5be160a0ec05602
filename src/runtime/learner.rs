//! Having sessions learned, one at a time, and the other work in which a model rewrites memory.

use std::sync::Arc;

use anyhow::Result;
use crab_model::{Progress, Router};
use crab_store::session::{Event, Log, OPEN_FOLDER, Session};
use crab_store::{Store, text};
use jiff::Timestamp;

use super::{Feed, Keeper, Pause, Sessions};
use crate::notebook::Memory;
use crate::{forget, learn};

pub struct Learner {
    pub(super) memory: Arc<Memory>,
    pub(super) router: Arc<Router>,
    pub(super) sessions: Arc<Sessions>,
    pub(super) pause: Arc<Pause>,
    pub(super) feed: Arc<Feed>,
    pub(super) keeper: Arc<Keeper>,
}

impl Learner {
    /// When a session is next tried unasked. That is never during a pause, or after too many failures.
    pub fn due(&self, log: &Log) -> Option<Timestamp> {
        let due = (log.awaits_learning() && !self.pause.is_on()).then(|| learn::next_try(log))??;
        let is_set_back = log.learning_failures().last().is_some_and(|(time, _)| *time > self.memory.store.clock.now());
        Some(if is_set_back { Timestamp::MIN } else { due })
    }

    pub async fn learn(&self, session: &Session) -> Result<()> {
        self.pause.guard(Box::pin(self.learn_and_tidy(session))).await?
    }

    async fn learn_and_tidy(&self, session: &Session) -> Result<()> {
        let _one_at_a_time = self.keeper.learning.lock().await;
        let watch = |progress| self.feed.tell(&session.id, progress);
        drop(self.keeper.notebook().await?);
        learn::learn(&self.memory, &self.router, session, &watch).await?;
        // Nothing that crab did unasked leads to a call for tidying.
        if session.log().messages().all(|(_, message)| message.errand.is_some()) {
            return Ok(());
        }
        match learn::tidy(&self.memory, &self.router, &watch).await {
            // A notice may end up in the system's log, so it names no note.
            Ok(changes) if changes.is_empty() => {}
            Ok(changes) => watch(Progress::Notice(format!(
                "Tidying made {}; see `crab memory log` and /review.",
                text::count(changes.len(), "change")
            ))),
            Err(error) => tracing::warn!("memory was not tidied: {error:#}"),
        }
        Ok(())
    }

    /// Has a model fill the gaps in the journal. `text` is what was just forgotten.
    pub async fn rewrite_journal(&self, text: &str) -> Result<()> {
        let _learning = self.keeper.learning.lock().await;
        let censor = forget::censor(text);
        self.pause.guard(Box::pin(learn::rewrite_journal(&self.memory, &self.router, &censor, &|_| ()))).await?
    }

    /// Returns a line for each note that was mended.
    pub async fn mend(&self) -> Result<Vec<String>> {
        let _learning = self.keeper.learning.lock().await;
        self.pause.guard(Box::pin(learn::mend(&self.memory, &self.router))).await?
    }

    /// Puts every finished session up to be learned again. Returns how many.
    pub async fn reopen(&self) -> Result<usize> {
        let _learning = self.keeper.learning.lock().await;
        self.sessions.gather_copies(true);
        self.sessions.load();
        self.sessions.shelve_finished()?;
        let Store { workspace, clock, .. } = &*self.memory.store;
        let mut reopened = 0;
        for path in workspace.files_in("sessions", "jsonl").filter(|path| !path.starts_with(OPEN_FOLDER)) {
            let read =
                Log::read(&workspace.path(&path)).inspect_err(|fault| tracing::warn!("not learned again: {fault:#}"));
            let Ok(mut log) = read else { continue };
            if log.is_learned() && log.speech().next().is_some() {
                // Between the two steps it looks finished, and would be shelved again.
                let _held = self.sessions.hold();
                log.move_to(workspace.path(OPEN_FOLDER).join(path.file_name().unwrap_or_default()))?;
                log.append(clock.now(), [Event::Adopted { home: workspace.home_id().into() }, Event::Relearn])?;
                [path.as_path(), log.path()].into_iter().for_each(|path| self.memory.index.touch(path));
                reopened += 1;
            }
        }
        self.sessions.load();
        Ok(reopened)
    }
}
