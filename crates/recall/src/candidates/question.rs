//! What a query asks for: its words, and the people and days that it names.

use std::collections::HashSet;

use anyhow::Result;
use crab_store::dates::{self, Lean};
use jiff::civil::Date;

use super::period::Period;
use crate::language::Language;
use crate::posting::{Field, Posting, within};
use crate::words::{self, Word};
use crate::{Number, Store, Weights, people, traits};

/// A pasted page is searched by its start and its end, where the request stands.
const MOST_CHARACTERS: usize = 4000;
const MOST_TERMS: usize = 48;
/// What words count for that have a signal of their own.
const SPEAKERS_NAME: f32 = 0.1;
const DATE_WORD: f32 = 0.5;
/// Fewer letters than this start too many unrelated words.
const SHORTEST_ROOT: usize = 4;

pub struct Term {
    pub word: String,
    pub weight: f32,
    pub postings: Vec<Posting>,
    /// Its other names, and where they occur.
    pub linked: Vec<(String, Vec<Posting>)>,
    /// Where longer and shorter forms of it occur: "mentor" for "mentorship".
    pub derived: Vec<Posting>,
    /// From an earlier turn.
    pub carried: bool,
    /// Too general, or too much about time, to make anything relevant alone.
    pub slight: bool,
    pub stems: Vec<String>,
}

impl Term {
    pub fn is_in(&self, number: Number) -> bool {
        !within(&self.postings, number).is_empty()
    }

    pub fn is_asked_in(&self, number: Number) -> bool {
        within(&self.postings, number).iter().any(|place| place.field() == Field::Asked)
    }

    pub fn is_derived_in(&self, number: Number) -> bool {
        !within(&self.derived, number).is_empty()
    }

    /// The other name under which an item holds it.
    pub fn link_in(&self, number: Number) -> Option<&str> {
        self.linked.iter().find(|(_, postings)| !within(postings, number).is_empty()).map(|(name, _)| name.as_str())
    }
}

#[derive(Default)]
pub struct Question {
    pub text: String,
    pub terms: Vec<Term>,
    pub speakers: Vec<u32>,
    pub period: Period,
    /// It is about what "you" said.
    pub of_assistant: bool,
    /// See [`traits::wanted`].
    pub wanted: u16,
    pub language: Language,
}

/// "Mel" is Melanie, but "Can you" is not Candice.
fn is_short_for(word: &Word, name: &str) -> bool {
    let folded = word.folded();
    let may_be_short = word.capital && folded.len() >= 3 && word.listed.function_in & 1 == 0 && !word.listed.general;
    folded == name || (may_be_short && name.starts_with(&folded))
}

fn ends(text: &str) -> String {
    let (start, rest) = text.split_at(text.floor_char_boundary(MOST_CHARACTERS / 2));
    let (middle, end) = rest.split_at(rest.floor_char_boundary(rest.len().saturating_sub(MOST_CHARACTERS / 2)));
    [start, if middle.is_empty() { "" } else { "\n" }, end].concat()
}

/// The terms that start with this one, those that it starts with and, if it is unknown, those a slip away.
fn other_forms(store: &Store, term: &str, is_unknown: bool) -> Result<Vec<String>> {
    // The first character names the language.
    let ends: Vec<usize> = term.char_indices().map(|(at, _)| at).skip(1).collect();
    if ends.len() < SHORTEST_ROOT || term.starts_with('-') {
        return Ok(Vec::new());
    }
    let shorter = ends[SHORTEST_ROOT..].iter().map(|&end| term.split_at(end).0.to_owned());
    let mut forms: Vec<String> = shorter.chain(store.terms_from(term, 8)?).collect();
    if is_unknown && ends.len() > SHORTEST_ROOT + 1 {
        // A slip is seldom in the first letters.
        let alike = store.terms_from(term.split_at(ends[3]).0, 300)?;
        forms.extend(alike.into_iter().filter(|other| strsim::osa_distance(term, other) == 1));
    }
    Ok(forms)
}

