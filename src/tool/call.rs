//! What a tool is given, and what it gives back.

use anyhow::{Context, Result, ensure};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Effect, Owner, Place, Tools};
use crate::model::Profile;
use crate::notebook::Notebook;
use crate::services::Services;
use crate::session::{Quote, Session};
use crate::text;

const MAX_PART_TOKENS: usize = 8000;
const RECENT_MESSAGES: usize = 3;

#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub services: &'a Services,
    pub tools: &'a Tools,
    pub session: &'a Session,
    /// The model that made the call.
    pub model: &'a Profile,
    pub arguments: &'a Value,
    /// As of when the model made the call.
    pub has_read_outside: bool,
    pub owner: Owner,
}

impl Call<'_> {
    pub(super) async fn notebook(&self) -> Result<Notebook<'_>> {
        Ok(Notebook::open(self.services).await?.for_session(&self.session.id))
    }

    pub(super) fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        ensure!(self.arguments.is_object(), "the arguments were not a valid JSON object, so nothing was done");
        T::deserialize(self.arguments).context("the arguments do not fit the tool, so nothing was done")
    }

    /// Writing these texts to memory. The owner's current message must hold each of them for it to be theirs.
    pub(super) fn writing<'t>(&self, texts: impl IntoIterator<Item = &'t str>) -> Effect {
        let said = text::normalize(self.session.log().current_words());
        let is_said = |text: String| {
            Some(text.trim_end_matches(['.', '!'])).is_some_and(|it| !it.is_empty() && said.contains(it))
        };
        let is_theirs = texts.into_iter().map(text::normalize).all(is_said);
        Effect::Write(if is_theirs { Place::OwnersWords } else { Place::Memory })
    }

    /// A model that chose the tool did so to have this shown, and would only copy it out slowly.
    pub(super) fn shown_if_chosen(&self, output: Output) -> Output {
        Output { is_receipt: self.model.tools == crate::config::Offer::Chosen, ..output }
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
        let quotes = sentences.filter_map(|sentence| self.session.log().find_quote(sentence));
        let best = quotes.min_by_key(|quote| std::cmp::Reverse(text::overlap(&quote.sentence, wording)));
        best.context("nothing was saved: the owner has not said that in this session")
    }

    /// As much of a long text as the model is shown at once. Parts count from 1.
    pub(super) fn part_of(&self, whole: &str, part: Option<usize>) -> Result<String> {
        // Masked first, since half a secret is not recognised.
        let whole = self.services.masker.mask(whole);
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

#[derive(Debug, Default)]
pub struct Output {
    pub text: String,
    /// It holds outside content, which marks the session.
    pub outside: bool,
    /// The owner is shown it too, whatever the model makes of it.
    pub is_receipt: bool,
}

impl Output {
    pub(super) fn marked(text: String, outside: bool) -> Self {
        Self { text, outside, is_receipt: false }
    }

    pub(super) fn receipt(text: String) -> Self {
        Self { text, outside: false, is_receipt: true }
    }
}

impl From<String> for Output {
    fn from(text: String) -> Self {
        Self::marked(text, false)
    }
}
