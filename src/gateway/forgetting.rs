//! Forgetting while sessions are open, and the steps of `/forget`.

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;

use super::commands::split;
use super::core::Core;
use super::pause::PAUSED;
use crate::forget::{self, Answer, Choice, Findings};
use crate::notebook::Notebook;
use crab_store::memory::erasure::Erasures;
use crab_store::mutex::lock;
use crab_store::session::{Conversation, Event, Incoming, Log, MessageKind, OPEN_FOLDER, Session};

const SURVEYS: usize = 3;

impl Core {
    /// Erases nothing if `is_shown` and there is more than the choice lists. Waits for turns and learning under way,
    /// since they could write the words again.
    pub(super) async fn forget(&self, choice: &Choice, is_shown: bool) -> Result<Option<Findings>> {
        let _learning = self.learning.lock().await;
        let conversations: std::collections::BTreeSet<_> =
            self.sessions().into_iter().map(|session| session.conversation).collect();
        let lanes: Vec<_> = conversations.iter().map(|conversation| self.lane(conversation)).collect();
        let mut turns = Vec::new();
        for lane in &lanes {
            turns.push(lane.turn.lock().await);
        }
        let notebook = Notebook::open(&self.services.memory).await?;
        self.with_logs_held(|| crate::notebook::keep_forgotten(&notebook))?;
        // Another home may answer or learn while large files are searched, and what it writes must be seen too.
        let mut attempts = 1..SURVEYS;
        let plan = loop {
            let before = self.bytes_logged();
            let plan = forget::survey(&self.services.memory, choice).await?;
            if before == self.bytes_logged() || attempts.next().is_none() {
                break plan;
            }
        };
        (!is_shown || plan.is_within(choice)).then(|| self.with_logs_held(|| plan.erase(&notebook))).transpose()
    }

    fn bytes_logged(&self) -> u64 {
        let workspace = &self.services.store.workspace;
        let logs = [OPEN_FOLDER, "state/changes"].into_iter().flat_map(|folder| workspace.files_in(folder, "jsonl"));
        logs.filter_map(|log| Some(workspace.path(log).metadata().ok()?.len())).sum()
    }

    /// Nothing is appended while `blank` runs, and what is held of the logs is then read again.
    pub(super) fn with_logs_held<T>(&self, blank: impl FnOnce() -> Result<T>) -> Result<T> {
        let mut ledger = lock(&self.timetable.ledger);
        *ledger = None;
        let sessions = lock(&self.sessions);
        let mut logs: Vec<_> = sessions.iter().map(Session::log).collect();
        let blanked = blank();
        for log in logs.iter_mut().filter(|log| log.path().exists()) {
            **log = Log::read(log.path())?;
        }
        blanked
    }

    /// Has a model fill the gaps in the journal. `text` is what was just forgotten.
    pub(super) async fn rewrite_journal(&self, text: &str) -> Result<()> {
        let _learning = self.learning.lock().await;
        let censor = forget::censor(text);
        let rewriting = crate::learn::rewrite_journal(&self.services.memory, &self.services.router, &censor, &|_| ());
        self.unless_paused(Box::pin(rewriting)).await.context(PAUSED)?
    }

    /// Whether a message answers a preview that the owner has just been sent.
    pub(super) fn confirms_forgetting(&self, conversation: &Conversation, message: &Incoming) -> bool {
        let is_own = message.kind == MessageKind::Speech && message.outside.is_none();
        let is_answer = is_own && Answer::read(&message.text).is_some();
        let Some(session) = is_answer.then(|| self.sessions_of(conversation).pop()).flatten() else { return false };
        let log = session.log();
        let mut since = log.events().rev().take_while(|event| !matches!(event, Event::Message(_)));
        // A yes that may be meant for something else must erase nothing.
        let is_last_word = !since.any(|event| matches!(event, Event::Announcement { .. } | Event::Asked { .. }));
        let is_sent = log.unanswered().is_empty() && log.undelivered().iter().all(|reply| reply.attempts > 0);
        is_last_word && is_sent && log.closed().is_none() && last_shown(&log, log.messages().rev()).is_some()
    }

    fn follows_erased(&self, session: &Session, message: &Incoming) -> bool {
        let (erasures, log) = (Erasures::of(&self.services.store.workspace), session.log());
        log.messages_before(&message.id).next().is_some_and(|(_, before)| erasures.has_turn(&session.id, &before.id))
    }

    /// The first `/forget` shows what it found. The very next message may take items off that list, or erase it.
    pub(super) async fn forget_in_chat(&self, session: &Session, message: &Incoming) -> Result<String> {
        let words = split(&message.text).map_or(message.text.as_str(), |(_, words)| words);
        ensure!(!words.is_empty(), "Say what to forget: /forget and then a note's title, or any words");
        let show = async |choice: Choice| {
            anyhow::Ok(forget::survey(&self.services.memory, &choice).await?.findings.question())
        };
        let shown = {
            let log = session.log();
            last_shown(&log, log.messages_before(&message.id))
        };
        match (Answer::read(words), shown) {
            (Some(Answer::Yes), Some(choice)) => Ok(match self.forget(&choice, true).await? {
                Some(findings) => findings.receipt(),
                None => format!("There is more than when you looked.\n{}", show(choice).await?),
            }),
            (Some(Answer::Keep(numbers)), Some(mut choice)) => match choice.keep(&numbers) {
                Ok(()) => show(choice).await,
                Err(error) => Ok(format!("Nothing was changed: {error}.\n{}", show(choice).await?)),
            },
            // A crash came between the erasing and its receipt.
            (Some(Answer::Yes), None) if self.follows_erased(session, message) => {
                drop(self.notebook().await?);
                Ok("Forgotten.".into())
            }
            _ => {
                let first = "First send /forget and what to forget, so that you can see what would go.";
                ensure!(!words.eq_ignore_ascii_case("yes"), first);
                show(Choice::of(words)).await
            }
        }
    }
}

/// The preview that answered the first of `earlier`, which is latest first.
fn last_shown<'a>(log: &Log, mut earlier: impl Iterator<Item = (Timestamp, &'a Incoming)>) -> Option<Choice> {
    let (_, last) = earlier.next()?;
    let is_command = last.kind == MessageKind::Command && split(&last.text).is_none_or(|(name, _)| name == "/forget");
    // Another command or tool could be made to print what looks like one.
    (is_command || crate::tool::words_to_forget(log, &last.id).is_some()).then_some(())?;
    log.events().rev().find_map(|event| match event {
        Event::Notice { text, message: Some(id), .. } if *id == last.id => Choice::in_question(text),
        _ => None,
    })
}
