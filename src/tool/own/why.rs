//! What /why does, asked for in words.

use anyhow::Result;
use crab_model::{object, or_null, words_of};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::notebook::{self, Memory};
use crate::tool::{About, Call, Effect, Form, Output, Permit, Settles, Tool, given};

pub struct Why;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct Subject {
    /// Default: what was just said
    about: Option<String>,
}

#[async_trait::async_trait]
impl Tool for Why {
    fn about(&self) -> About {
        About {
            intents: &[("explain_source", &[])],
            names_notes: true,
            settles: Settles::Everything,
            only_reads: true,
            ..About::new::<Subject>("why", "Show a belief's source.")
        }
    }

    fn form(&self, _: &Memory, said: &str) -> Result<Form> {
        Ok(Form::of(object(json!({ "about": or_null(words_of(said)) }))))
    }

    fn effects(&self, _: &Call<'_>) -> Result<Vec<Effect>> {
        Ok(vec![Effect::Read])
    }

    async fn run(&self, call: &Call<'_>, _: Permit) -> Result<Output> {
        call.memory.current_index().await?;
        let log = call.session.log().clone();
        let last_reply =
            || log.speech().rfind(|said| !said.is_owners() && !said.outside).map(|said| said.text.to_owned());
        let reasons = match given(call.parse::<Subject>()?.about) {
            Some(about) => notebook::why_words(call.memory, &about)?,
            None => match last_reply().and_then(|reply| notebook::why_words(call.memory, &reply).ok()) {
                Some(reasons) => reasons,
                None => notebook::why_answer(call.memory, &log)?,
            },
        };
        // A note that the owner accepted may quote a stranger.
        Ok(Output { outside: reasons.contains("outside"), ..Output::receipt(reasons) })
    }
}
