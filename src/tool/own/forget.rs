//! What /forget does, asked for in words.

use anyhow::{Context, Result, ensure};
use crab_model::{object, or_null, words_of};
use crab_recall::{Query, message_key};
use crab_store::text;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::forget::{self, Choice};
use crate::notebook::Memory;
use crate::tool::{About, Call, Effect, Form, Output, Permit, Role, Settles, Tool, given};

pub struct Forget;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct Subject {
    /// Default: what was just said
    about: Option<String>,
}

/// The text that a subject stands for. People seldom name a thing in the very words in which they told it.
async fn meant(call: &Call<'_>, about: Option<String>) -> Result<String> {
    let Some(about) = about else {
        let last = call.recent_words().into_iter().nth(1);
        return last.context("What should I forget? Name it, or send /forget and some of its words.");
    };
    let query = Query { text: about.clone(), limit: 20, ..Query::default() };
    let mut hits = call.memory.current_index().await?.search(&query)?;
    let log = call.session.log();
    let asking: Vec<String> = log.unanswered().iter().map(|message| message_key(log.id(), &message.id)).collect();
    hits.retain(|hit| !asking.contains(&hit.key) && hit.origin != "assistant" && !hit.outside);
    if hits.iter().any(|hit| text::normalize(&hit.text).contains(&text::normalize(&about))) {
        return Ok(about);
    }
    let best = hits.into_iter().next().with_context(|| format!("I found nothing about “{about}” to forget."))?;
    Ok(match best.kind.as_str() {
        _ if best.path.starts_with("memory") => best.id,
        "message" => best.text,
        _ => about,
    })
}

#[async_trait::async_trait]
impl Tool for Forget {
    fn about(&self) -> About {
        About {
            intents: &[("forget", &[])],
            role: Some(Role::Forgets),
            names_notes: true,
            settles: Settles::Everything,
            ..About::new::<Subject>("forget", "Offer to erase a memory.")
        }
    }

    fn form(&self, _: &Memory, said: &str) -> Result<Form> {
        Ok(Form::of(object(json!({ "about": or_null(words_of(said)) }))))
    }

    /// Only the owner's answer to the preview erases anything.
    fn effects(&self, call: &Call<'_>) -> Result<Vec<Effect>> {
        ensure!(call.session.log().errand().is_none(), "only the owner can have something forgotten");
        Ok(vec![Effect::Read])
    }

    async fn run(&self, call: &Call<'_>, _: Permit) -> Result<Output> {
        let choice = Choice::of(&meant(call, given(call.parse::<Subject>()?.about)).await?);
        let findings = forget::survey(call.memory, call.catalog, &choice).await?.findings;
        // The name of an attachment may be anybody's words too.
        let outside = findings.is_outside || !findings.left.is_empty() || !findings.unsearched.is_empty();
        Ok(Output { outside, ..Output::receipt(findings.question()) })
    }
}
