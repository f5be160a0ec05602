//! What is embedded of each item, and which items still lack a vector.

use anyhow::Result;
use crab_store::text;

use crate::cards::{Card, Number, flag};
use crate::item::{Hit, digest};
use crate::store::Store;

/// Small models are taught on short texts, and blur a long one.
const PIECE_TOKENS: usize = 100;
const MOST_PIECES: usize = 4;

pub struct Passage {
    pub(crate) number: Number,
    pub key: i64,
    /// Each gets a vector.
    pub pieces: Vec<String>,
}

pub struct Backlog {
    /// The passages that should have a vector, and how many of those have none.
    pub total: usize,
    pub lacking: usize,
    /// Notes come first and the assistant's replies last, and among their like the newest first.
    pub next: Vec<Passage>,
}

/// Nothing for an item with no word to speak of, or one that is never recalled.
pub fn key_of(hit: &Hit, speaker: Option<&str>, card: &Card) -> i64 {
    let is_wanted = card.length > 0 && !card.has(flag::PROPOSED);
    if is_wanted { digest(&format!("{speaker:?}{}{}", is_reply(card), hit.text)) } else { 0 }
}

/// Replies are most of the text and the least of what is asked for. The start of one says what it is about.
fn is_reply(card: &Card) -> bool {
    card.has(flag::BY_ASSISTANT) && !card.has(flag::DOCUMENT)
}

fn pieces(hit: &Hit, card: &Card) -> Vec<String> {
    let label = match card.speaker {
        0 if hit.is_in_vault() && !hit.words().is_empty() => format!("{}: ", hit.place()),
        0 => String::new(),
        _ => format!("{}: ", hit.origin),
    };
    let words = if label.is_empty() { text::one_line(&hit.text) } else { hit.words() };
    let pieces = text::pieces(&words, PIECE_TOKENS).into_iter().take(if is_reply(card) { 1 } else { MOST_PIECES });
    pieces.map(|piece| format!("{label}{}", piece.trim())).collect()
}

/// Up to `most` of the passages that are not `known`. Unless `with_replies`, the assistant's do not count.
pub fn backlog(store: &Store, known: impl Fn(i64) -> bool, with_replies: bool, most: usize) -> Result<Backlog> {
    let is_counted = |card: &Card| card.has(flag::LIVE) && card.passage != 0 && (with_replies || !is_reply(card));
    let counted = store.cards.all.iter().zip(0..).filter(|(card, _)| is_counted(card));
    let mut lacking: Vec<(&Card, Number)> = counted.clone().filter(|(card, _)| !known(card.passage)).collect();
    let count = lacking.len();
    lacking.sort_by_key(|(card, _)| {
        (is_reply(card), card.has(flag::OUTSIDE), card.kind.is_none(), -card.day, card.passage)
    });
    lacking.dedup_by_key(|(card, _)| card.passage);
    let read = |(card, number): (&Card, Number)| {
        Ok(Passage { number, key: card.passage, pieces: pieces(&store.hit(number)?, card) })
    };
    let next = lacking.into_iter().take(most).map(read).collect::<Result<_>>()?;
    Ok(Backlog { total: counted.count(), lacking: count, next })
}
