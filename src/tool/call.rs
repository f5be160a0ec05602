//! What a tool is, what it is given, and what it gives back.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use crab_model::{Asking, Profile};
use crab_store::config::Offer;
use crab_store::memory::title;
use crab_store::session::{Attachment, Event, Quote, Recipient, Session};
use crab_store::{Store, text, vault};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::gate::leads::words;
use super::gate::{Disarmer, Effect, Permit, Place, Scope, using};
use super::servers::Servers;
use super::{About, Catalog, Form};
use crate::notebook::{Memory, Notebook};
use crate::sandbox::Processes;

const MAX_PART_TOKENS: usize = 8000;
const RECENT_MESSAGES: usize = 3;
const MARKED: &str = "Marked as outside content, since I worded it after reading someone else's text.";

#[async_trait::async_trait]
pub trait Tool: Send + Sync {
    fn about(&self) -> About;

    /// Its arguments for a model that chose it for what was said.
    fn form(&self, _: &Memory, _: &str) -> Result<Form> {
        Ok(Form::of(self.about().spec.parameters))
    }

    /// A second look at the form that such a model filled in.
    async fn is_meant(&self, _: &Asking<'_>, _arguments: &Value, _said: &str) -> Result<bool> {
        Ok(true)
    }

    /// Reads from a server what is needed to say what the call would do. It changes nothing.
    async fn look_up(&self, _: &Call<'_>) -> Result<Found> {
        Ok(Found::default())
    }

