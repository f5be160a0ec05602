//! The reranker's part: it reads the question together with each of the best candidates.

use std::collections::HashMap;

use anyhow::Result;
use crab_store::text;

use crate::candidates::{Candidate, Keywords, USUAL_VERDICT};
use crate::excerpt::best_passage;
use crate::language::ENGLISH;
use crate::meaning::Sense;
use crate::{Number, Store, words};

/// What the built-in reranker reads in about 0.3 seconds on two cores, questions included.
const ALL_TOKENS: usize = 1350;
const MOST_TEXTS: usize = 20;
pub const QUESTION_TOKENS: usize = 48;
const TEXT_TOKENS: usize = 72;
const BEFORE_TOKENS: usize = 24;

/// Reorders the candidates if `sense` has the verdicts, and returns those. Each place keeps its score.
pub fn weigh(
    store: &Store,
    keywords: &Keywords<'_>,
    sense: &Sense,
    candidates: &mut [Candidate],
) -> Result<HashMap<Number, f32>> {
    let question = &keywords.question.text;
    let (mut texts, mut spent) = (Vec::new(), 0);
    for candidate in candidates.iter().take(if sense.expects_verdicts() { MOST_TEXTS } else { 0 }) {
        let shown = shown(store, keywords, candidate.number)?;
        spent += text::tokens(question).min(QUESTION_TOKENS) + text::tokens(&shown) + 4;
        if spent > ALL_TOKENS {
            break;
        }
        texts.push(shown);
    }
    let Some(verdicts) = sense.verdicts_on(texts.clone()).filter(|all| !all.is_empty()) else {
        return Ok(HashMap::new());
    };
    let (mut sorted, mut counted) = (verdicts.clone(), HashMap::new());
    sorted.sort_by(|a, b| b.total_cmp(a));
    let (judged, is_asked_in_english) = (&mut candidates[..verdicts.len()], is_english(question));
    let scores: Vec<f32> = judged.iter().map(|candidate| candidate.score).collect();
    for (at, (candidate, &verdict)) in judged.iter_mut().zip(&verdicts).enumerate() {
        // Many rerankers know only English. They may raise other text, and never sink it.
        let is_trusted = is_asked_in_english && is_english(&texts[at]);
        candidate.score *=
            (keywords.weights.verdict * if is_trusted { verdict } else { verdict.max(sorted[at]) }).exp();
        candidate.why.push(format!("rerank: {verdict:.1}, from place {}", at + 1));
        counted.insert(candidate.number, if is_trusted { verdict } else { verdict.max(USUAL_VERDICT) });
    }
    judged.sort_by(|a, b| b.score.total_cmp(&a.score));
    judged.iter_mut().zip(scores).for_each(|(candidate, score)| candidate.score = score);
    Ok(counted)
}

/// An item's best part. Between people it follows the end of the message before, which it may be answering.
fn shown(store: &Store, keywords: &Keywords<'_>, number: Number) -> Result<String> {
    let (card, hit) = (store.cards.get(number), store.hit(number)?);
    let own = text::one_line(&best_passage(&hit.text, keywords, TEXT_TOKENS));
    if card.speaker == 0 {
        return Ok(own);
    }
    let before = (card.previous != 0).then(|| store.hit(card.previous)).transpose()?.map(|before| {
        let (sentences, mut spent) = (text::sentences(&before.text), 0);
        let fit = sentences.iter().rev().take_while(|sentence| {
            spent += text::tokens(sentence);
            spent <= BEFORE_TOKENS
        });
        let end = sentences[sentences.len().saturating_sub(fit.count().max(1))..].concat();
        format!("{}: {}\n", before.origin, text::clip(end.trim(), BEFORE_TOKENS))
    });
    Ok(format!("{}{}: {own}", before.unwrap_or_default(), hit.origin))
}

/// In doubt, it is not.
fn is_english(text: &str) -> bool {
    let words = words::split(text);
    let foreign = text.chars().filter(|letter| letter.is_alphabetic() && !letter.is_ascii()).count();
    words::language_of(&words) == ENGLISH
        && words.iter().any(|word| word.is_function(ENGLISH))
        && foreign * 50 < text.len()
}
