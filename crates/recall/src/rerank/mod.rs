//! The second step: the candidates are read and put in their final order.

mod corrections;
mod links;
mod variety;
mod verdicts;

use anyhow::Result;

pub use corrections::{Ranked, read};
pub use variety::by_day;
pub use verdicts::QUESTION_TOKENS;

use super::candidates::{Candidate, Keywords};
use super::cards::Day;
use super::meaning::Sense;
use super::{Card, Number, Store};

/// Best first, and each item once. What joins by a link is admitted as the candidates were.
pub fn rerank(
    store: &Store,
    keywords: &Keywords<'_>,
    sense: &Sense,
    mut candidates: Vec<Candidate>,
    as_of: Option<Day>,
    admit: impl Fn(Number, &Card) -> bool,
) -> Result<Vec<Ranked>> {
    let verdicts = verdicts::weigh(store, keywords, sense, &mut candidates)?;
    let mut ranked = corrections::read(store, candidates, as_of)?;
    ranked.iter_mut().for_each(|ranked| ranked.verdict = verdicts.get(&ranked.number).copied());
    ranked.extend(links::follow(store, keywords, sense, &ranked, admit)?);
    corrections::put_in_order(&mut ranked);
    variety::prefer(keywords, &mut ranked);
    corrections::put_in_order(&mut ranked);
    Ok(ranked)
}
