//! One score for notes, passages and messages: BM25 over an item's own words and those around
//! it, scaled by what the question says of who, when and what sort.

use super::question::{Question, Term};
use crate::cards::{Card, Cards, Number, flag};
use crate::posting::{Field, Posting, by_item, within};
use crate::weights::Weights;

/// Rarity is reckoned as if so many unrelated items were there too, or a new workspace would have none.
const UNSEEN_ITEMS: f32 = 50.0;
/// Words this near each other are a phrase.
const PHRASE_REACH: u16 = 3;
/// Saying a word again and again makes a message's neighbours no more about it.
const MOST_LENT: f32 = 2.0;
/// A word that occurs this often says nothing of a message's neighbours or its session.
const COMMON: usize = 5000;
const SHORT_ANSWER: u32 = 6;

/// Sums by item, which remember the items that they touched.
struct Tally {
    sums: Vec<f32>,
    touched: Vec<Number>,
}

impl Tally {
    fn new(size: usize) -> Self {
        Self { sums: vec![0.0; size], touched: Vec::new() }
    }

    fn add(&mut self, number: Number, amount: f32) {
        if number != 0 && amount > 0.0 {
            let sum = &mut self.sums[number as usize];
            if *sum == 0.0 {
                self.touched.push(number);
            }
            *sum += amount;
        }
    }

    fn drain(&mut self) -> impl Iterator<Item = (Number, f32)> {
        self.touched.drain(..).map(|number| (number, std::mem::take(&mut self.sums[number as usize])))
    }
}

fn rarity(among: usize, holders: usize) -> f32 {
    ((among as f32 + 1.0) / (holders as f32 + 0.5)).ln().max(0.01)
}

pub struct Keywords<'a> {
    pub cards: &'a Cards,
    pub question: &'a Question,
    pub weights: &'a Weights,
    /// Each term's weight times its rarity.
    pub worth: Vec<f32>,
    /// The rarity of a word that one item holds.
    pub rarest: f32,
}

impl<'a> Keywords<'a> {
    pub fn new(cards: &'a Cards, question: &'a Question, weights: &'a Weights) -> Self {
        let among = cards.live() + UNSEEN_ITEMS as usize;
        let worth = question.terms.iter().map(|term| {
            let linked = term.linked.iter().map(|(_, postings)| by_item(postings).count());
            term.weight * rarity(among, linked.fold(by_item(&term.postings).count(), usize::max).max(1))
        });
        Self { cards, question, weights, worth: worth.collect(), rarest: rarity(among, 1) }
    }

    /// Each admitted item that matches, with its score. With `listing`, an item needs no word.
    pub fn scores(&self, listing: bool, admit: impl Fn(Number, &Card) -> bool) -> Vec<(Number, f32)> {
        let mut scores = Tally::new(self.cards.all.len());
        let sessions = self.match_words(&mut scores);
        self.match_phrases(&mut scores);
        if listing || self.question.period.is_named() {
            for (card, number) in self.cards.all.iter().zip(0..).filter(|(card, _)| card.has(flag::LIVE)) {
                scores.add(
                    number,
                    if listing { 0.01 } else { 0.0 } + self.weights.period * self.question.period.fit(card),
                );
            }
        }
        let best_session = sessions.iter().copied().fold(f32::MIN_POSITIVE, f32::max);
        let mut scored = Vec::new();
        for (number, words) in scores.drain().filter(|&(number, _)| admit(number, self.cards.get(number))) {
            let card = self.cards.get(number);
            // A note has no conversation around it, and must not lose by that.
            let is_talk = card.kind.is_none() && !card.has(flag::DOCUMENT);
            let session = if is_talk { sessions[card.file as usize] / best_session } else { 1.0 };
            scored.push((number, words * self.lift(card) * (1.0 + self.weights.session * session)));
        }
        scored
    }

    /// What the question's who, when and what sort make of an item, as a factor.
    pub fn lift(&self, card: &Card) -> f32 {
        self.lifts(card).iter().map(|(_, lift)| lift).product()
    }

    /// Adds each item's BM25 score, and returns each session's.
    fn match_words(&self, scores: &mut Tally) -> Vec<f32> {
        let weights = self.weights;
        let files = self.cards.files;
        let (mut counts, mut in_session, mut sessions) =
            (Tally::new(self.cards.all.len()), Tally::new(files), vec![0.0; files]);
        let saturated = |count: f32| count * (weights.repetition + 1.0) / (count + weights.repetition);
        for (term, worth) in self.question.terms.iter().zip(&self.worth) {
            let linked = term.linked.iter().map(|(_, postings)| (postings, weights.other_name));
            let forms = [(&term.postings, 1.0), (&term.derived, weights.other_form)];
            for (postings, share) in forms.into_iter().chain(linked) {
                for places in by_item(postings) {
                    let (number, card) = (places[0].number, self.cards.get(places[0].number));
                    let (count, asked) = self.count(places, card, share);
                    counts.add(number, count);
                    if card.kind.is_none() && !card.has(flag::DOCUMENT) && postings.len() < COMMON {
                        self.lend(card, count, asked, &mut counts);
                        in_session.add(card.file, count);
                    }
                }
            }
            counts.drain().for_each(|(number, count)| scores.add(number, worth * saturated(count)));
            in_session.drain().for_each(|(file, count)| sessions[file as usize] += worth * saturated(count / 2.0));
        }
        sessions
    }