impl Question {
    pub fn read(store: &Store, weights: &Weights, text: &str, today: Date) -> Result<Self> {
        let text = ends(text);
        let words = words::split(&text);
        let mentions = [Lean::Past, Lean::Future].map(|lean| dates::find(&text, today, lean)).concat();
        let mut question = Self {
            text: text.clone(),
            period: Period::of(&mentions),
            of_assistant: traits::is_of_assistant(&words),
            wanted: traits::wanted(&words),
            language: words::language_of(&words),
            ..Self::default()
        };
        let spans = mentions.iter().filter_map(|mention| text.get(mention.span.clone()));
        let dating: HashSet<String> = spans.flat_map(words::split).map(|word| word.lower).collect();
        // A speaker's name says whose words are wanted. In the text it is mostly a greeting by someone else.
        let mut naming = HashSet::new();
        let mut named: Vec<(usize, u32)> = Vec::new();
        for (name, &speaker) in &store.cards.speakers {
            let parts: Vec<String> = words::split(name).iter().map(Word::folded).collect();
            if let Some(at) = words.iter().position(|word| parts.iter().any(|part| is_short_for(word, part))) {
                named.push((at, speaker));
                naming.extend(parts.into_iter().chain([words[at].folded()]));
            }
        }
        named.sort();
        question.speakers = named.into_iter().map(|(_, speaker)| speaker).collect();
        question.add(store, &words, false, |word| match word {
            _ if naming.contains(&word.folded()) => (SPEAKERS_NAME, true),
            _ if dating.contains(&word.lower) => (DATE_WORD, true),
            _ if word.listed.general => (weights.general_word, true),
            _ => (1.0, false),
        })?;
        Ok(question)
    }

    /// The words that say what it is about.
    pub fn subjects(&self) -> impl Iterator<Item = &Term> {
        self.terms.iter().filter(|term| !term.slight && !term.carried)
    }

    /// Adds the words of an earlier turn, which say what "her" and "it" stand for.
    pub fn carry(&mut self, store: &Store, text: &str, weight: f32) -> Result<()> {
        self.add(store, &words::split(&ends(text)), true, |word| {
            (if word.listed.general { 0.0 } else { weight }, false)
        })
    }

    /// For a search made of function words only, such as "The Who".
    pub fn take_literally(&mut self, store: &Store, text: &str) -> Result<()> {
        let literal = |word| Word { listed: Default::default(), weight: 1.0, ..word };
        self.add(store, &words::split(&ends(text)).into_iter().map(literal).take(8).collect::<Vec<_>>(), false, |_| {
            (1.0, false)
        })
    }

    fn add(&mut self, store: &Store, words: &[Word], carried: bool, rate: impl Fn(&Word) -> (f32, bool)) -> Result<()> {
        let language = words::language_of(words);
        // "Will" and "IT" in the middle of a sentence are names, unless everything is in capitals.
        let has_small = words.iter().any(|word| !word.capital);
        let is_name = |at: usize| {
            has_small
                && at > 0
                && words[at].capital
                && words[at].lower.len() > 1
                && words[at - 1].sentence == words[at].sentence
        };
        let mut telling: Vec<&Word> = (0..words.len())
            .filter(|&at| is_name(at) || !words[at].is_function(language))
            .map(|at| &words[at])
            .collect();
        if telling.len() > MOST_TERMS {
            telling.drain(MOST_TERMS / 2..telling.len() - MOST_TERMS / 2);
        }
        let folded: Vec<String> = telling.iter().map(|word| word.folded()).collect();
        for (at, word) in telling.iter().enumerate() {
            let (stems, (weight, slight)) = (word.terms(language), rate(word));
            if weight == 0.0 || self.terms.iter().any(|term| term.stems == stems) {
                continue;
            }
            let mut linked = Vec::new();
            for name in people::other_names(store, &folded[at..])? {
                let first = words::split(&name).first().map(Word::all_terms).unwrap_or_default();
                linked.push((name, store.postings(&first)?));
            }
            let (weight, postings) = (weight * word.weight, store.postings(&word.all_terms())?);
            let derived = match stems.first().filter(|_| !slight) {
                Some(stem) => store.postings(&other_forms(store, stem, postings.is_empty())?)?,
                None => Vec::new(),
            };
            let word = word.lower.clone();
            self.terms.push(Term { word, weight, postings, linked, derived, carried, slight, stems });
        }
        Ok(())
    }
}
