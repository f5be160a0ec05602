//! The model's part in a brief. It is shown nobody else's words, has no tools, and may fail.

use std::time::Duration;

use crab_model::{Asking, ModelError, Router, object};
use crab_recall::Query;
use crab_store::config::Job;
use crab_store::text;
use serde::Deserialize;
use serde_json::json;

use super::Brief;
use crate::notebook::{Memory, adds_no_number};
use crate::tool::Disarmer;

const WORDING_TIME: Duration = Duration::from_mins(3);
const SHOWN_LINES: usize = 8;
const LINE_TOKENS: usize = 40;
const OPENING_TOKENS: usize = 80;
const HEADING_TOKENS: usize = 20;

#[derive(Deserialize)]
struct Words {
    opening: String,
    headings: Vec<String>,
}

/// Something that the owner wrote lately, by which their language is known.
fn sample(memory: &Memory) -> Option<String> {
    let latest = memory.index.search(&Query { kinds: vec!["message".into()], limit: 30, ..Query::default() }).ok()?;
    let own = latest.into_iter().filter(|hit| hit.origin == "owner" && !hit.outside);
    own.map(|hit| hit.text).find(|words| words.chars().count() > 15)
}

/// Also returns the owner's language.
async fn ask(
    model: Asking<'_>,
    sections: &[(String, Vec<String>)],
    sample: Option<&str>,
) -> Result<(Words, String), ModelError> {
    let language = match sample {
        Some(words) => model.language_of(words).await?,
        None => "English".into(),
    };
    let question = model.question("brief", json!({ "language": language, "sections": sections }))?;
    let headings = json!({ "type": "array", "items": { "type": "string" }, "minItems": sections.len(), "maxItems": sections.len() });
    let schema = object(json!({ "opening": { "type": "string", "maxLength": 300 }, "headings": headings }));
    Ok((model.held_to(question, schema).await?.value, language))
}

/// The brief as it is if no model answers in time, or if the answer adds a number or an address.
pub async fn worded(mut brief: Brief, memory: &Memory, router: &Router) -> Brief {
    if brief.sections.is_empty() {
        return brief;
    }
    let store = &memory.store;
    let shown =
        |line: &super::Line| text::clip(&store.masker.mask(line.stand_in.as_ref().unwrap_or(&line.text)), LINE_TOKENS);
    let sections = brief
        .sections
        .iter()
        .map(|(heading, lines)| (heading.clone(), lines.iter().take(SHOWN_LINES).map(shown).collect()));
    let (sections, sample): (&Vec<(String, Vec<String>)>, _) = (&sections.collect(), &sample(memory));
    let answer = tokio::select! {
        answer = router.attempt(Job::Chat, None, &|_| (), |model| ask(model, sections, sample.as_deref())) => answer.map_err(|failure| failure.to_string()),
        () = store.clock.outlast(store.clock.elapsed() + WORDING_TIME) => Err("it took too long".into()),
    };
    let Ok((words, language)) = answer
        .map(|it| it.value)
        .inspect_err(|cause| tracing::warn!("the brief goes without a model's words: {cause}"))
    else {
        return brief;
    };
    let facts = json!(sections).to_string();
    let checked = |words: &str, most: usize| {
        let words = text::one_line(words);
        let is_sound = adds_no_number(&words, &facts) && Disarmer::default().text(&words) == words;
        Some(words).filter(|words| is_sound && (1..=most).contains(&text::tokens(words)))
    };
    brief.opening = checked(&words.opening, OPENING_TOKENS);
    if language != "English" && words.headings.len() == sections.len() {
        for ((heading, _), translated) in brief.sections.iter_mut().zip(&words.headings) {
            *heading = checked(translated, HEADING_TOKENS).unwrap_or(heading.clone());
        }
    }
    brief
}