    /// What the call would do. It does nothing yet.
    fn effects(&self, call: &Call<'_>) -> Result<Vec<Effect>>;

    /// The same for the owner, as the words after "May I". Each text of the model's is `quoted`.
    fn deed(&self, call: &Call<'_>) -> Result<String> {
        Ok(using(&self.about().spec.name, call.arguments))
    }

    /// What a lasting yes to the call would allow.
    fn scope(&self, _: &Call<'_>) -> Option<Scope> {
        None
    }

    /// An error is for the model to read, and does not end the turn.
    async fn run(&self, call: &Call<'_>, permit: Permit) -> Result<Output>;
}

#[derive(Default)]
pub struct Found {
    /// In place of the model's, with what those only point at spelled out.
    pub arguments: Option<Value>,
    /// A question or a receipt will quote someone else's words.
    pub outside: bool,
}

#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub store: &'a Store,
    pub memory: &'a Memory,
    pub catalog: &'a Catalog,
    pub servers: &'a Servers,
    pub processes: &'a Processes,
    pub is_served: bool,
    pub session: &'a Session,
    /// The model that made the call.
    pub model: &'a Profile,
    pub arguments: &'a Value,
    /// As of when the model made the call.
    pub has_read_outside: bool,
}

impl Call<'_> {
    pub(super) async fn notebook(&self) -> Result<Notebook<'_>> {
        Ok(Notebook::open(self.memory).await?.for_session(&self.session.id))
    }

    /// That of the plan whose step makes the call, if it has one.
    pub(super) fn worktree(&self) -> Option<PathBuf> {
        self.session.log().plan().filter(|plan| plan.has_worktree).map(|plan| self.store.home.worktree(&plan.id))
    }

    /// Where its commands run.
    pub(super) fn folder(&self) -> PathBuf {
        self.worktree().unwrap_or_else(|| self.store.workspace.path("files"))
    }

    /// For text that is kept, and may be shown anywhere.
    pub(super) fn disarmer(&self) -> Disarmer<'_> {
        Disarmer::sending(self.store, self.catalog, self.session, &Recipient::default())
    }

    /// Shows the owner a receipt that is not the call's result.
    pub(super) fn tell(&self, receipt: Option<String>) -> Result<()> {
        let message = self.session.log().current_message().map(|message| message.id.clone());
        receipt.map_or(Ok(()), |text| self.session.append([Event::notice(message.as_deref(), text)]))
    }

    pub(super) fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        ensure!(self.arguments.is_object(), "the arguments were not a valid JSON object, so nothing was done");
        T::deserialize(self.arguments).context("the arguments do not fit the tool, so nothing was done")
    }

    /// Whether the owner's current message holds these words.
    pub(super) fn is_said(&self, text: &str) -> bool {
        let (said, text) = (text::normalize(self.session.log().current_words()), text::normalize(text));
        let (text, own) = (text.trim_end_matches(['.', '!']), words(&said).collect::<Vec<_>>());
        !text.is_empty() && said.contains(text) && words(text).all(|word| own.contains(&word))
    }

    /// Whether it holds most of a name's words.
    pub(super) fn is_named(&self, name: &str) -> bool {
        text::overlap(name, self.session.log().current_words()) * 2 > text::stems(name).len()
    }

    /// Writing these texts to memory, where later sessions believe them.
    pub(super) fn writing<'t>(&self, texts: impl IntoIterator<Item = &'t str>) -> Effect {
        let is_theirs = texts.into_iter().all(|text| self.is_said(text));
        Effect::Write(if is_theirs { Place::OwnersWords } else { Place::Memory })
    }

    /// Changing a reminder, a task or a list.
    pub(super) fn arranging(&self) -> Effect {
        Effect::Write(if self.has_read_outside { Place::Marked } else { Place::Memory })
    }

    /// The words of a reminder, a task or a list as they are kept, and whether they are to be marked.
    pub(super) fn kept(&self, text: &str) -> (String, bool) {
        match self.has_read_outside && !self.is_said(text) {
            true => (self.disarmer().phrase(text), true),
            false => (text.into(), false),
        }
    }

    /// The same for the owner's own notes. Each line is marked, and starts no heading, comment or block of code.
    pub(super) fn kept_in_vault(&self, text: &str) -> (String, bool) {
        let (text, is_marked) = self.kept(text);
        let marked =
            |line: &str| title::without_links(line.trim_start_matches(['#', ' '])).replace("~~~", "~") + vault::MARK;
        let lines = text.split(['\r', '\n']).filter(|line| !line.trim().is_empty());
        (if is_marked { lines.map(marked).collect::<Vec<_>>().join("\n") } else { text }, is_marked)
    }

    pub(super) fn has_made_up_address(&self) -> bool {
        let (mut disarmer, mut left) = (self.disarmer(), vec![self.arguments]);
        while let Some(value) = left.pop().filter(|_| self.has_read_outside) {
            match value {
                Value::String(text) if disarmer.text(text) != *text => return true,
                Value::Array(items) => left.extend(items),
                Value::Object(fields) => left.extend(fields.values()),
                _ => {}
            }
        }
        false
    }

    /// A model that chose the tool did so to have this shown, and would only copy it out slowly.
    pub(super) fn shown_if_chosen(&self, output: Output) -> Output {
        Output { is_receipt: self.model.tools == Offer::Chosen && self.session.log().errand().is_none(), ..output }
    }

    /// What the owner wrote lately, latest first. A request may take a few messages.
    pub(super) fn recent_words(&self) -> Vec<String> {
        let log = self.session.log();
        let current = log.current_message().map(|message| message.id.as_str());
        let so_far = log.speech().rev().filter(|said| said.is_owners());
        let waiting: Vec<&str> = log.unanswered().iter().map(|message| message.id.as_str()).collect();
        let so_far = so_far.filter(|said| Some(said.id) == current || !waiting.contains(&said.id));
        so_far.take(RECENT_MESSAGES).map(|said| said.text.to_owned()).collect()
    }

    /// The owner's recent sentence that has most in common with `wording`.
    pub(super) fn source_of(&self, wording: &str) -> Result<Quote> {
        let recent = self.recent_words();
        let sentences = recent.iter().flat_map(|words| text::sentences(words));
        let quotes = sentences.filter_map(|sentence| Quote::in_owners_words(&self.session.log(), sentence));
        let best = quotes.min_by_key(|quote| std::cmp::Reverse(text::overlap(&quote.sentence, wording)));
        best.context("nothing was saved: the owner has not said that in this session")
    }

    /// As much of a long text as the model is shown at once. Parts count from 1.
    pub(super) fn part_of(&self, whole: &str, part: Option<usize>) -> Result<String> {
        // Masked first, since half a secret is not recognised.
        let whole = self.store.masker.mask(whole);
        let parts = text::pieces(&whole, (self.model.room() / 4).saturating_sub(40).clamp(1, MAX_PART_TOKENS));
        let (number, count) = (part.unwrap_or(1).max(1), parts.len());
        Ok(match parts.get(number - 1) {
            None if count == 0 => "(empty)".into(),
            None => anyhow::bail!("it has only {}", text::count(count, "part")),
            Some(only) if count == 1 => (*only).into(),
            Some(part) => format!("{part}\n(Part {number} of {count}.)"),
        })
    }
}

/// Models fill what they don't need with an empty string.
pub(super) fn given(argument: Option<String>) -> Option<String> {
    argument.map(|text| text.trim().to_owned()).filter(|text| !text.is_empty())
}

pub struct Output {
    pub text: String,
    /// It holds outside content, which marks the session.
    pub outside: bool,
    /// The owner is shown it too, whatever the model makes of it.
    pub is_receipt: bool,
    pub images: Vec<Attachment>,
}

impl Output {
    pub(super) fn marked(text: String, outside: bool) -> Self {
        Self { text, outside, is_receipt: false, images: Vec::new() }
    }

    pub(super) fn receipt(text: String) -> Self {
        Self { is_receipt: true, ..text.into() }
    }

    /// For changes, of which some may have been marked.
    pub(super) fn receipts(mut lines: Vec<String>, is_marked: bool) -> Self {
        lines.extend(is_marked.then(|| MARKED.into()));
        Self::receipt(lines.join("\n"))
    }
}

impl From<String> for Output {
    fn from(text: String) -> Self {
        Self::marked(text, false)
    }
}
