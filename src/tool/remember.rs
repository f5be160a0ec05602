//! `remember`: a note now, rather than when the session ends.

use anyhow::{Context, Result};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Call, Effect, Output, Permit, Tool};
use crate::memory::Draft;
use crate::model::{Profile, ToolSpec};
use crate::notebook::{self, ItemKind};

pub struct Remember;

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    /// The owner's exact words that say it
    quote: String,
    /// One sentence that stands alone. Default: the owner's sentence
    text: Option<String>,
    kind: Option<ItemKind>,
    /// Keep it in every prompt
    pinned: Option<bool>,
}

#[derive(JsonSchema)]
struct SmallArguments {
    #[expect(dead_code, reason = "parsed as `Arguments`")]
    quote: String,
}

#[async_trait::async_trait]
impl Tool for Remember {
    fn spec(&self, model: &Profile) -> Option<ToolSpec> {
        Some(match model.small {
            true => super::spec::<SmallArguments>("remember", "Save the user's exact words, only when asked to."),
            false => super::spec::<Arguments>(
                "remember",
                "Save a note when asked to. The rest is learned after the session.",
            ),
        })
    }

    fn effect(&self, call: &Call<'_>) -> Result<Effect> {
        let arguments: Arguments = call.parse()?;
        Ok(Effect::WriteMemory { in_owners_words: arguments.text.is_none() && arguments.pinned != Some(true) })
    }

    async fn run(&self, call: &Call<'_>, _: Permit) -> Result<Output> {
        let Arguments { quote, text, kind, pinned } = call.parse()?;
        let quote = call.session.log().find_quote(&quote);
        let quote = quote.context("nothing was saved: `quote` must be words that the owner wrote in this session")?;
        let wording = text.as_deref().filter(|_| !call.model.small).map(|text| ("", text));
        let draft = notebook::quoted(call.services, &call.session.id, kind.unwrap_or_default().into(), &quote, wording);
        let draft = Draft { pinned: pinned.unwrap_or_default(), learned_by: Some(call.model.id.clone()), ..draft };
        Ok(notebook::save(call.services, &draft).await?.receipt().into())
    }
}
