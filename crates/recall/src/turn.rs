//! What a turn is shown unasked: what is relevant, new to the prompt and within its budget.

use std::collections::HashSet;

use anyhow::Result;
use crab_store::clock::Clock;
use crab_store::text;

use super::candidates::{self, Keywords, Question};
use super::choose::{self, Prompt};
use super::rerank::rerank;
use super::{Card, Handle, Hit, Store, Weights, flag, traits, words};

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
    let mut prompt = Prompt { message: turn.text, keys: turn.exclude, items: HashSet::new(), budget: turn.budget };
    for key in turn.exclude {
        prompt.items.extend(store.with_handle(Handle::Id, key)?);
    }
    let hidden = flag::PROPOSED | flag::SUPERSEDED | flag::OUTSIDE;
    // Notes in the prompt still set the standard, or a repeated question would bring ever worse ones.
    let admit = |number, card: &Card| !card.has(hidden) && (card.kind.is_some() || !prompt.items.contains(&number));

    let keywords = Keywords::new(&store.cards, &question, weights);
    let candidates = candidates::relevant(&keywords, by_date, admit);
    let best = candidates.first().map_or(0.0, |best| best.score);
    let ranked = rerank(store, candidates, None)?;
    choose::fitting(store, &keywords, ranked, best, prompt, clock)
}
