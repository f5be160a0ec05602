//! The requests that end sessions and have them learned.

use anyhow::Result;
use crab_store::session::{CloseReason, Conversation, Session};
use serde::{Deserialize, Serialize};

use super::chat::{answer_all, collect, hand_over};
use super::request::{Caller, Request, unless_stopped};
use crate::learn::Report;
use crate::runtime::{Listener, Runtime, Work, other_home, with_progress};

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Learning {
    pub learned: Vec<Report>,
    /// Sessions that are still to be learned.
    pub remaining: usize,
    /// Why, if something failed.
    pub cause: Option<String>,
}

/// Ends the terminal's session and learns it.
#[derive(Serialize, Deserialize)]
pub struct Leave;

impl Request for Leave {
    type Answer = Learning;

    async fn answer(self, runtime: &Runtime, Caller { listener, stop }: Caller<'_>) -> Result<Learning> {
        let terminal = Conversation::terminal();
        let leaving = unlearned(runtime.sessions.of(&terminal));
        runtime.sessions.close(CloseReason::Left, |session| session.conversation == terminal)?;
        unless_stopped(stop, learn_each(runtime, leaving, listener)).await
    }
}

/// Ends the sessions that have fallen silent and does the learning that is due, unless a gateway sees to that.
#[derive(Serialize, Deserialize)]
pub struct CatchUp;

impl Request for CatchUp {
    type Answer = Learning;

    async fn answer(self, runtime: &Runtime, Caller { listener, stop }: Caller<'_>) -> Result<Learning> {
        if runtime.serving.is_here() || runtime.pause.is_on() {
            return Ok(Learning::default());
        }
        runtime.sessions.close_silent()?;
        let mut due = runtime.sessions.all();
        due.retain(|session| runtime.learner.due(&session.log()).is_some_and(|due| due <= runtime.store.clock.now()));
        unless_stopped(stop, learn_each(runtime, due, listener)).await
    }
}

/// Ends every open session, other homes' too, and learns them.
#[derive(Serialize, Deserialize)]
pub struct Learn;

impl Request for Learn {
    type Answer = Learning;

    async fn answer(self, runtime: &Runtime, Caller { listener, stop }: Caller<'_>) -> Result<Learning> {
        unless_stopped(stop, learn_all(runtime, listener)).await
    }
}

/// Mends the notes that `crab doctor` doubts, and answers with a line for each.
#[derive(Serialize, Deserialize)]
pub struct Mend;

impl Request for Mend {
    type Answer = Vec<String>;

    async fn answer(self, runtime: &Runtime, _: Caller<'_>) -> Result<Vec<String>> {
        runtime.learner.mend().await
    }
}

/// Puts every finished session up to be learned again, and answers with how many.
#[derive(Serialize, Deserialize)]
pub struct Reopen;

impl Request for Reopen {
    type Answer = usize;

    async fn answer(self, runtime: &Runtime, _: Caller<'_>) -> Result<usize> {
        runtime.learner.reopen().await
    }
}

fn unlearned(mut sessions: Vec<Session>) -> Vec<Session> {
    sessions.retain(|session| !session.log().is_learned());
    sessions
}

async fn learn_all(runtime: &Runtime, listener: &mut dyn Listener) -> Result<Learning> {
    let pass_on = || runtime.wishes.settle(|work| *work == Work::PassOn);
    drop(runtime.keeper.notebook().await?);
    runtime.sessions.gather_copies(true);
    // Another home's gateway may be answering just now, and only it can send.
    let server = other_home(&runtime.store.workspace)?;
    runtime.sessions.adopt(|log| {
        let is_served = server.as_deref() == Some(log.home()) && !log.header.conversation.is_local();
        !is_served || (log.unanswered().is_empty() && !log.owes_delivery())
    })?;
    pass_on().await?;
    // A plan's steps are left to the gateway, which knows whether they are still wanted.
    let is_step =
        |session: &Session| Some(session.log()).is_some_and(|log| log.plan().is_some() && log.is_errand_under_way());
    let mut sessions = unlearned(runtime.sessions.all());
    sessions.retain(|session| !is_step(session));
    runtime.sessions.close(CloseReason::Learn, |session| !is_step(session))?;
    // A session is learned whole, so what it still owes is answered first.
    let mut cause = None;
    for session in &sessions {
        cause = cause.or(answer_all(runtime, &session.conversation).await.err());
    }
    pass_on().await?;
    collect(runtime, None, listener).await?;
    let learning = learn_each(runtime, sessions, listener).await?;
    Ok(Learning { cause: learning.cause.or(cause.map(|cause| format!("{cause:#}"))), ..learning })
}

async fn learn_each(runtime: &Runtime, sessions: Vec<Session>, listener: &mut dyn Listener) -> Result<Learning> {
    let mut learning = Learning::default();
    // Two failures in a row are more likely the model's fault than the sessions'.
    let mut failures = 0;
    for session in sessions {
        if failures < 2 && session.log().awaits_learning() {
            let wanted = Work::Learn(session.id.clone());
            let learned = runtime.wishes.settle(move |work| *work == wanted);
            let learned = with_progress(&mut runtime.feed.follow(&session.id), listener, learned).await;
            failures = if learned.is_ok() { 0 } else { failures + 1 };
            learning.cause = learning.cause.or(learned.err().map(|error| format!("{error:#}")));
        }
        let log = session.log();
        if log.is_learned() && log.speech().next().is_some() {
            learning.learned.push(Report::of(&runtime.store.workspace, &log)?);
        }
        learning.remaining += usize::from(!log.is_learned());
    }
    hand_over(runtime).await.map(|()| learning)
}
