//! What a turn is shown unasked: what is relevant, new to the prompt and within its budget.

use std::collections::HashSet;

use anyhow::Result;
use crab_store::clock::Clock;
use crab_store::text;

use super::candidates::{self, Keywords, Question, is_relevant};
use super::choose::{self, Prompt};
use super::meaning::Sense;
use super::mention::{may_be_mentioned, mentions};
use super::{Card, Handle, Hit, Store, Weights, flag, rerank, traits, words};

/// What the words of the last utterances count for in a follow-up, latest first.
const CARRIED: [f32; 4] = [0.4, 0.4, 0.2, 0.2];
const CARRIED_TOKENS: usize = 40;
/// How many a turn considers, and how many if it asks about whole days.
const CANDIDATES: usize = 40;
const OF_DAYS: usize = 400;
const GOOD_VERDICT: f32 = 4.0;
/// Someone else's text is mentioned if it scores this share of the best memory.
const LEAST_TO_MENTION: f32 = 0.5;

pub struct Recall<'a> {
    pub text: &'a str,
    /// What was said before it, oldest first.
    pub earlier: Vec<&'a str>,
    /// The keys of what the prompt holds already.
    pub exclude: &'a HashSet<String>,
    /// In [`text::tokens`], for the hits' lines.
    pub budget: usize,
}

/// "Hello" and "thanks" are known to recall nothing before the index is read or a model is asked.
pub fn asks_nothing(message: &str) -> bool {
    let words = words::split(message);
    let language = words::language_of(&words);
    !traits::is_request(&words)
        && words.iter().enumerate().all(|(at, word)| word.is_function(language) && (at == 0 || !word.capital))
}

pub fn recall(store: &Store, weights: &Weights, turn: &Recall<'_>, sense: &Sense, clock: &Clock) -> Result<Vec<Hit>> {
    let mut question = Question::read(store, weights, turn.text, clock.today())?;
    let words = words::split(turn.text);
    let subjects = question.subjects().count();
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
    // A message with no subject of its own has no meaning to compare.
    let no_sense = Sense::default();
    let sense = if subjects == 0 { &no_sense } else { sense };
    let mut prompt =
        Prompt { message: turn.text, keys: turn.exclude, items: HashSet::new(), budget: turn.budget, by_date };
    for key in turn.exclude {
        prompt.items.extend(store.with_handle(Handle::Id, key)?);
    }
    // Notes in the prompt still set the standard, or a repeated question would bring ever worse ones.
    let admit = |number, card: &Card| {
        !card.has(flag::PROPOSED | flag::SUPERSEDED)
            && (!card.has(flag::OUTSIDE) || may_be_mentioned(card))
            && (card.kind.is_some() || !prompt.items.contains(&number))
    };
    let keywords = Keywords::new(&store.cards, &question, weights);
    let is_relevant = |number, verdict| {
        (by_date && question.period.fit(store.cards.get(number)) >= 1.0)
            || is_relevant(&keywords, sense, number, verdict)
    };
    let scored = candidates::scores(&keywords, sense, false, admit).into_iter();
    let (outside, own) = scored.partition(|&(number, _)| store.cards.get(number).has(flag::OUTSIDE));

    let mut candidates = candidates::best(&keywords, sense, own, if by_date { OF_DAYS } else { CANDIDATES });
    // The reranker is not kept waiting on what its best verdict could not save.
    candidates.retain(|it| is_relevant(it.number, sense.expects_verdicts().then_some(GOOD_VERDICT)));
    let mut ranked = rerank::rerank(store, &keywords, sense, candidates, None, admit)?;
    let kept = ranked.iter().filter(|it| is_relevant(it.number, it.verdict));
    let kept: HashSet<_> = kept.map(|it| it.number).collect();
    ranked.retain(|it| !it.hit.outside && it.led_from.iter().chain([&it.number]).any(|number| kept.contains(number)));
    let best = ranked.first().map_or(0.0, |best| best.hit.score);
    if by_date {
        rerank::by_day(&store.cards, &mut ranked);
    }

    let mut outside = candidates::best(&keywords, sense, outside, CANDIDATES);
    outside.retain(|it| it.score >= best * LEAST_TO_MENTION && is_relevant(it.number, None));
    let mentions = mentions(store, &keywords, outside, &prompt.items)?;
    let cost: usize = mentions.iter().map(|mention| text::tokens(&mention.line(clock)) + 1).sum();
    prompt.budget = prompt.budget.saturating_sub(cost);
    let mut hits = choose::fitting(store, &keywords, ranked, best, prompt, clock)?;
    let (first, last): (Vec<_>, Vec<_>) = mentions.into_iter().partition(|mention| mention.score > best);
    hits.splice(..0, first);
    hits.extend(last);
    Ok(hits)
}
