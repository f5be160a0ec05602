//! What a turn is shown unasked: what is relevant, new to the prompt and within its budget.

use std::collections::HashSet;

use anyhow::Result;

use super::cards::{Card, Number, flag};
use super::item::{Handle, Hit};
use super::question::{Question, Term};
use super::rank::Ranking;
use super::store::Store;
use super::weights::Weights;
use super::{passage, search, traits, words};
use crab_store::clock::Clock;
use crab_store::text;

const CANDIDATES: usize = 40;
const FEW_WORDS: u32 = 5;
/// No item takes more than this, nor more than half of the budget.
const ITEM_TOKENS: usize = 120;
/// An item must hold this share of what the message is about…
const LEAST_SHARE: f32 = 0.25;
/// …or, of a long message, as much as this many words that occur nowhere else.
const ENOUGH_WORDS: f32 = 1.2;
/// It must also score this share of the best.
const LEAST_OF_BEST: f32 = 0.35;
/// What the words of the last utterances count for in a follow-up, latest first.
const CARRIED: [f32; 4] = [0.4, 0.4, 0.2, 0.2];
const CARRIED_TOKENS: usize = 40;

pub struct Recall<'a> {
    pub text: &'a str,
    /// What was said before it, oldest first.
    pub earlier: Vec<&'a str>,
    /// The keys of what the prompt holds already.
    pub exclude: &'a HashSet<String>,
    /// In [`text::tokens`], for the hits' lines.
    pub budget: usize,
}

impl Recall<'_> {
    /// "Hello" and "thanks" are known to recall nothing before the index is read.
    pub(super) fn asks_nothing(&self) -> bool {
        let words = words::split(self.text);
        let language = words::language_of(&words);
        !traits::is_request(&words)
            && words.iter().enumerate().all(|(at, word)| word.is_function(language) && (at == 0 || !word.capital))
    }
}

pub fn recall(store: &Store, weights: &Weights, turn: &Recall<'_>, clock: &Clock) -> Result<Vec<Hit>> {
    let mut question = Question::read(store, weights, turn.text, clock.today())?;
    let words = words::split(turn.text);
    let subjects = question.terms.iter().filter(|term| !term.slight).count();
    // "What did we do yesterday?" has no subject but its day. "See you tomorrow" asks nothing.
    let by_date = subjects == 0 && question.period.is_named() && traits::is_request(&words);
    let follows = traits::is_follow_up(&words, subjects);
    if follows {
        for (text, weight) in turn.earlier.iter().rev().zip(CARRIED) {
            question.carry(store, &text::clip(text, CARRIED_TOKENS), weight)?;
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
    let admit = |number, card: &Card| !card.has(hidden) && (card.kind.is_some() || !shown.contains(&number));
    let mut ranked = ranking.best(CANDIDATES, false, admit);
    ranked.retain(|ranked| {
        (by_date && question.period.fit(store.cards.get(ranked.number)) >= 1.0) || is_relevant(&ranking, ranked.number)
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
        hit.text = passage::best(&hit.text, &ranking, ITEM_TOKENS.min(turn.budget / 2));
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
    // A message takes up a question just before it, and what was stated only if it says more than "noted".
    let is_taken_up = |term: &Term| {
        let is_asked = term.is_asked_in(card.previous)
            || (card.speaker != 0 && term.is_asked_in(ranking.cards.get(card.previous).previous));
        card.kind.is_none() && (is_asked || (card.length > FEW_WORDS && term.is_in(card.previous)))
    };
    let (mut held, mut whole) = (0.0, 0.0);
    for (term, worth) in ranking.question.terms.iter().zip(&ranking.worth) {
        if !term.slight && term.carried != has_subject {
            whole += worth;
            if term.is_in(number) || term.link_in(number).is_some() || is_taken_up(term) {
                held += worth;
            } else if term.is_suggested_in(number) {
                held += worth / 2.0;
            }
        }
    }
    match ranking.question.speakers.contains(&card.speaker) {
        true => held > 0.0 || !has_subject,
        false => held > 0.0 && held >= (whole * LEAST_SHARE).min(ranking.rarest * ENOUGH_WORDS),
    }
}

/// An earlier "when is Ana's birthday?" matches well and tells nothing.
fn is_bare_question(ranking: &Ranking<'_>, number: Number, hit: &Hit) -> bool {
    let card = ranking.cards.get(number);
    card.kind.is_none() && card.length <= FEW_WORDS && words::split(&hit.text).iter().all(|word| word.asked)
}
