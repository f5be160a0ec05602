//! Lessons from the owner's corrections, which stand in every later session's prompt.

use anyhow::Result;
use crab_model::schema_for;
use crab_store::memory::Kind;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Piece, reconcile};
use crate::notebook::Intent;

#[derive(Deserialize, JsonSchema)]
struct Reflected {
    #[schemars(length(max = 5))]
    lessons: Vec<Lesson>,
}

#[derive(Deserialize, JsonSchema)]
struct Lesson {
    quote: String,
    lesson: String,
}

pub(super) async fn ask(piece: &Piece<'_>) -> Result<Vec<Intent>> {
    let follows_reply = piece.before.len() + piece.owners_words().count() > 1;
    if !follows_reply || !piece.sorts().await?.contains(&"feedback") {
        return Ok(Vec::new());
    }
    let mut schema = schema_for::<Reflected>();
    schema["properties"]["lessons"]["items"]["properties"]["quote"] = piece.quote_schema();
    let Reflected { lessons } = piece.model.structured(piece.question("reflect")?.with_schema(schema)).await?.value;
    let drafts =
        lessons.iter().filter_map(|item| piece.draft(Kind::Reflection, &piece.find(&item.quote)?, &item.lesson));
    let mut intents = drafts.map(Intent::note).collect();
    reconcile::with_notes(piece, &mut intents).await?;
    Ok(intents)
}
