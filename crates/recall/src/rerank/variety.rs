//! A question that needs several memories is badly served by one memory several times.

use std::collections::{HashMap, HashSet};

use crab_store::memory::Kind;

use super::corrections::{Ranked, put_in_order};
use crate::candidates::Keywords;
use crate::cards::Cards;

/// Further down, nothing is shown.
const DEPTH: usize = 40;
/// Texts that share this much of their words say the same.
const SAME: f32 = 0.8;

/// Lowers what comes from a note that ranks higher already, or repeats what does.
pub fn prefer(keywords: &Keywords<'_>, ranked: &mut [Ranked]) {
    let mut above: Vec<(Option<u32>, HashSet<&str>)> = Vec::new();
    for Ranked { number, hit, .. } in ranked.iter_mut().take(DEPTH) {
        let card = keywords.cards.get(*number);
        let note = card.kind.filter(|kind| !matches!(kind, Kind::Journal | Kind::Event)).map(|_| card.file);
        let words: HashSet<&str> = hit.text.split_whitespace().take(60).collect();
        let is_same = |other: &HashSet<&str>| {
            let enough = (SAME * words.len().max(other.len()) as f32).ceil() as usize;
            // Most pairs differ early, so the count of what is missing stops once it is too high.
            words.len().min(other.len()) >= enough && words.difference(other).nth(words.len() - enough).is_none()
        };
        let repeats = above.iter().filter(|(file, other)| (note.is_some() && *file == note) || is_same(other)).count();
        hit.score *= (1.0 - keywords.weights.variety).powi(repeats as i32);
        above.push((note, words));
    }
}

/// For "what did I do last week?": each day gets its say before any gets a second.
pub fn by_day(cards: &Cards, ranked: &mut Vec<Ranked>) {
    // The last words of a day are mostly "thanks".
    ranked.iter_mut().for_each(|it| it.hit.score *= 1.0 + cards.get(it.number).length.min(8) as f32 / 40.0);
    put_in_order(ranked);
    let mut told = HashMap::new();
    ranked.sort_by_cached_key(|it| *told.entry(cards.get(it.number).day).and_modify(|times| *times += 1).or_insert(0));
}
