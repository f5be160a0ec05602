//! Facts, decisions, goals and tasks, each resting on the owner's words.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Piece, sift};
use crate::config::Job;
use crate::memory::{Draft, Kind};
use crate::model::{Answer, Profile};
use crate::notebook::ItemKind;
use crate::text;

#[derive(Deserialize, JsonSchema)]
struct Distilled {
    items: Vec<Item>,
}

#[derive(Deserialize, JsonSchema)]
struct Item {
    quote: String,
    kind: ItemKind,
    #[serde(default)]
    title: String,
    #[serde(default)]
    statement: String,
    #[serde(default)]
    cues: Vec<String>,
    due: Option<String>,
}

pub(super) async fn ask(piece: &Piece<'_>) -> Result<(String, Vec<Draft>)> {
    let build = |_: &Profile| piece.request("distill", serde_json::json!({}));
    let Answer { value: Distilled { items }, profile } =
        piece.services.router.structured(Job::Distill, &build, piece.watch).await?;
    let drafts = items.into_iter().filter_map(|item| {
        let kind = Kind::from(item.kind);
        let draft = piece.draft(&profile, kind, &item.quote, (&item.title, &item.statement))?;
        if profile.small {
            return sift::is_statement(&draft.body).then_some(draft);
        }
        let due = item.due.filter(|_| matches!(kind, Kind::Task | Kind::Goal)).and_then(|due| due.parse().ok());
        let cues = item.cues.iter().map(|cue| text::one_line(cue)).filter(|cue| !cue.is_empty()).take(8).collect();
        Some(Draft { due: draft.due.or(due), cues, ..draft })
    });
    let drafts = piece.keep_new(drafts.collect()).await?;
    Ok((profile.id, drafts))
}