    /// What a term's occurrences in one item count for, and those in its questions alone.
    fn count(&self, places: &[Posting], card: &Card, share: f32) -> (f32, f32) {
        let weights = self.weights;
        let slope = if card.speaker != 0 { weights.length_between_people } else { weights.length };
        let (mut count, mut asked) = (0.0, 0.0);
        for place in places {
            asked += f32::from(place.field() == Field::Asked);
            count += match place.field() {
                Field::Told | Field::Asked if self.is_advice(card) => weights.assistant_word,
                Field::Told | Field::Asked => 1.0,
                Field::Label => weights.label,
                Field::Cue => weights.cue,
            };
        }
        let scale = share / (1.0 - slope + slope * self.cards.relative_length(card));
        (count * scale, asked * scale)
    }

    /// Lets the messages around a message share in its words.
    fn lend(&self, card: &Card, count: f32, asked: f32, counts: &mut Tally) {
        let (weights, cards) = (self.weights, self.cards);
        let (count, asked) = (count.min(MOST_LENT), asked.min(MOST_LENT));
        let (previous, next) = (cards.get(card.previous), cards.get(card.next));
        if card.has(flag::BY_ASSISTANT) {
            counts.add(card.previous, weights.echo * count);
            // After a long reply the owner mostly moves on. A few words answer its question.
            if next.length <= SHORT_ANSWER {
                counts.add(card.next, weights.answer * asked);
            }
        } else if card.speaker == 0 {
            counts.add(card.next, weights.nearby * count);
        } else {
            // People send several messages in a row, so the answer is the next by someone else.
            let answer = [card.next, next.next, cards.get(next.next).next]
                .into_iter()
                .find(|&later| cards.get(later).speaker != card.speaker);
            counts.add(answer.unwrap_or(0), weights.answer * asked);
            for neighbour in [previous.previous, card.previous, card.next, next.next] {
                counts.add(neighbour, weights.nearby * count);
            }
        }
    }

    /// The assistant's words, when the question is not about them.
    pub fn is_advice(&self, card: &Card) -> bool {
        card.has(flag::BY_ASSISTANT) && !card.has(flag::DOCUMENT) && !self.question.of_assistant
    }

    /// Words that are neighbours in the question count more where they are neighbours too.
    fn match_phrases(&self, scores: &mut Tally) {
        for (pair, worth) in self.question.terms.windows(2).zip(self.worth.windows(2)) {
            let mut seconds = by_item(&pair[1].postings).peekable();
            for first in by_item(&pair[0].postings) {
                while seconds.next_if(|second| second[0].number < first[0].number).is_some() {}
                let Some(second) = seconds.peek().filter(|second| second[0].number == first[0].number) else {
                    continue;
                };
                let is_near = |a: &Posting| {
                    let from = second.partition_point(|b| b.position() + PHRASE_REACH < a.position());
                    second.get(from).is_some_and(|b| b.position() <= a.position() + PHRASE_REACH)
                };
                if first.iter().any(is_near) {
                    scores.add(first[0].number, self.weights.phrase * 2.0 * worth[0].min(worth[1]));
                }
            }
        }
    }

    /// The factors that scale an item's score, by name.
    fn lifts(&self, card: &Card) -> [(&'static str, f32); 6] {
        let (weights, question) = (self.weights, self.question);
        let when = |holds: bool, weight: f32| if holds { 1.0 + weight } else { 1.0 };
        let named = question.speakers.iter().position(|&speaker| speaker == card.speaker);
        [
            ("the speaker is named", when(named.is_some(), weights.speaker / if named == Some(0) { 1.0 } else { 2.0 })),
            ("the date fits", 1.0 + weights.period * question.period.fit(card)),
            (
                "it tells when or how many",
                when(card.has(question.wanted) && !self.is_advice(card), weights.answer_type),
            ),
            ("it is a note", when(card.kind.is_some(), weights.note)),
            ("the assistant said it", when(self.is_advice(card), -weights.assistant)),
            ("it is done", when(card.has(flag::DONE), -weights.done)),
        ]
    }

    /// The signals that found an item.
    pub fn why(&self, number: Number) -> Vec<String> {
        let terms = &self.question.terms;
        let words = |label: &str, holds: &dyn Fn(&Term) -> bool| {
            let words: Vec<&str> = terms.iter().filter(|term| holds(term)).map(|term| term.word.as_str()).collect();
            (!words.is_empty()).then(|| format!("{label}: {}", words.join(", ")))
        };
        let card = self.cards.get(number);
        let is_cue = |term: &Term| within(&term.postings, number).iter().all(|place| place.field() == Field::Cue);
        let is_nearby = |term: &Term| card.kind.is_none() && (term.is_in(card.previous) || term.is_in(card.next));
        let matches = [
            words("words", &|term| !term.carried && !is_cue(term)),
            words("cues", &|term| !term.carried && term.is_in(number) && is_cue(term)),
            words("words like", &|term| !term.is_in(number) && term.is_derived_in(number)),
            words("words of earlier turns", &|term| term.carried && term.is_in(number)),
            words("words nearby", &|term| !term.is_in(number) && is_nearby(term)),
        ];
        let links = terms.iter().filter_map(|term| Some(format!("{} is {}", term.word, term.link_in(number)?)));
        let lifts = self.lifts(card).into_iter().filter(|(_, lift)| *lift > 1.0);
        matches.into_iter().flatten().chain(links).chain(lifts.map(|(name, _)| name.into())).collect()
    }
}
