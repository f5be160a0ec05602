//! Facts, decisions, goals and tasks, each resting on the owner's words.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::{Piece, cautious, reconcile};
use crate::config::Job;
use crate::memory::{Draft, Kind, Note};
use crate::model::{Answer, Profile};
use crate::notebook::{self, Intent, ItemKind, NoteRef, Person, Relation};
use crate::recall::fold;
use crate::text;

/// Open tasks and goals that the model is shown, newest first.
const OPEN_SHOWN: usize = 25;
const MOST_CUES: usize = 8;

#[derive(Default, Deserialize, JsonSchema)]
struct Distilled {
    items: Vec<Item>,
    #[serde(default)]
    finished: Vec<Finished>,
    #[serde(default)]
    contacts: Vec<Contact>,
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
    people: Vec<Person>,
    #[serde(default)]
    cues: Vec<String>,
    due: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct Finished {
    quote: String,
    number: usize,
}

#[derive(Deserialize, JsonSchema)]
struct Contact {
    quote: String,
    person: Person,
    what: String,
}

pub(super) async fn ask(piece: &Piece<'_>) -> Result<(String, Vec<Intent>)> {
    let mut open = piece.services.current_index().await?.standing()?;
    open.retain(|note| matches!(note.kind, Kind::Task | Kind::Goal) && !piece.is_outside());
    open.sort_by_key(|note| std::cmp::Reverse(note.dated()));
    if piece.first_model.small {
        return cautious::distill(piece, &open).await;
    }
    open.truncate(OPEN_SHOWN.min(piece.first_model.room() / 300));
    let titles: Vec<String> = open.iter().map(|note| text::clip(&note.statement(), 30)).collect();
    let build =
        |_: &Profile| piece.request(if piece.is_outside() { "propose" } else { "distill" }, json!({ "open": titles }));
    let Answer { value, profile } =
        piece.services.router.structured::<Distilled>(Job::Distill, &build, piece.watch).await?;
    if profile.small {
        // The strong model failed, and the one that stood in is not trusted with its own words.
        return cautious::distill(&Piece { first_model: &profile, ..*piece }, &open).await;
    }
    let mut intents: Vec<Intent> = value.items.into_iter().filter_map(|item| note(piece, &profile, item)).collect();
    reconcile::by_model(piece, Job::Distill, &mut intents).await?;
    if !piece.is_outside() {
        intents.extend(
            value
                .finished
                .iter()
                .filter_map(|finished| finish(piece, open.get(finished.number.checked_sub(1)?)?, &finished.quote)),
        );
        intents.extend(
            value
                .contacts
                .into_iter()
                .filter_map(|Contact { quote, person, what }| contact(piece, person, &quote, Some(&what))),
        );
    }
    Ok((profile.id, intents))
}

fn note(piece: &Piece<'_>, model: &Profile, item: Item) -> Option<Intent> {
    let kind = Kind::from(item.kind);
    let draft = piece.draft(model, kind, &piece.find(&item.quote)?, Some((&item.title, &item.statement)))?;
    let due = item.due.filter(|_| matches!(kind, Kind::Task | Kind::Goal)).and_then(|due| due.parse().ok());
    let cues = item.cues.iter().map(|cue| text::one_line(cue)).filter(|cue| !cue.is_empty()).take(MOST_CUES).collect();
    let people = item.people.into_iter().filter(|person| is_named(piece, person)).collect();
    Some(Intent::Note {
        draft: Box::new(Draft { due: draft.due.or(due), cues, ..draft }),
        people,
        relation: Relation::New,
    })
}

/// A page is made only for a name that the owner wrote, and not for the owner.
fn is_named(piece: &Piece<'_>, person: &Person) -> bool {
    let name = fold(person.name.trim());
    let is_owner = |word: &str| ["owner", "the owner", "self", "me"].contains(&word);
    let relation = person.relation.as_deref().map(fold).unwrap_or_default();
    let is_said = {
        let log = piece.session.log();
        log.messages().any(|(_, message)| fold(log.words(message)).contains(&name))
    };
    name.len() > 1 && is_said && !is_owner(&name) && !is_owner(&relation) && name != relation
}

pub(super) fn finish(piece: &Piece<'_>, note: &Note, quote: &str) -> Option<Intent> {
    let day = piece.services.clock.local(piece.find(quote)?.time).date();
    Some(Intent::Finish { id: notebook::new_change_id(), note: NoteRef::from(note), day })
}

/// Without a model's `what`, the line is the owner's sentence.
pub(super) fn contact(piece: &Piece<'_>, person: Person, quote: &str, what: Option<&str>) -> Option<Intent> {
    let is_direct = piece.services.config.memory.review == crate::config::Review::Outside;
    let quote = piece.find(quote).filter(|_| is_direct && is_named(piece, &person))?;
    let day = notebook::happened(&quote.sentence, piece.services.clock.local(quote.time).date());
    let what = piece.draft(piece.first_model, Kind::Fact, &quote, what.map(|what| ("", what)))?.body;
    Some(Intent::Contact { id: notebook::new_change_id(), person, day, what, source: piece.source() })
}
