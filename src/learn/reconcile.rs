//! Compares new items with the notes nearest to them: each is new, a repeat, or takes a note's place.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::Piece;
use super::piece::prompt;
use crate::config::Job;
use crate::memory::{Draft, Kind, Note};
use crate::model::{Answer, Message, Profile, Request};
use crate::notebook::{self, Intent, NoteRef, Relation};
use crate::recall::Query;
use crate::services::Services;
use crate::text;

const NEAREST: usize = 5;

#[derive(Deserialize, JsonSchema)]
struct Verdicts {
    #[serde(default)]
    verdicts: Vec<Verdict>,
}

#[derive(Deserialize, JsonSchema)]
struct Verdict {
    item: usize,
    note: usize,
    verdict: Stance,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Stance {
    Repeats,
    Conflicts,
}

/// The current notes nearest to these words. Lessons are compared with lessons only.
pub(super) fn nearest(services: &Services, kind: Kind, words: &str) -> Result<Vec<Note>> {
    let kinds = Kind::ATOMIC.into_iter().filter(|other| (*other == Kind::Reflection) == (kind == Kind::Reflection));
    let query = Query {
        text: words.into(),
        limit: NEAREST,
        kinds: kinds.map(|kind| kind.to_string()).collect(),
        ..Query::default()
    };
    services.active_notes(&query)
}

fn open_items(intents: &mut [Intent]) -> impl Iterator<Item = (&Draft, &mut Relation)> {
    intents.iter_mut().filter_map(|intent| match intent {
        Intent::Note { draft, relation, .. } if *relation == Relation::New => Some((&**draft, relation)),
        _ => None,
    })
}

/// Words that already became a note, by the `remember` tool or an earlier learning, make no second
/// one. If the owner has since removed that note, they make none at all.
pub(super) fn by_quote(piece: &Piece<'_>, intents: &mut Vec<Intent>) -> Result<()> {
    let (services, start) = (piece.services, piece.session.log().header.time);
    let written = notebook::written_from(services, &piece.session.id, start)?;
    let mut unwanted = Vec::new();
    for (draft, relation) in open_items(intents) {
        let quote = text::normalize(draft.quote.as_deref().unwrap_or_default());
        let mut same = written.iter().filter(|note| {
            let its = text::normalize(note.text("quote").unwrap_or_default());
            let is_same_sort = (note.kind == Kind::Reflection) == (draft.kind == Kind::Reflection);
            is_same_sort && !its.is_empty() && its.contains(&quote)
        });
        if let Some(id) = same.next().and_then(Note::id) {
            match services.index.notes_named(id)?.pop() {
                Some(note) => *relation = Relation::Repeats(NoteRef::from(&note)),
                None => unwanted.push(draft.id.clone()),
            }
        }
    }
    intents.retain(|intent| !unwanted.iter().any(|id| id == intent.id()));
    Ok(())
}

/// One call, and none if no note is near.
pub(super) async fn by_model(piece: &Piece<'_>, job: Job, intents: &mut Vec<Intent>) -> Result<()> {
    let services = piece.services;
    services.current_index().await?;
    by_quote(piece, intents)?;
    let mut items: Vec<_> = open_items(intents).collect();
    let each: Vec<Vec<Note>> = items
        .iter()
        .map(|(draft, _)| nearest(services, draft.kind, &format!("{} {}", draft.body, draft.cues.join(" "))))
        .collect::<Result<_>>()?;
    let line = |day: Option<jiff::civil::Date>, kind: Kind, says: &str| {
        format!(
            "{}{kind}: {}",
            day.map(|day| format!("{day}, ")).unwrap_or_default(),
            text::clip(&text::one_line(says), 60)
        )
    };
    let new: Vec<String> = items.iter().map(|(draft, _)| line(Some(draft.created), draft.kind, &draft.body)).collect();
    // Every item's nearest note comes before any item's second, in case they do not all fit.
    let mut left = piece.first_model.room().saturating_sub(500 + text::tokens(&new.concat()));
    let (mut notes, mut known): (Vec<&Note>, Vec<String>) = Default::default();
    for note in (0..NEAREST).flat_map(|rank| each.iter().filter_map(move |near| near.get(rank))) {
        let shown = line(note.dated(), note.kind, &note.statement());
        if let Some(rest) =
            left.checked_sub(text::tokens(&shown) + 4).filter(|_| notes.iter().all(|other| other.path != note.path))
        {
            left = rest;
            notes.push(note);
            known.push(shown);
        }
    }
    if notes.is_empty() {
        return Ok(());
    }
    let build = |_: &Profile| {
        Ok(Request {
            messages: vec![Message::user(prompt(services, "reconcile", json!({ "items": new, "notes": known }))?)],
            ..Request::default()
        })
    };
    let Answer { value: Verdicts { verdicts }, profile } = services.router.structured(job, &build, piece.watch).await?;
    for (number, (_, relation)) in (1..).zip(&mut items).filter(|_| !profile.small) {
        let with = |stance: Stance| {
            let own = verdicts.iter().filter(|verdict| verdict.item == number && verdict.verdict == stance);
            let numbers: std::collections::BTreeSet<usize> =
                own.filter_map(|verdict| verdict.note.checked_sub(1)).collect();
            numbers.into_iter().filter_map(|at| notes.get(at).map(|note| NoteRef::from(*note))).collect::<Vec<_>>()
        };
        **relation = match (with(Stance::Conflicts), with(Stance::Repeats).into_iter().next()) {
            (olds, _) if !olds.is_empty() => Relation::Supersedes(olds),
            (_, repeated) => repeated.map_or(Relation::New, Relation::Repeats),
        };
    }
    Ok(())
}
