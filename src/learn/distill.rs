//! Facts, decisions, goals and tasks, each resting on the owner's words.

use anyhow::Result;
use crab_recall::fold;
use crab_store::config::Review;
use crab_store::memory::{Draft, Kind, Property};
use crab_store::session::{Act, Quote};
use crab_store::text;

use super::reading::{self, Item, ItemKind, Named};
use super::{Piece, reconcile};
use crate::notebook::{self, Intent, Person, Relation, listing::PROFILE_PARTS};
use crate::tool::{CATALOG, Settles};

const MOST_CUES: usize = 8;

pub(super) async fn ask(piece: &Piece<'_>) -> Result<Vec<Intent>> {
    let (mut intents, mut endings) = (Vec::new(), Vec::new());
    for item in reading::items(piece).await? {
        let Some(quote) = piece.find(&item.quote).filter(|quote| !was_carried_out(piece, quote, item.kind)) else {
            continue;
        };
        let people: Vec<Person> = item.people.iter().filter_map(|named| person(piece, named)).collect();
        let is_direct = !piece.is_outside() && piece.store.config.memory.review == Review::Outside;
        let kind = match item.kind {
            ItemKind::Fact => Kind::Fact,
            ItemKind::Decision => Kind::Decision,
            ItemKind::Goal => Kind::Goal,
            ItemKind::Task => Kind::Task,
            ItemKind::Done => {
                endings.extend((!piece.is_outside()).then_some((quote, item.statement)));
                continue;
            }
            ItemKind::Contact => {
                intents.extend(
                    people.into_iter().filter(|_| is_direct).filter_map(|it| contact(piece, it, &quote, &item)),
                );
                continue;
            }
        };
        let Some(draft) = note(piece, kind, &quote, &item) else { continue };
        let born = item.people.iter().filter(|_| is_direct).filter_map(|named| birthday(piece, named, &quote));
        intents.extend([Intent::Note { draft: draft.into(), people, relation: Relation::New }].into_iter().chain(born));
    }
    reconcile::with_notes(piece, &mut intents).await?;
    intents.extend(reconcile::finished(piece, &endings).await?);
    Ok(intents)
}

/// What a tool did at the owner's word is not done again, and what they asked to forget or take back is not kept.
fn was_carried_out(piece: &Piece<'_>, quote: &Quote, kind: ItemKind) -> bool {
    let log = piece.session.log();
    Act::all_in(&log, &quote.message).iter().any(|act| match CATALOG.get(act.call.tool()).map(|about| about.settles) {
        Some(Settles::Everything) => true,
        Some(Settles::Tasks) => kind == ItemKind::Task && act.has_worked(),
        Some(Settles::TasksNamed) => {
            kind == ItemKind::Task && text::overlap(&act.call.tool_arguments().to_string(), &quote.words) > 0
        }
        Some(Settles::Nothing) | None => false,
    })
}

fn note(piece: &Piece<'_>, kind: Kind, quote: &Quote, item: &Item) -> Option<Draft> {
    let mut draft = piece.draft(kind, quote, &item.statement)?;
    draft.cues =
        item.cues.iter().map(|cue| text::one_line(cue)).filter(|cue| !cue.is_empty()).take(MOST_CUES).collect();
    if matches!(kind, Kind::Task | Kind::Goal) {
        return Some(notebook::with_deadline(draft, item.day.as_deref()));
    }
    let part = item.topic.as_deref().filter(|topic| PROFILE_PARTS.contains(topic) && !piece.is_outside());
    draft.more.extend(part.map(|part| ("profile".into(), Property::text(part))));
    Some(draft)
}

/// A page is made only for a name that the owner wrote, and not for the owner.
fn person(piece: &Piece<'_>, named: &Named) -> Option<Person> {
    let name = fold(named.name.trim());
    let relation = named.relation.as_deref().map(fold).unwrap_or_default();
    let is_owner = |word: &str| ["owner", "the owner", "self", "me"].contains(&word);
    let log = piece.session.log();
    let is_said = log.messages().any(|(_, message)| fold(log.words(message)).contains(&name));
    (name.len() > 1 && is_said && !is_owner(&name) && !is_owner(&relation) && name != relation)
        .then(|| Person { name: text::capitalised(named.name.trim()), relation: named.relation.clone() })
}

fn birthday(piece: &Piece<'_>, named: &Named, quote: &Quote) -> Option<Intent> {
    let (person, day) = (person(piece, named)?, named.birthday.as_deref()?);
    let said = piece.text();
    let is_said = text::numbers(day).first().is_some_and(|it| text::numbers(&said).contains(it));
    let day = notebook::birthday(day, &said).filter(|_| is_said)?;
    Some(Intent::Birthday { id: notebook::new_change_id(), person, day, message: Some(quote.message.clone()) })
}

fn contact(piece: &Piece<'_>, person: Person, quote: &Quote, item: &Item) -> Option<Intent> {
    let draft = piece.draft(Kind::Fact, quote, &item.statement)?;
    let day = notebook::happened(item.day.as_deref().unwrap_or_default(), draft.created);
    let Draft { body: what, source, message, .. } = draft;
    Some(Intent::Contact { id: notebook::new_change_id(), person, day, what, source, message })
}
