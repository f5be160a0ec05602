//! Having sessions learned: which are due, one at a time, and what a command is told of it.

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::core::Core;
use super::feed::with_progress;
use super::pause::PAUSED;
use super::request::Listener;
use crate::learn::{self, Report};
use crab_model::Progress;
use crab_store::session::{CloseReason, Conversation, Event, Log, OPEN_FOLDER, Session};
use crab_store::text;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Learning {
    pub learned: Vec<Report>,
    /// Sessions that are still to be learned.
    pub remaining: usize,
    /// Why, if something failed.
    pub cause: Option<String>,
}

impl Core {
    pub(super) fn learning_due(&self, session: &Session) -> Option<jiff::Timestamp> {
        let log = session.log();
        let (due, now) = (log.awaits_learning().then(|| learn::next_try(&log))??, self.services.store.clock.now());
        let is_set_back = log.learning_failures().last().is_some_and(|(time, _)| *time > now);
        Some(if is_set_back { jiff::Timestamp::MIN } else { due })
    }

    /// Ends the terminal's session. Returns those of its sessions that are still to be learned.
    pub(super) fn close_terminal(&self) -> Result<Vec<Session>> {
        let terminal = Conversation::terminal();
        let mut leaving = self.sessions_of(&terminal);
        leaving.retain(|session| !session.log().is_learned());
        self.close(CloseReason::Left, |session| session.conversation == terminal)?;
        Ok(leaving)
    }

    /// Ends the sessions that have fallen silent. Returns all whose learning is due.
    pub(super) fn close_overdue(&self) -> Result<Vec<Session>> {
        self.close(CloseReason::Idle, |session| self.is_overdue(session))?;
        let mut due = self.sessions();
        due.retain(|session| self.learning_due(session).is_some_and(|due| due <= self.services.store.clock.now()));
        Ok(due)
    }

    pub(super) async fn learn_all(&self, listener: &mut dyn Listener) -> Result<Learning> {
        drop(self.notebook().await?);
        self.gather_finished();
        // Another home's gateway may be answering just now, and only it can send.
        let server = super::takeover::other_home(&self.services)?;
        self.adopt(|log| {
            let is_served =
                server.as_deref() == Some(log.home()) && log.header.conversation != Conversation::terminal();
            !is_served || (log.unanswered().is_empty() && !log.owes_delivery())
        })?;
        self.pass_on()?;
        let mut sessions = self.sessions();
        sessions.retain(|session| !session.log().is_learned());
        self.close(CloseReason::Learn, |_| true)?;
        // A session is learned whole, so what it still owes is answered first.
        let mut cause = None;
        for session in &sessions {
            self.obey(&session.conversation).await?;
            cause = cause.or(self.answer(&session.conversation, None).await.err());
        }
        self.pass_on()?;
        self.show_replies(None, listener).await?;
        let learning = self.learn_each(sessions, listener).await?;
        Ok(Learning { cause: learning.cause.or(cause.map(|cause| format!("{cause:#}"))), ..learning })
    }

    pub(super) async fn learn_each(&self, sessions: Vec<Session>, listener: &mut dyn Listener) -> Result<Learning> {
        let mut learning = Learning::default();
        // Two failures in a row are more likely the model's fault than the sessions'.
        let mut failures = 0;
        for session in sessions {
            if failures < 2 && session.log().awaits_learning() {
                let learned = with_progress(&mut self.feed.follow(&session.id), listener, self.learn(&session)).await;
                failures = if learned.is_ok() { 0 } else { failures + 1 };
                learning.cause = learning.cause.or(learned.err().map(|error| format!("{error:#}")));
            }
            let log = session.log();
            if log.is_learned() && log.speech().next().is_some() {
                learning.learned.push(Report::of(&self.services.store.workspace, &log)?);
            }
            learning.remaining += usize::from(!log.is_learned());
        }
        Ok(learning)
    }

    pub(super) async fn learn(&self, session: &Session) -> Result<()> {
        self.unless_paused(Box::pin(self.learn_and_tidy(session))).await.context(PAUSED)?
    }

    async fn learn_and_tidy(&self, session: &Session) -> Result<()> {
        let _one_at_a_time = self.learning.lock().await;
        let watch = |progress| self.feed.tell(&session.id, progress);
        drop(self.notebook().await?);
        learn::learn(&self.services.memory, &self.services.router, session, &watch).await?;
        // Nothing that crab did unasked leads to a call for tidying.
        if session.log().messages().all(|(_, message)| message.errand.is_some()) {
            return Ok(());
        }
        match learn::tidy(&self.services.memory, &self.services.router, &watch).await {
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

    /// Puts every finished session up to be learned again. Returns how many.
    pub(super) async fn reopen(&self) -> Result<usize> {
        let _learning = self.learning.lock().await;
        self.gather_finished();
        self.load();
        self.shelve_finished()?;
        let workspace = &self.services.store.workspace;
        let finished: Vec<_> =
            workspace.files_in("sessions", "jsonl").filter(|path| !path.starts_with(OPEN_FOLDER)).collect();
        let mut reopened = 0;
        for path in finished {
            let read =
                Log::read(&workspace.path(&path)).inspect_err(|fault| tracing::warn!("not learned again: {fault:#}"));
            let Ok(mut log) = read else { continue };
            if log.is_learned() && log.speech().next().is_some() {
                log.move_to(workspace.path(OPEN_FOLDER).join(path.file_name().unwrap_or_default()))?;
                log.append(
                    self.services.store.clock.now(),
                    [Event::Adopted { home: workspace.home_id().into() }, Event::Relearn],
                )?;
                [path.as_path(), log.path()].into_iter().for_each(|path| self.services.memory.index.touch(path));
                reopened += 1;
            }
        }
        self.load();
        Ok(reopened)
    }
}
