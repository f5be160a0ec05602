//! Following links one step from the best matches: from a trip to its hotel, or from a person to what is noted of them.

use anyhow::Result;
use crab_store::memory::Kind;

use super::corrections::Ranked;
use crate::candidates::Keywords;
use crate::item::handle_of;
use crate::meaning::Sense;
use crate::{Card, Handle, Hit, Number, Store, flag, words};

const MOST_SOURCES: usize = 3;
/// Links are followed from what scores this share of the best.
const LEAST_OF_BEST: f32 = 0.7;
const MOST_EACH: usize = 5;

pub fn follow(
    store: &Store,
    keywords: &Keywords<'_>,
    sense: &Sense,
    ranked: &[Ranked],
    admit: impl Fn(Number, &Card) -> bool,
) -> Result<Vec<Ranked>> {
    let is_good = |source: &&Ranked| source.hit.score >= ranked[0].hit.score * LEAST_OF_BEST;
    let mut found = Vec::new();
    // A stranger's text does not choose which of the owner's notes are read.
    for source in ranked.iter().take(MOST_SOURCES).filter(is_good).filter(|source| !source.hit.outside) {
        let card = store.cards.get(source.number);
        let mut near = Vec::new();
        for name in &source.hit.links {
            // Every learned note links to the journal, which says the same again.
            let notes = store.with_handle(Handle::Name, name)?.into_iter();
            near.extend(
                notes.filter(|&it| store.cards.get(it).kind != Some(Kind::Journal)).map(|it| (it, "linked from")),
            );
        }
        // All that links to a note bears only on a question about the note as a whole.
        if card.kind.is_some() && is_named_alone(keywords, &source.hit) {
            let notes = store.with_handle(Handle::Links, &handle_of(&source.hit.id))?;
            near.extend(notes.into_iter().map(|it| (it, "it links to")));
        }
        near.retain(|&(number, _)| {
            let other = store.cards.get(number);
            other.file != card.file && !other.has(flag::SUPERSEDED) && admit(number, other)
        });
        let worth =
            |number| (sense.closeness(store.cards.get(number)).unwrap_or_default(), store.cards.get(number).day);
        near.sort_by(|a, b| worth(b.0).partial_cmp(&worth(a.0)).unwrap_or(std::cmp::Ordering::Equal));
        for (number, how) in near.into_iter().take(MOST_EACH) {
            let (score, why) = (source.hit.score * keywords.weights.link, vec![format!("{how} {}", source.hit.id)]);
            found.push(Ranked::new(number, Hit { score, why, ..store.hit(number)? }, Some(source.number)));
        }
    }
    Ok(found)
}

/// Whether at least half of what the question is about is the note's name.
fn is_named_alone(keywords: &Keywords<'_>, note: &Hit) -> bool {
    let name: Vec<String> = words::split(&note.id).iter().flat_map(|word| word.all_terms()).collect();
    let is_name = |stems: &[String]| stems.iter().any(|stem| name.contains(stem));
    let (named, others): (Vec<_>, Vec<_>) = keywords.question.subjects().partition(|term| is_name(&term.stems));
    !named.is_empty() && named.len() >= others.len()
}
