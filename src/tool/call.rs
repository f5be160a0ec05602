//! What a tool is given, and what it gives back.

use anyhow::{Context, Result, ensure};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Effect, Owner, Place, Tools};
use crate::model::Profile;
use crate::notebook::Notebook;
use crate::services::Services;
use crate::session::Session;
use crate::text;

const MAX_PART_TOKENS: usize = 8000;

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
}

impl From<String> for Output {
    fn from(text: String) -> Self {
        Self::marked(text, false)
    }
}
