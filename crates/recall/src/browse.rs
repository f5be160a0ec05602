//! Going through what the index holds, newest first, with no question to rank it by.

use std::cmp::Reverse;
use std::path::PathBuf;

use anyhow::Result;

use super::search::{Query, filter};
use super::{Card, Hit, Number, Store, flag};

/// A stretch of a listing.
pub struct Browsed {
    pub hits: Vec<Hit>,
    pub total: usize,
}

/// Each message, and the first passage of each note.
fn wholes(store: &Store) -> impl Iterator<Item = (Number, &Card)> {
    let is_whole = |card: &Card| card.has(flag::LIVE) && (card.kind.is_none() || card.previous == 0);
    (0..).zip(&store.cards.all).filter(move |(_, card)| is_whole(card))
}

pub fn browse(store: &Store, query: &Query, skip: usize) -> Result<Browsed> {
    let admit = filter(store, query)?;
    let admitted = wholes(store).filter(|(number, card)| admit(*number, card));
    let mut newest: Vec<_> = admitted.map(|(number, card)| Reverse((card.day, number))).collect();
    newest.sort_unstable();
    let hits = newest.iter().skip(skip).take(query.limit).map(|Reverse((_, number))| store.hit(*number));
    Ok(Browsed { hits: hits.collect::<Result<_>>()?, total: newest.len() })
}

/// Of the notes whose cards are `wanted`.
pub fn paths(store: &Store, wanted: fn(&Card) -> bool) -> Result<Vec<PathBuf>> {
    wholes(store).filter(|(_, card)| wanted(card)).map(|(number, _)| Ok(store.hit(number)?.path)).collect()
}
