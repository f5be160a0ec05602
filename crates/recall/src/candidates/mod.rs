//! The first step: the items that may bear on a question, found without reading any of them.

mod blend;
mod keywords;
mod period;
mod question;
mod relevance;

pub use keywords::Keywords;
pub use question::Question;
pub use relevance::{USUAL_VERDICT, is_relevant};

use super::meaning::Sense;
use super::{Card, Number};

pub struct Candidate {
    pub number: Number,
    pub score: f32,
    /// The signals that found it.
    pub why: Vec<String>,
}

/// Each admitted item that matches, with its score. With `listing`, every admitted item does.
pub fn scores(
    keywords: &Keywords<'_>,
    sense: &Sense,
    listing: bool,
    admit: impl Fn(Number, &Card) -> bool,
) -> Vec<(Number, f32)> {
    let by_words = keywords.scores(listing, &admit);
    if sense.has_vectors() && !listing { blend::with_meaning(keywords, sense, &by_words, admit) } else { by_words }
}

/// The best `limit`, best first. Of equals, the newest comes first.
pub fn best(keywords: &Keywords<'_>, sense: &Sense, mut scored: Vec<(Number, f32)>, limit: usize) -> Vec<Candidate> {
    let age = |number: Number| (keywords.cards.get(number).day, number);
    let order = |a: &(Number, f32), b: &(Number, f32)| b.1.total_cmp(&a.1).then_with(|| age(b.0).cmp(&age(a.0)));
    if scored.len() > limit {
        scored.select_nth_unstable_by(limit, order);
        scored.truncate(limit);
    }
    scored.sort_by(order);
    let explained = |(number, score)| {
        let closeness =
            sense.closeness(keywords.cards.get(number)).map(|it| format!("embed: {it:.1} close in meaning"));
        Candidate { number, score, why: keywords.why(number).into_iter().chain(closeness).collect() }
    };
    scored.into_iter().map(explained).collect()
}
