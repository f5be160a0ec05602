//! Forgetting while sessions are open, and the two steps of `/forget`.

use anyhow::{Context, Result, ensure};

use super::core::Core;
use crate::forget::{Findings, Forgetting, QUESTION};
use crate::mutex::lock;
use crate::notebook::{BLANK, Notebook};
use crate::session::{Conversation, Event, Incoming, Log, MessageKind, Session, is_yes};
use jiff::Timestamp;

impl Core {
    /// Waits for turns and learning under way, since they could write the words again.
    pub(super) async fn forget(&self, text: &str, preview: Option<&str>) -> Result<Option<Findings>> {
        let _learning = self.learning.lock().await;
        let conversations: std::collections::BTreeSet<_> =
            self.sessions().into_iter().map(|session| session.conversation).collect();
        let lanes: Vec<_> = conversations.iter().map(|conversation| self.lane(conversation)).collect();
        let mut turns = Vec::new();
        for lane in &lanes {
            turns.push(lane.turn.lock().await);
        }
        let _notebook = Notebook::open(&self.services).await?;
        // It is read again from its blanked log.
        let mut ledger = lock(&self.timetable.ledger);
        *ledger = None;
        let sessions = lock(&self.sessions);
        let mut logs: Vec<_> = sessions.iter().map(Session::log).collect();
        let erased = Forgetting::of(&self.services, text).and_then(|forgetting| {
            preview.is_none_or(|preview| forgetting.is_covered_by(preview)).then(|| forgetting.erase()).transpose()
        });
        for log in &mut logs {
            **log = Log::read(log.path())?;
        }
        erased
    }

    /// Whether a message says yes to a preview that the owner has just been sent.
    pub(super) fn confirms_forgetting(&self, conversation: &Conversation, message: &Incoming) -> bool {
        let is_answer = message.kind == MessageKind::Speech && message.outside.is_none() && is_yes(&message.text);
        let Some(session) = is_answer.then(|| self.sessions_of(conversation).pop()).flatten() else { return false };
        let log = session.log();
        let mut since = log.events().rev().take_while(|event| !matches!(event, Event::Message(_)));
        // A yes that may be meant for something else must erase nothing.
        let is_last_word = !since.any(|event| matches!(event, Event::Announcement { .. } | Event::Asked { .. }));
        let is_sent = log.unanswered().is_empty() && log.undelivered().iter().all(|reply| reply.attempts > 0);
        is_last_word && is_sent && log.closed().is_none() && asked_to_forget(&log, log.messages().rev()).is_some()
    }

    /// The first `/forget` shows what it found. A yes, as the very next message, erases it.
    pub(super) async fn forget_in_chat(&self, session: &Session, message: &Incoming, words: &str) -> Result<String> {
        let show = |words: &str| {
            let findings = Forgetting::of(&self.services, words)?.find()?;
            anyhow::Ok(findings.question())
        };
        if !words.eq_ignore_ascii_case("yes") {
            ensure!(!words.is_empty(), "Say what to forget: /forget and then a note's title, or any words");
            return show(words);
        }
        let asked = {
            let log = session.log();
            asked_to_forget(&log, log.messages_before(&message.id))
        };
        let (words, preview) =
            asked.context("First send /forget and what to forget, so that you can see what would go.")?;
        Ok(match self.forget(&words, Some(&preview)).await? {
            Some(findings) => findings.receipt(),
            None => format!("More has been learned since you looked.\n{}", show(&words)?),
        })
    }
}

/// What was last asked to be forgotten, and what the owner was last shown of it. `earlier` is latest first.
fn asked_to_forget<'a>(
    log: &Log,
    earlier: impl Iterator<Item = (Timestamp, &'a Incoming)>,
) -> Option<(String, String)> {
    let mut earlier = earlier.map(|(_, message)| message).peekable();
    let last = *earlier.peek()?;
    let preview = log.events().rev().find_map(|event| match event {
        Event::Notice { text, message: Some(id), .. } if *id == last.id && text.ends_with(QUESTION) => {
            Some(text.clone())
        }
        _ => None,
    })?;
    let named = |message: &Incoming| match super::commands::split(&message.text) {
        _ if message.kind != MessageKind::Command => crate::tool::words_to_forget(log, &message.id),
        Some((name, words)) => (name == "/forget").then(|| words.into()),
        None => Some("yes".into()),
    };
    let words = earlier.map_while(named).find(|words| !words.eq_ignore_ascii_case("yes"))?;
    (!["", BLANK].contains(&words.as_str())).then_some((words, preview))
}
