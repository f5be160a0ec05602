//! Lessons from the owner's corrections, which stand in every later session's prompt.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use super::Piece;
use crate::config::Job;
use crate::memory::{Draft, Kind};
use crate::model::{Answer, Profile};
use crate::session::{Log, Speaker};
use crate::text;

const KNOWN_LESSONS: usize = 20;

#[derive(Deserialize, JsonSchema)]
struct Reflected {
    lessons: Vec<Lesson>,
}

#[derive(Deserialize, JsonSchema)]
struct Lesson {
    quote: String,
    title: String,
    lesson: String,
}

/// A correction takes a second message.
pub(super) fn is_worthwhile(log: &Log) -> bool {
    log.speech().filter(|utterance| utterance.speaker == Speaker::Owner).count() > 1
}

pub(super) async fn ask(piece: &Piece<'_>) -> Result<(String, Vec<Draft>)> {
    let mut known = piece.services.current_index().await?.standing()?;
    known.retain(|note| note.kind == Kind::Reflection);
    known.sort_by_key(|note| std::cmp::Reverse(note.dated()));
    let known: Vec<String> = known.iter().take(KNOWN_LESSONS).map(|note| text::clip(&note.statement(), 40)).collect();
    let build = |_: &Profile| piece.request("reflect", serde_json::json!({ "known": known }));
    let Answer { value: Reflected { lessons }, profile } =
        piece.services.router.structured(Job::Reflect, &build, piece.watch).await?;
    let drafts = lessons
        .iter()
        .filter_map(|item| piece.draft(&profile, Kind::Reflection, &item.quote, (&item.title, &item.lesson)));
    let drafts = piece.keep_new(drafts.collect()).await?;
    Ok((profile.id, drafts))
}
