//! Whether an item is worth showing unasked. Something always ranks first, and that does not make it relevant.

use super::blend::LEAST_CLOSENESS;
use super::keywords::Keywords;
use super::question::Term;
use crate::cards::Number;
use crate::meaning::Sense;

/// An item must hold this share of what the message is about…
const LEAST_SHARE: f32 = 0.25;
/// …or, of a long message, as much as this many words that occur nowhere else.
const ENOUGH_WORDS: f32 = 1.2;
/// With this share, it counts whatever its vector says.
const SURE_SHARE: f32 = 0.6;
/// What holding every word is worth, in closeness.
const WORDS_WORTH: f32 = 2.0;
/// A reranker's usual verdict on what is only on the subject, and what each step from it is worth in closeness.
pub const USUAL_VERDICT: f32 = -4.0;
const VERDICT_WORTH: f32 = 0.15;

pub fn is_relevant(keywords: &Keywords<'_>, sense: &Sense, number: Number, verdict: Option<f32>) -> bool {
    let (card, question) = (keywords.cards.get(number), keywords.question);
    let (held, whole) = held(keywords, number);
    let by_words = match question.speakers.contains(&card.speaker) {
        true => held > 0.0 || question.subjects().next().is_none(),
        false => held > 0.0 && held >= (whole * LEAST_SHARE).min(keywords.rarest * ENOUGH_WORDS),
    };
    let Some(closeness) = sense.closeness(card) else { return by_words };
    let share = if held > 0.0 { held / whole } else { 0.0 };
    let by_meaning = closeness + verdict.map_or(0.0, |verdict| VERDICT_WORTH * (verdict - USUAL_VERDICT));
    // The more items there are, the closer the closest comes by chance.
    let enough = (0.5 + 0.55 * (keywords.cards.live() as f32).ln()).clamp(LEAST_CLOSENESS, 5.5);
    // The vector of "and her birthday?" says little.
    let is_sure = share >= SURE_SHARE || question.terms.iter().any(|term| term.carried);
    (by_words && (is_sure || by_meaning + WORDS_WORTH >= enough)) || by_meaning + WORDS_WORTH * share >= enough
}

/// How much of what the message is about an item holds, with the message before it, and how much there is.
fn held(keywords: &Keywords<'_>, number: Number) -> (f32, f32) {
    let card = keywords.cards.get(number);
    let has_subject = keywords.question.subjects().next().is_some();
    // A message takes up a question just before it, and what was stated only if it says more than "noted".
    let is_taken_up = |term: &Term| {
        let is_asked = term.is_asked_in(card.previous)
            || (card.speaker != 0 && term.is_asked_in(keywords.cards.get(card.previous).previous));
        card.kind.is_none() && (is_asked || (!card.is_brief() && term.is_in(card.previous)))
    };
    let (mut held, mut whole) = (0.0, 0.0);
    for (term, worth) in keywords.question.terms.iter().zip(&keywords.worth) {
        if !term.slight && term.carried != has_subject {
            whole += worth;
            if term.is_in(number) || term.link_in(number).is_some() || is_taken_up(term) {
                held += worth;
            } else if term.is_derived_in(number) {
                held += worth / 2.0;
            }
        }
    }
    (held, whole)
}
