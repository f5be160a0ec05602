//! Reading the candidates, with regard to what has been corrected since.

use std::collections::HashSet;

use anyhow::Result;

use crate::candidates::Candidate;
use crate::cards::Day;
use crate::item::handle_of;
use crate::{Handle, Hit, Number, Store, flag};

/// What is left of the score of a message whose note was superseded.
const OUTDATED: f32 = 0.5;

pub struct Ranked {
    pub number: Number,
    pub hit: Hit,
    /// The reranker's.
    pub verdict: Option<f32>,
    /// It is here for the sake of this item, and not for a match of its own.
    pub led_from: Option<Number>,
}

impl Ranked {
    pub fn new(number: Number, hit: Hit, led_from: Option<Number>) -> Self {
        Self { number, hit, verdict: None, led_from }
    }
}

/// Best first, and each item once.
pub fn put_in_order(ranked: &mut Vec<Ranked>) {
    ranked.sort_by(|a, b| b.hit.score.total_cmp(&a.hit.score));
    let mut seen = HashSet::new();
    ranked.retain(|ranked| seen.insert(ranked.number));
}

/// Talk that a correction has overtaken is marked, and sinks below the note that holds now, which
/// joins the results even if it shares no word with the question.
pub fn read(store: &Store, candidates: Vec<Candidate>, as_of: Option<Day>) -> Result<Vec<Ranked>> {
    let mut ranked = Vec::new();
    for Candidate { number, score, why } in candidates {
        if is_replaced(store, number, as_of)? {
            continue;
        }
        let mut hit = Hit { score, why, ..store.hit(number)? };
        for mut note in store.with_handle(Handle::Quotes, &hit.key)? {
            let mut seen = HashSet::new();
            while is_replaced(store, note, as_of)? && seen.insert(note) {
                note = successor(store, note)?.unwrap_or(note);
            }
            if !seen.is_empty() {
                (hit.score, hit.state) = (score * OUTDATED, Some("since corrected".into()));
                if !seen.contains(&note) {
                    let hit = Hit { score, why: vec!["it corrects a match".into()], ..store.hit(note)? };
                    ranked.push(Ranked::new(note, hit, Some(number)));
                }
            }
        }
        ranked.push(Ranked::new(number, hit, None));
    }
    put_in_order(&mut ranked);
    Ok(ranked)
}

/// The note that took the place of a superseded one.
fn successor(store: &Store, old: Number) -> Result<Option<Number>> {
    let newer = store.with_handle(Handle::Supersedes, &handle_of(&store.hit(old)?.id))?;
    Ok(newer.into_iter().find(|&number| !store.cards.get(number).has(flag::PROPOSED)))
}

/// Whether a note no longer held on a day, or does not now.
fn is_replaced(store: &Store, note: Number, as_of: Option<Day>) -> Result<bool> {
    let card = store.cards.get(note);
    let (true, Some(day)) = (card.has(flag::SUPERSEDED), as_of) else { return Ok(card.has(flag::SUPERSEDED)) };
    let until = card.until.or(successor(store, note)?.map(|newer| store.cards.get(newer).day));
    Ok(until.is_none_or(|until| until <= day))
}
