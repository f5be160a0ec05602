//! Questioning and correcting memory, for the commands and for the chat alike.

use anyhow::{Result, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, to_value};

use super::core::Core;
use crate::forget::Choice;
use crate::learn::Report;
use crate::notebook::{self, Notebook, Relation, listing};
use crab_store::memory::{Draft, Kind};
use crab_store::session::{Incoming, Log, Session};

/// Each variant's comment says what it returns.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum MemoryRequest {
    /// `notebook::Saved`.
    Save(Box<Draft>),
    /// `notebook::Saved`.
    Keep(Box<Draft>),
    /// The receipt.
    Undo(Option<String>),
    /// The receipt.
    Review { name: String, accept: bool },
    /// `forget::Findings`, or nothing if more would go than the preview showed.
    Forget { choice: Choice, is_shown: bool },
    /// Nothing. It has the journal written again without the text that was forgotten.
    Rewrite(String),
    /// Nothing.
    Reindex,
    /// How many finished sessions were put up to be learned again.
    Reopen,
    /// A line for each note that was mended.
    Mend,
}

impl Core {
    pub(super) async fn change_memory(&self, request: MemoryRequest) -> Result<Value> {
        let services = &*self.services;
        Ok(match request {
            MemoryRequest::Save(draft) => {
                to_value(notebook::save(&self.notebook().await?, &draft, &[], &Relation::New)?)?
            }
            MemoryRequest::Undo(id) => self.undo(id.as_deref(), None).await?.into(),
            MemoryRequest::Keep(draft) => to_value(notebook::keep(&self.notebook().await?, &draft)?)?,
            MemoryRequest::Review { name, accept } => notebook::review(&self.notebook().await?, &name, accept)?.into(),
            MemoryRequest::Forget { choice, is_shown } => to_value(self.forget(&choice, is_shown).await?)?,
            MemoryRequest::Rewrite(text) => to_value(self.rewrite_journal(&text).await?)?,
            MemoryRequest::Reindex => {
                let (index, progress) = (services.memory.index.clone(), services.memory.on_reindex.clone());
                to_value(tokio::task::spawn_blocking(move || index.rebuild(&*progress)).await??)?
            }
            MemoryRequest::Mend => {
                let _learning = self.learning.lock().await;
                crate::learn::mend(&services.memory, &services.router).await?.into()
            }
            MemoryRequest::Reopen => self.reopen().await?.into(),
        })
    }

    /// The notebook, once it has caught up with what the owner did to the files.
    pub(super) async fn notebook(&self) -> Result<Notebook<'_>> {
        let notebook = Notebook::open(&self.services.memory).await?;
        notebook::settle(&notebook, |erase| self.with_logs_held(erase))?;
        Ok(notebook)
    }

    /// Nothing if `name` is not one of memory's slash commands.
    pub(super) async fn memory_command(
        &self,
        session: &Session,
        message: &Incoming,
        name: &str,
        rest: &str,
    ) -> Result<Option<String>> {
        Ok(Some(match name {
            "/remember" => self.remember(session, message, rest).await?,
            "/forget" => self.forget_in_chat(session, message).await?,
            "/why" => self.why(session, rest).await?,
            "/undo" => self.undo(Some(rest).filter(|id| !id.is_empty()), Some(message)).await?,
            "/review" => self.review_in_chat(rest).await?,
            "/learned" => self.last_learned(session)?,
            "/tasks" => listing::tasks(&self.services.memory).await?,
            "/list" => listing::list(&self.services.store.workspace, rest)?,
            "/search" => listing::search(&self.services.memory, rest).await?,
            "/profile" => listing::profile(&self.services.memory).await?,
            _ => return Ok(None),
        }))
    }

    async fn remember(&self, session: &Session, message: &Incoming, words: &str) -> Result<String> {
        ensure!(!words.is_empty(), "Say what to remember: /remember Ana is allergic to peanuts");
        let mut draft = Draft::new(Kind::Fact, words, self.services.store.clock.today());
        (draft.quote, draft.session, draft.message) =
            (Some(words.into()), Some(session.id.clone()), Some(message.id.clone()));
        Ok(notebook::save(&self.notebook().await?.for_session(&session.id), &draft, &[], &Relation::New)?.receipt)
    }

    async fn why(&self, session: &Session, name: &str) -> Result<String> {
        self.services.memory.current_index().await?;
        match name {
            "" => notebook::why_answer(&self.services.memory, &session.log()),
            words => notebook::why_words(&self.services.memory, words),
        }
    }

    /// Notes are named by the end of their id: a number would mean another note once the list changed.
    async fn review_in_chat(&self, words: &str) -> Result<String> {
        let notebook = self.notebook().await?;
        let waiting = notebook::proposed(&self.services.store.workspace);
        let handle = |note: &crab_store::memory::Note| {
            note.id().and_then(|id| id.get(id.len().saturating_sub(4)..)).map_or_else(|| note.name(), String::from)
        };
        let (verb, which) = words.split_once(' ').unwrap_or((words, ""));
        let accept = match verb.to_lowercase().as_str() {
            "" if waiting.is_empty() => return Ok("Nothing waits for review.".into()),
            "" => {
                let lines: Vec<String> = waiting
                    .iter()
                    .map(|note| format!("- {}: {}", handle(note), notebook::proposal_line(note)))
                    .collect();
                return Ok(format!(
                    "{}\nSend /review accept {1} or /review reject {1}; “all” works too.",
                    lines.join("\n"),
                    handle(&waiting[0])
                ));
            }
            "accept" => true,
            "reject" => false,
            _ => bail!("Send /review to see what waits, then /review accept or /review reject and which."),
        };
        let is_meant = |note: &&crab_store::memory::Note| {
            ["all", &handle(note), &note.name()].iter().any(|name| name.eq_ignore_ascii_case(which.trim()))
        };
        let receipts: Vec<String> = waiting
            .iter()
            .filter(is_meant)
            .map(|note| notebook::review(&notebook, &note.name(), accept))
            .collect::<Result<_>>()?;
        ensure!(
            !receipts.is_empty(),
            "Nothing that waits for review is called “{which}”. Send /review to see the list."
        );
        Ok(receipts.join("\n"))
    }

    fn last_learned(&self, session: &Session) -> Result<String> {
        let workspace = &self.services.store.workspace;
        let this = session.log().clone();
        // Sessions that held only commands taught nothing, and are looked past.
        let mut earlier = std::iter::successors(this.previous(workspace), |log: &Log| log.previous(workspace)).take(20);
        Ok(match earlier.find(|log| log.speech().next().is_some()) {
            Some(log) if log.is_learned() => Report::of(&self.services.store.workspace, &log)?.to_string(),
            Some(_) => "The last session has not been learned yet.".into(),
            None => "Nothing yet. I learn when a session ends, which /new does now.".into(),
        })
    }
}
