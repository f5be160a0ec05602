//! Lessons from the owner's corrections, which stand in every later session's prompt.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Piece, cautious, reconcile};
use crate::config::Job;
use crate::memory::Kind;
use crate::model::{Answer, Profile};
use crate::notebook::Intent;
use crate::session::Log;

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
    log.speech().filter(|utterance| utterance.is_owners()).count() > 1
}

pub(super) async fn ask(piece: &Piece<'_>) -> Result<(String, Vec<Intent>)> {
    if piece.first_model.small {
        return cautious::reflect(piece);
    }
    let build = |_: &Profile| piece.request("reflect", ());
    let Answer { value: Reflected { lessons }, profile } =
        piece.services.router.structured(Job::Reflect, &build, piece.watch).await?;
    if profile.small {
        return cautious::reflect(&Piece { first_model: &profile, ..*piece });
    }
    let drafts = lessons.iter().filter_map(|item| {
        piece.draft(&profile, Kind::Reflection, &piece.find(&item.quote)?, Some((&item.title, &item.lesson)))
    });
    let mut intents = drafts.map(Intent::note).collect();
    reconcile::by_model(piece, Job::Reflect, &mut intents).await?;
    Ok((profile.id, intents))
}
