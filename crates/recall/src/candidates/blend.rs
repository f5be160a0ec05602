//! One score from keywords and vectors.
//!
//! Closeness scales an item's keyword score, to which every item is first given one rare word. So an item with no
//! shared word can win, and a match on a name or a number is not lost to what merely sounds alike.

use super::keywords::Keywords;
use crate::cards::{Card, Number, flag};
use crate::meaning::Sense;

/// The closeness at which a keyword score stays as it is.
const NEUTRAL: f32 = 4.0;
/// Less close than this, an item needs a word.
pub const LEAST_CLOSENESS: f32 = 2.5;

/// Takes the keywords' scores, and returns those of all admitted items that have a word or are close.
pub fn with_meaning(
    keywords: &Keywords<'_>,
    sense: &Sense,
    by_words: &[(Number, f32)],
    admit: impl Fn(Number, &Card) -> bool,
) -> Vec<(Number, f32)> {
    let (cards, weights) = (keywords.cards, keywords.weights);
    let closeness: Vec<Option<f32>> = cards.all.iter().map(|card| sense.closeness(card)).collect();
    let mut words = vec![0.0; cards.all.len()];
    by_words.iter().for_each(|&(number, score)| words[number as usize] = score);
    let subjects: Vec<_> = keywords.question.subjects().collect();

    let score = |card: &Card, number: Number| {
        // Until an item has its vector, its keywords speak for it.
        let own = closeness[number as usize].unwrap_or(if card.passage == 0 { 0.0 } else { NEUTRAL });
        let lent = |neighbour: Number, share: f32| share * (closeness[neighbour as usize].unwrap_or(own) - own);
        let length = cards.relative_length(card).clamp(0.25, 4.0);
        let (close, above, below, by_length) = match card.kind {
            None if card.speaker != 0 => {
                let close = own + lent(card.previous, weights.close_before) + lent(card.next, weights.close_after);
                (close, weights.close_message, weights.close_message, length.powf(weights.close_length))
            }
            None if !card.has(flag::DOCUMENT) => {
                let close = own + lent(card.next, weights.close_after);
                (close, weights.close_message, weights.distant, length.powf(-weights.close_length))
            }
            _ => (own, weights.close_note, weights.distant, 1.0),
        };
        let by_meaning = ((close - NEUTRAL) * if close > NEUTRAL { above } else { below }).exp();
        let has_all = !subjects.is_empty() && subjects.iter().all(|term| term.is_in(number));
        let by_all = if has_all { 1.0 + weights.all_words } else { 1.0 };
        (words[number as usize] + keywords.rarest * keywords.lift(card)) * by_meaning * by_length * by_all
    };
    let is_found = |card: &Card, number: Number| {
        let is_close = closeness[number as usize] >= Some(LEAST_CLOSENESS) && card.has(flag::LIVE);
        words[number as usize] > 0.0 || (is_close && admit(number, card))
    };
    let found = cards.all.iter().zip(0..).filter(|&(card, number)| is_found(card, number));
    found.map(|(card, number)| (number, score(card, number))).collect()
}
