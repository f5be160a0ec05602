//! The last step: which of the ranked items are shown, and how much of each.

use std::collections::HashSet;

use anyhow::Result;
use crab_store::clock::Clock;
use crab_store::text;

use super::candidates::Keywords;
use super::excerpt::best_passage;
use super::rerank::Ranked;
use super::{Card, Handle, Hit, Number, Store, words};

/// In a turn no item takes more than this, nor more than half of the budget.
const ITEM_TOKENS: usize = 120;
/// It must score this share of the best candidate.
const LEAST_OF_BEST: f32 = 0.35;

/// What a turn's prompt holds already, and the room that it has.
pub struct Prompt<'a> {
    pub message: &'a str,
    pub keys: &'a HashSet<String>,
    /// The items with those keys.
    pub items: HashSet<Number>,
    pub budget: usize,
    /// The message asks what happened on some days, and having asked something is such a thing.
    pub by_date: bool,
}

/// For a search: the first `limit`, each cut to `tokens_each`.
pub fn first(keywords: &Keywords<'_>, ranked: Vec<Ranked>, limit: usize, tokens_each: usize) -> Vec<Hit> {
    let cut = |Ranked { hit, .. }| Hit { text: best_passage(&hit.text, keywords, tokens_each), ..hit };
    ranked.into_iter().take(limit).map(cut).collect()
}

/// For a turn: those that come near the `best` score, tell the prompt something new, and fit into it.
pub fn fitting(
    store: &Store,
    keywords: &Keywords<'_>,
    mut ranked: Vec<Ranked>,
    best: f32,
    mut prompt: Prompt<'_>,
    clock: &Clock,
) -> Result<Vec<Hit>> {
    let card = |number| store.cards.get(number);
    // The assistant's words score less, but the answer that it once gave may be what is needed.
    let least = |number| best * LEAST_OF_BEST / if keywords.is_advice(card(number)) { 2.0 } else { 1.0 };
    ranked.retain(|Ranked { number, hit, .. }| hit.score >= least(*number));
    prompt.items.extend(ranked.iter().map(|ranked| ranked.number).filter(|&number| card(number).kind.is_some()));

    let (mut chosen, mut left) = (Vec::new(), prompt.budget);
    let mut texts = HashSet::from([text::normalize(prompt.message)]);
    for Ranked { number, mut hit, .. } in ranked {
        let is_quoted = store.with_handle(Handle::Quotes, &hit.key)?.iter().any(|note| prompt.items.contains(note));
        let tells_nothing = !prompt.by_date && is_bare_question(card(number), &hit);
        if prompt.keys.contains(&hit.key) || is_quoted || tells_nothing {
            continue;
        }
        hit.text = best_passage(&hit.text, keywords, ITEM_TOKENS.min(prompt.budget / 2));
        let cost = text::tokens(&hit.line(clock)) + 1;
        if cost <= left && texts.insert(text::normalize(&hit.text)) {
            left -= cost;
            chosen.push(hit);
        }
    }
    Ok(chosen)
}

/// An earlier "when is Ana's birthday?" matches well and tells nothing.
fn is_bare_question(card: &Card, hit: &Hit) -> bool {
    card.kind.is_none() && card.is_brief() && words::split(&hit.text).iter().all(|word| word.asked)
}
