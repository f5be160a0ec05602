//! Forgetting while sessions are open, and the two steps of `/forget`.

use anyhow::{Context, Result, ensure};

use super::core::Core;
use crate::forget::{Findings, Forgetting};
use crate::mutex::lock;
use crate::notebook::{BLANK, Notebook};
use crate::session::{Event, Incoming, Log, MessageKind, Session};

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

    /// The first `/forget` shows what it found. `/forget yes`, as the very next message, erases it.
    pub(super) async fn forget_in_chat(&self, session: &Session, message: &Incoming, words: &str) -> Result<String> {
        let show = |words: &str| {
            let findings = Forgetting::of(&self.services, words)?.find()?;
            anyhow::Ok(format!("{}\nThis cannot be undone. Send /forget yes to go ahead.", findings.preview()))
        };
        if !words.eq_ignore_ascii_case("yes") {
            ensure!(!words.is_empty(), "Say what to forget: /forget and then a note's title, or any words");
            return show(words);
        }
        let asked = asked_to_forget(&session.log(), &message.id);
        let (words, preview) =
            asked.context("First send /forget and what to forget, so that you can see what would go.")?;
        Ok(match self.forget(&words, Some(&preview)).await? {
            Some(findings) => findings.receipt(),
            None => format!("More has been learned since you looked.\n{}", show(&words)?),
        })
    }
}

/// What the `/forget` before this `/forget yes` named, and what the owner was last shown of it.
fn asked_to_forget(log: &Log, confirmation: &str) -> Option<(String, String)> {
    let mut earlier = log.messages().rev().map(|(_, it)| it).skip_while(|it| it.id != confirmation).skip(1).peekable();
    let last = *earlier.peek()?;
    let preview = log.events().rev().find_map(|event| match event {
        Event::Notice { text, message: Some(id), .. } if *id == last.id => Some(text.clone()),
        _ => None,
    })?;
    let commands = earlier.map_while(|it| super::commands::split(&it.text).filter(|_| it.kind == MessageKind::Command));
    let mut named = commands.map_while(|(name, words)| (name == "/forget").then_some(words));
    let words = named.find(|words| !words.eq_ignore_ascii_case("yes"))?;
    (!["", BLANK].contains(&words)).then(|| (words.into(), preview))
}
