//! The first step: the items that may bear on a question, found without reading any of them.

mod keywords;
mod period;
mod question;

pub use keywords::{Candidate, Keywords};
pub use question::Question;

use super::{Card, Number};
use question::Term;

/// How many a turn considers.
const FOR_A_TURN: usize = 40;
/// An item must hold this share of what the message is about…
const LEAST_SHARE: f32 = 0.25;
/// …or, of a long message, as much as this many words that occur nowhere else.
const ENOUGH_WORDS: f32 = 1.2;

/// Those that are worth showing unasked, best first. With `by_date`, so is all of the days that were asked about.
pub fn relevant(keywords: &Keywords<'_>, by_date: bool, admit: impl Fn(Number, &Card) -> bool) -> Vec<Candidate> {
    let is_dated = |number| by_date && keywords.question.period.fit(keywords.cards.get(number)) >= 1.0;
    let mut candidates = keywords.best(FOR_A_TURN, false, admit);
    candidates.retain(|candidate| is_dated(candidate.number) || is_relevant(keywords, candidate.number));
    candidates
}

/// Whether an item, with the message before it, holds enough of what the message is about.
fn is_relevant(keywords: &Keywords<'_>, number: Number) -> bool {
    let card = keywords.cards.get(number);
    let has_subject = keywords.question.terms.iter().any(|term| !term.slight && !term.carried);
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
    match keywords.question.speakers.contains(&card.speaker) {
        true => held > 0.0 || !has_subject,
        false => held > 0.0 && held >= (whole * LEAST_SHARE).min(keywords.rarest * ENOUGH_WORDS),
    }
}
