//! The last step: which of the ranked items are shown, and how much of each.

use std::collections::HashSet;

use anyhow::Result;
use crab_store::clock::Clock;
use crab_store::text;

use super::candidates::Keywords;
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
    ranked.retain(|Ranked { number, hit }| hit.score >= least(*number) && !hit.outside);
    prompt.items.extend(ranked.iter().map(|ranked| ranked.number).filter(|&number| card(number).kind.is_some()));

    let (mut chosen, mut left) = (Vec::new(), prompt.budget);
    let mut texts = HashSet::from([text::normalize(prompt.message)]);
    for Ranked { number, mut hit } in ranked {
        let is_quoted = store.with_handle(Handle::Quotes, &hit.key)?.iter().any(|note| prompt.items.contains(note));
        if prompt.keys.contains(&hit.key) || is_quoted || is_bare_question(card(number), &hit) {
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

/// The run of sentences within `budget` that holds most of the question.
fn best_passage(whole: &str, keywords: &Keywords<'_>, budget: usize) -> String {
    if text::tokens(whole) <= budget {
        return whole.into();
    }
    let pieces = text::pieces(whole, (budget / 3).max(1));
    let terms = &keywords.question.terms;
    let found = |piece: &&str| {
        let stems: HashSet<String> =
            words::split(piece).iter().flat_map(|word| word.terms(keywords.question.language)).collect();
        terms.iter().map(|term| term.stems.iter().any(|stem| stems.contains(stem))).collect()
    };
    let found: Vec<Vec<bool>> = pieces.iter().map(found).collect();
    let windows = (0..pieces.len()).map(|start| {
        let mut spent = 0;
        let fits = pieces[start..].iter().take_while(|piece| {
            spent += text::tokens(piece);
            spent <= budget
        });
        let end = start + fits.count().max(1);
        let held = (0..terms.len()).filter(|&term| found[start..end].iter().any(|piece| piece[term]));
        // Of equal windows, the one that starts on a match also holds what follows from it.
        (held.map(|term| keywords.worth[term] * if found[start][term] { 1.01 } else { 1.0 }).sum::<f32>(), start, end)
    });
    let (_, start, end) = windows.rev().max_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or_default();
    let cut = |is_cut: bool| if is_cut { "…" } else { "" };
    [cut(start > 0), pieces[start..end].concat().trim(), cut(end < pieces.len())].concat()
}
