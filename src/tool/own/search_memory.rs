//! A second look, when what was recalled for the turn is not enough.

use anyhow::{Context, Result};
use crab_model::object;
use crab_recall::{Hit, Query, message_key};
use crab_store::text;
use jiff::civil::Date;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::notebook::Memory;
use crate::tool::{About, Call, Effect, Form, Links, Output, Permit, Role, Tool, form, given};

const RESULTS: usize = 8;
const TOKENS_EACH: usize = 200;
const EACH_SIDE: usize = 3;

pub struct SearchMemory;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct Arguments {
    /// Without any, the newest are listed
    query: String,
    /// message, fact, decision, goal, task, person, list, journal, knowledge or note
    kind: Option<String>,
    person: Option<String>,
    /// YYYY-MM-DD
    from: Option<String>,
    to: Option<String>,
    page: Option<usize>,
    /// A result's [id], to read around it
    around: Option<String>,
}

fn date(argument: Option<String>) -> Result<Option<Date>> {
    given(argument)
        .map(|text| text.parse().ok().with_context(|| format!("`{text}` is not a date as YYYY-MM-DD")))
        .transpose()
}

#[async_trait::async_trait]
impl Tool for SearchMemory {
    fn about(&self) -> About {
        About {
            role: Some(Role::Recalls),
            links: Links::InNotes,
            only_reads: true,
            ..About::new::<Arguments>("search_memory", "Search notes, journal and all past chats.")
        }
    }

    fn form(&self, _: &Memory, _: &str) -> Result<Form> {
        Ok(Form::of(object(json!({ "query": form::text() }))))
    }

    fn effects(&self, _: &Call<'_>) -> Result<Vec<Effect>> {
        Ok(vec![Effect::Read])
    }

    async fn run(&self, call: &Call<'_>, _: Permit) -> Result<Output> {
        let Arguments { query, kind, person, from, to, page, around } = call.parse()?;
        let (around, page) = (given(around), page.unwrap_or(1).max(1));
        let around = around.as_deref().map(|id| id.trim_matches(['[', ']']));
        // The message that is being answered matches best of all.
        let asking: Vec<String> = {
            let log = call.session.log();
            log.unanswered().iter().map(|waiting| message_key(log.id(), &waiting.id)).collect()
        };
        let end = page.saturating_mul(RESULTS);
        let mut hits = match around {
            Some(id) => call.memory.current_index().await?.around(id, EACH_SIDE)?,
            None => {
                let query = Query {
                    text: query,
                    limit: end.saturating_add(asking.len() + 1),
                    kinds: given(kind).into_iter().collect(),
                    person: given(person),
                    from: date(from)?,
                    to: date(to)?,
                    as_of: None,
                    tokens_each: Some(TOKENS_EACH),
                };
                call.memory.search(&query).await?
            }
        };
        hits.retain(|hit| !asking.contains(&hit.key));
        let more = (around.is_none() && hits.len() > end).then(|| format!("There is more: ask for page {}.", page + 1));
        if around.is_none() {
            hits = hits.into_iter().take(end).skip(end - RESULTS).collect();
        }
        let line = |hit: &Hit| {
            let is_wanted = around.is_some_and(|id| id == hit.key || id == hit.id || id == hit.plain_key());
            let text = text::clip(&hit.text, if is_wanted { call.model.room() / 8 } else { TOKENS_EACH + 2 });
            format!("{} [{}]", Hit { text, ..hit.clone() }.line(&call.store.clock), hit.key)
        };
        let lines: Vec<String> = hits.iter().map(line).chain(more).collect();
        let text = if lines.is_empty() { "Nothing found.".into() } else { lines.join("\n") };
        Ok(Output::marked(text, hits.iter().any(|hit| hit.outside)))
    }
}
