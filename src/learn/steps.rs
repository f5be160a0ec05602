//! Each step asks its model about one piece of the transcript at a time and logs the checked
//! result. Only then does it write to the workspace, which it can do twice without harm. So a crash
//! repeats at most the piece that was under way.

use std::path::Path;

use anyhow::Result;
use crab_model::{Asking, Progress, Router, Watch};
use crab_store::Store;
use crab_store::config::Job;
use crab_store::memory::erasure::Erasures;
use crab_store::session::{Event, OPEN_FOLDER, Session, Step};
use crab_store::workspace::files;
use serde_json::json;

use super::logged::{asks_model, progress, results, run_of};
use super::{Piece, distill, journal, reflect, report, rewrite_journal, transcript};
use crate::notebook::{self, Intent, Memory, Notebook};

/// Does the steps that are left. After an error the rest is still owed.
pub async fn learn(memory: &Memory, router: &Router, session: &Session, watch: Watch<'_>) -> Result<()> {
    let quiet = |progress| {
        if !matches!(progress, Progress::Text(_) | Progress::Restart) {
            watch(progress);
        }
    };
    let learning = Learning { store: &memory.store, memory, router, session, watch: &quiet };
    let steps = [Step::Journal, Step::Distill, Step::Reflect, Step::Archive];
    while let Some(step) = steps.into_iter().find(|step| !session.log().is_applied(*step)) {
        if let Err(error) = learning.take_step(step).await {
            // On a full disk this fails too, and the first cause is the one to tell.
            let _ = session.append([Event::LearnFailed { step, cause: format!("{error:#}") }]);
            return Err(error);
        }
    }
    if let Err(error) = rewrite_journal(memory, router, &|entry| entry.into(), &quiet).await {
        tracing::warn!("the journal was not written again: {error:#}");
    }
    Ok(())
}

struct Learning<'a> {
    store: &'a Store,
    memory: &'a Memory,
    router: &'a Router,
    session: &'a Session,
    watch: Watch<'a>,
}

impl<'a> Learning<'a> {
    /// One step, to its end. It does not count if a copy of the log brings more messages meanwhile.
    async fn take_step(&self, step: Step) -> Result<()> {
        let Self { store, session, .. } = *self;
        let round = session.log().learning_round();
        if asks_model(&store.config, &session.log(), step) {
            self.ask_each_piece(step).await?;
        }
        let mut news = None;
        if step == Step::Journal {
            let entry = journal::entry(store, &session.log());
            self.carry_out(entry.as_slice()).await?;
        } else if step == Step::Archive {
            let people = journal::people(self.memory, &session.log());
            self.carry_out(people.as_slice()).await?;
            let pad = store.workspace.scratchpad(&session.id);
            if pad.exists() {
                files::rename(&pad, &store.workspace.path(format!("scratchpads/archive/{}.md", session.id)))?;
            }
            news = report::news(store, &session.log())?;
        }
        let events = news.into_iter().chain([Event::Applied { step }]);
        session.append_if(|log| log.learning_round() == round, events).map(drop)
    }

    async fn ask_each_piece(&self, step: Step) -> Result<()> {
        let Self { store, memory, router, session, watch } = *self;
        let (mut lines, mut erasures) = (Vec::new(), None);
        let round = session.log().learning_round();
        let erasures_now = || Some(Erasures::of(&store.workspace).count());
        loop {
            if erasures != erasures_now() {
                erasures = erasures_now();
                lines = self.current_lines(step).await?;
            }
            // Written before the next piece is read, so that it is compared with these notes too.
            let intents = results::<Vec<Intent>>(&session.log(), step).pop().unwrap_or_default();
            self.carry_out(&intents).await?;
            let done = progress(&session.log(), step);
            if done >= lines.len() {
                return Ok(());
            }
            let part = if done > 0 { format!(" ({}%)", done * 100 / lines.len()) } else { String::new() };
            let (job, doing) = match step {
                Step::Journal => (Job::Journal, "writing the journal"),
                Step::Distill => (Job::Distill, "distilling notes"),
                _ => (Job::Reflect, "reflecting"),
            };
            watch(Progress::Status(format!("{doing}{part}")));
            let (before, rest) = lines.split_at(done);
            let ask = |model: Asking<'a>| async move {
                let lines = &rest[..transcript::fitting(rest, &model.profile, step)];
                let piece = Piece { store, memory, session, before, lines, model: &model };
                let result = match step {
                    Step::Journal => json!(journal::ask(&piece).await?),
                    Step::Distill => json!(distill::ask(&piece).await?),
                    _ => json!(reflect::ask(&piece).await?),
                };
                Ok(Event::Learned { step, through: done + lines.len(), model: model.profile.id.clone(), result })
            };
            let learned = router.attempt(job, None, watch, ask).await?.value;
            // Another home may have forgotten what the model was reading. The piece is then read again.
            if erasures == erasures_now() && !session.append_if(|log| log.learning_round() == round, [learned])? {
                return Ok(());
            }
        }
    }

    /// The transcript, without what any home has forgotten so far.
    async fn current_lines(&self, step: Step) -> Result<Vec<transcript::Line>> {
        let Self { store, memory, session, .. } = *self;
        if Erasures::of(&store.workspace).name_log(&Path::new(OPEN_FOLDER).join(&session.id)) {
            notebook::keep_forgotten(&Notebook::open(memory).await?)?;
            session.refresh()?;
        }
        Ok(transcript::lines(&session.log(), step))
    }

    async fn carry_out(&self, intents: &[Intent]) -> Result<()> {
        if intents.is_empty() {
            return Ok(());
        }
        let (run, start) = run_of(&self.session.log());
        let notebook = Notebook::open(self.memory).await?.for_session(&self.session.id).in_run(&run);
        notebook::carry_out(&notebook, intents, start)
    }
}
