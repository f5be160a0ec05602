//! The requests by which the terminal talks.

use anyhow::{Context, Result, ensure};
use crab_model::Progress;
use crab_store::config::UsageError;
use crab_store::session::{Conversation, Outcome, PLAN, Session};
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use super::request::{Caller, Request, unless_stopped};
use crate::runtime::{Listener, Runtime, Update, Work, check_size, reads_log, slash, with_progress};

/// A turn in the terminal's session.
#[derive(Serialize, Deserialize)]
pub struct Say(pub String);

impl Request for Say {
    type Answer = Outcome;

    async fn answer(self, runtime: &Runtime, Caller { listener, stop }: Caller<'_>) -> Result<Outcome> {
        check_size(self.0.len())?;
        ensure!(!self.0.trim().is_empty(), UsageError("the message is empty".into()));
        let (terminal, message) = (Conversation::terminal(), slash::message(&self.0));
        let id = message.id.clone();
        let mut progress = runtime.feed.follow(&id);
        let session = runtime.inbox.accept(&terminal, message)?.context("the message's id is taken")?;
        let answered = with_progress(&mut progress, listener, turn(runtime, &session, &id, stop)).await;
        collect(runtime, Some(&id), listener).await?;
        answered.map(|()| session.log().outcome(&id).unwrap_or(Outcome::Stopped))
    }
}

/// Lasts until a message has its answer. `stop` stops its turn.
pub(super) async fn turn(runtime: &Runtime, session: &Session, id: &str, stop: &CancellationToken) -> Result<()> {
    let conversation = &session.conversation;
    let until_answered = |wanted: Work| {
        let (session, id) = (session.clone(), id.to_owned());
        runtime.wishes.settle(move |work| *work == wanted && session.log().outcome(&id).is_none())
    };
    until_answered(Work::Obey(conversation.clone())).await?;
    let mut answered = std::pin::pin!(until_answered(Work::Answer(conversation.clone())));
    tokio::select! {
        biased;
        result = &mut answered => return result,
        () = stop.cancelled() => runtime.lanes.stop_where(conversation, |message| message.id == id)?,
    };
    // A running turn needs a moment to log its end.
    answered.await
}

/// Answers and shows what the terminal is still owed.
#[derive(Serialize, Deserialize)]
pub struct Attach;

impl Request for Attach {
    type Answer = ();

    async fn answer(self, runtime: &Runtime, Caller { listener, stop }: Caller<'_>) -> Result<()> {
        let attach = async {
            if crate::notebook::has_unfinished(&runtime.memory) {
                drop(runtime.keeper.notebook().await?);
            }
            if !runtime.lanes.waiting(&Conversation::terminal()).is_empty() {
                listener.hear(Update::Progress(Progress::Status("answering an earlier message".into()))).await?;
            }
            let answered = answer_all(runtime, &Conversation::terminal()).await;
            collect(runtime, None, listener).await.and(answered)
        };
        unless_stopped(stop, attach).await
    }
}

/// Shows what has come for the terminal. Unless a gateway does so, it also runs subagents and fires reminders.
#[derive(Serialize, Deserialize)]
pub struct Poll;

impl Request for Poll {
    type Answer = ();

    async fn answer(self, runtime: &Runtime, Caller { listener, stop }: Caller<'_>) -> Result<()> {
        if runtime.serving.is_here() {
            return unless_stopped(stop, collect(runtime, None, listener)).await.map(drop);
        }
        let polling = async {
            stand_in(runtime).await?;
            // A reminder is done only once it has been shown.
            if collect(runtime, None, listener).await? { runtime.timetable.reminders.fire_plain() } else { Ok(()) }
        };
        unless_stopped(stop, polling).await
    }
}

/// Does what a gateway would have: runs errands, passes on their reports and fires plain reminders. Returns whether
/// each errand found a model. One that did not has told the owner, and stays owed.
pub(super) async fn stand_in(runtime: &Runtime) -> Result<bool> {
    runtime.questions.expire()?;
    let sessions = runtime.sessions.clone();
    let is_background = move |work: &Work| match work {
        Work::Answer(conversation) => {
            conversation.channel != PLAN && sessions.of(conversation).iter().any(|it| it.log().errand().is_some())
        }
        Work::Await(..) => true,
        other => *other == Work::PassOn,
    };
    let has_run = runtime.wishes.settle(is_background).await.is_ok();
    runtime.wishes.settle(|work| *work == Work::PassOn).await?;
    runtime.timetable.reminders.fire_plain().map(|()| has_run)
}

/// Marks as delivered what the page and the HTTP API read off the log.
pub(super) async fn hand_over(runtime: &Runtime) -> Result<()> {
    runtime.wishes.settle(|work| matches!(work, Work::Deliver(conversation) if reads_log(conversation))).await
}

pub(super) async fn answer_all(runtime: &Runtime, conversation: &Conversation) -> Result<()> {
    for wanted in [Work::Obey(conversation.clone()), Work::Answer(conversation.clone())] {
        runtime.wishes.settle(move |work| *work == wanted).await?;
    }
    Ok(())
}

/// Shows the replies to message `own`, and those that no other command waits for. Returns whether any was unprompted.
pub(super) async fn collect(runtime: &Runtime, own: Option<&str>, listener: &mut dyn Listener) -> Result<bool> {
    let delivered = runtime.wishes.settle(|work| *work == Work::Deliver(Conversation::terminal()));
    runtime.terminal.collect(own, listener, delivered).await
}
