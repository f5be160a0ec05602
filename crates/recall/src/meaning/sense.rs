//! What the models have made of one question.

use std::collections::HashMap;
use std::sync::Mutex;

use crab_store::mutex::lock;

use super::ruler::{Rounded, Ruler};
use crate::cards::Card;

/// The default has neither vectors nor a reranker, and leaves the ranking to keywords.
#[derive(Default)]
pub struct Sense {
    asked: Option<(Ruler, Rounded)>,
    /// By the passage's key. It is NaN for one that the model refused.
    closeness: HashMap<i64, f32>,
    /// The texts that the last ranking wanted verdicts on. Nothing unless there is a reranker.
    shortlist: Option<Mutex<Vec<String>>>,
    /// By text, the log of the odds that it answers.
    verdicts: HashMap<String, f32>,
}

impl Sense {
    pub(super) fn asking(ruler: &Ruler, question: &[f32], rows: usize) -> Self {
        Self {
            asked: Some((ruler.clone(), ruler.round(question))),
            closeness: HashMap::with_capacity(rows),
            ..Self::default()
        }
    }

    /// A passage is as close as its closest piece.
    pub(super) fn note(&mut self, key: i64, closeness: f32) {
        self.closeness.entry(key).and_modify(|best| *best = best.max(closeness)).or_insert(closeness);
    }

    /// Takes in a vector that was made after the file was read.
    pub fn add(&mut self, key: i64, vector: &[f32]) {
        if let Some((ruler, asked)) = &self.asked {
            let rounded = ruler.round(vector);
            self.note(key, ruler.closeness(asked, rounded.scale, &rounded.bytes));
        }
    }

    pub fn knows(&self, key: i64) -> bool {
        self.closeness.contains_key(&key)
    }

    pub fn has_vectors(&self) -> bool {
        !self.closeness.is_empty()
    }

    pub(crate) fn closeness(&self, card: &Card) -> Option<f32> {
        self.closeness.get(&card.passage).copied().filter(|closeness| !closeness.is_nan())
    }

    /// From now on a ranking leaves a [`Self::shortlist`].
    pub fn expect_verdicts(&mut self) {
        self.shortlist = Some(Mutex::default());
    }

    pub(crate) fn expects_verdicts(&self) -> bool {
        self.shortlist.is_some()
    }

    pub fn shortlist(&self) -> Vec<String> {
        self.shortlist.as_ref().map(|texts| lock(texts).clone()).unwrap_or_default()
    }

    /// Takes a reranker's score for each text. Some give the log of the odds, and others a probability.
    pub fn take_verdicts(&mut self, texts: Vec<String>, scores: &[f32]) {
        let are_probabilities = scores.iter().all(|score| (0.0..=1.0).contains(score));
        let odds = |&score: &f32| if are_probabilities { (score / (1.0 - score)).ln() } else { score };
        self.verdicts = texts.into_iter().zip(scores.iter().map(|score| odds(score).clamp(-12.0, 12.0))).collect();
    }

    /// Nothing unless there is one for each. The texts become the shortlist.
    pub(crate) fn verdicts_on(&self, texts: Vec<String>) -> Option<Vec<f32>> {
        let verdicts = texts.iter().map(|text| self.verdicts.get(text).copied()).collect();
        *lock(self.shortlist.as_ref()?) = texts;
        verdicts
    }
}
