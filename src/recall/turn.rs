//! What a turn is shown unasked: what is relevant, new to the prompt and within its budget.

use std::collections::HashSet;

use anyhow::Result;

use super::cards::{Number, flag};
use super::item::{Handle, Hit};
use super::question::Question;
use super::rank::Ranking;
use super::store::Store;
use super::weights::Weights;
use super::{search, traits, words};
use crate::clock::Clock;
use crate::text;

const CANDIDATES: usize = 40;
/// No item takes more than this, nor more than half of the budget.
const ITEM_TOKENS: usize = 120;
/// An item must hold this share of what the message is about…
const LEAST_SHARE: f32 = 0.25;
/// …or, of a long message, as much as this many words that occur nowhere else.
const ENOUGH_WORDS: f32 = 1.2;
/// It must also score this share of the best.
const LEAST_OF_BEST: f32 = 0.35;
/// What the words of the last turn and of the one before count for in a follow-up.
const CARRIED: [f32; 2] = [0.4, 0.4];

pub struct Recall<'a> {
    pub text: &'a str,
    /// What was said before it, oldest first.
    pub earlier: Vec<&'a str>,
    /// The keys of what the prompt holds already.
    pub exclude: &'a HashSet<String>,
    /// In [`text::tokens`], for the hits' lines.
    pub budget: usize,
}

pub fn recall(store: &Store, weights: &Weights, turn: &Recall<'_>, clock: &Clock) -> Result<Vec<Hit>> {
    let mut question = Question::read(store, weights, turn.text, clock.today())?;
    let words = words::split(turn.text);
    let subjects = question.terms.iter().filter(|term| !term.slight).count();
    // "What did we do yesterday?" has no subject but its day. "See you tomorrow" asks nothing.
    let by_date = subjects == 0 && !question.periods.is_empty() && traits::is_request(&words);
    let follows = traits::is_follow_up(&words, subjects);
    if follows {
        for (text, weight) in turn.earlier.iter().rev().zip(CARRIED) {
            question.carry(store, &text::clip(text, ITEM_TOKENS), weight)?;
        }
    } else if subjects == 0 && !by_date && question.speakers.is_empty() {
        return Ok(Vec::new());
    }
    let mut shown = HashSet::new();
    for key in turn.exclude {
        shown.extend(store.with_handle(Handle::Id, key)?);
    }
    let ranking = Ranking::new(&store.cards, &question, weights);
    let hidden = flag::PROPOSED | flag::SUPERSEDED | flag::OUTSIDE;
    // Notes in the prompt still set the standard, or a repeated question would bring ever worse ones.
    let admit =
        |number, card: &super::cards::Card| !card.has(hidden) && (card.kind.is_some() || !shown.contains(&number));
    let mut ranked = ranking.best(CANDIDATES, false, admit);
    ranked.retain(|ranked| {
        (by_date && ranking.in_period(store.cards.get(ranked.number)) >= 1.0) || is_relevant(&ranking, ranked.number)
    });
    let least = ranked.first().map_or(0.0, |best| best.score * LEAST_OF_BEST);
    let mut hits = search::current(store, &ranking, ranked, None)?;
    // Ranking holds the assistant's words back, but the answer that it once gave may be what is needed.
    let least = |number| if ranking.is_advice(store.cards.get(number)) { least / 2.0 } else { least };
    hits.retain(|(number, hit)| hit.score >= least(*number) && !hit.outside);
    shown.extend(hits.iter().map(|(number, _)| *number).filter(|&number| store.cards.get(number).kind.is_some()));

    let (mut chosen, mut left) = (Vec::<Hit>::new(), turn.budget);
    let mut texts = HashSet::from([text::normalize(turn.text)]);
    for (number, mut hit) in hits {
        let is_quoted = store.with_handle(Handle::Quotes, &hit.key)?.iter().any(|note| shown.contains(note));
        if turn.exclude.contains(&hit.key) || is_quoted || is_bare_question(&ranking, number, &hit) {
            continue;
        }
        hit.text = best_passage(&hit.text, &ranking, ITEM_TOKENS.min(turn.budget / 2));
        let cost = text::tokens(&hit.line(clock)) + 1;
        if cost <= left && texts.insert(text::normalize(&hit.text)) {
            left -= cost;
            chosen.push(hit);
        }
    }
    Ok(chosen)
}

/// Whether an item, with the message before it, holds enough of what the message is about.
fn is_relevant(ranking: &Ranking<'_>, number: Number) -> bool {
    let card = ranking.cards.get(number);
    let has_subject = ranking.question.terms.iter().any(|term| !term.slight && !term.carried);
    let (mut held, mut whole) = (0.0, 0.0);
    for (term, worth) in ranking.question.terms.iter().zip(&ranking.worth) {
        if !term.slight && term.carried != has_subject {
            whole += worth;
            if term.is_in(number)
                || term.link_in(number).is_some()
                || (card.kind.is_none() && term.is_in(card.previous))
            {
                held += worth;
            } else if term.is_suggested_in(number) {
                held += worth / 2.0;
            }
        }
    }
    let is_named = ranking.question.speakers.contains(&card.speaker);
    is_named || (held > 0.0 && held >= (whole * LEAST_SHARE).min(ranking.rarest * ENOUGH_WORDS))
}

/// An earlier "when is Ana's birthday?" matches well and tells nothing.
fn is_bare_question(ranking: &Ranking<'_>, number: Number, hit: &Hit) -> bool {
    let card = ranking.cards.get(number);
    card.kind.is_none() && card.length <= 5 && words::split(&hit.text).iter().all(|word| word.asked)
}

/// The run of sentences within `budget` that holds most of the question.
pub fn best_passage(whole: &str, ranking: &Ranking<'_>, budget: usize) -> String {
    if text::tokens(whole) <= budget {
        return whole.into();
    }
    let pieces = text::pieces(whole, (budget / 3).max(1));
    let terms = &ranking.question.terms;
    let found = |piece: &&str| {
        let stems: HashSet<String> =
            words::split(piece).iter().flat_map(|word| word.terms(ranking.question.language)).collect();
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
        (held.map(|term| ranking.worth[term] * if found[start][term] { 1.01 } else { 1.0 }).sum::<f32>(), start, end)
    });
    let (_, start, end) = windows.rev().max_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or_default();
    let cut = |is_cut: bool| if is_cut { "…" } else { "" };
    [cut(start > 0), pieces[start..end].concat().trim(), cut(end < pieces.len())].concat()
}
