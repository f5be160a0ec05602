//! A search on purpose, with its filters.

use std::collections::HashSet;

use anyhow::Result;
use crab_store::memory::Kind;
use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::candidates::{self, Keywords, Question};
use super::cards::{self, Day};
use super::item::MESSAGE;
use super::meaning::Sense;
use super::{Card, Hit, Number, Store, Weights, choose, flag, people, rerank, words};

const USUAL_LIMIT: usize = 10;
/// Candidates are taken in steps of so many, so that the pages of one search come from one ranking.
const DEPTH: usize = 100;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Query {
    /// Plain text. Without any, the newest items that pass the filters are listed.
    pub text: String,
    /// 0 means ten.
    pub limit: usize,
    pub kinds: Vec<String>,
    /// Said by this person, or naming them.
    pub person: Option<String>,
    pub from: Option<Date>,
    pub to: Option<Date>,
    /// What was believed on this day.
    pub as_of: Option<Date>,
    /// Cuts each text to its best passage of this size.
    pub tokens_each: Option<usize>,
}

impl Query {
    fn person(&self) -> Option<&str> {
        self.person.as_deref().filter(|name| !name.trim().is_empty())
    }

    /// The kinds asked for, with nothing for messages.
    pub(super) fn parsed_kinds(&self) -> Result<Vec<Option<Kind>>> {
        let parse = |name: &String| match Kind::named(name.trim()) {
            None if !name.trim().trim_end_matches('s').eq_ignore_ascii_case(MESSAGE) => {
                let known = Kind::ALL.map(|kind| kind.to_string()).join(", ");
                anyhow::bail!("`{name}` is not a kind; the kinds are {MESSAGE}, {known}")
            }
            kind => Ok(kind),
        };
        self.kinds.iter().map(parse).collect()
    }
}

pub fn search(store: &Store, weights: &Weights, query: &Query, sense: &Sense, today: Date) -> Result<Vec<Hit>> {
    let mut question = Question::read(store, weights, &query.text, query.as_of.unwrap_or(today))?;
    if question.terms.is_empty() {
        question.take_literally(store, &query.text)?;
    }
    let (admit, as_of) = (&filter(store, query)?, query.as_of.map(cards::day));
    let is_filtered = !query.kinds.is_empty() || query.person().is_some() || query.from.or(query.to).is_some();
    let limit = if query.limit == 0 { USUAL_LIMIT } else { query.limit };
    let listing = is_filtered && question.terms.is_empty();
    let keywords = Keywords::new(&store.cards, &question, weights);
    let scored = candidates::scores(&keywords, sense, listing, admit);
    let depth = (limit.min(scored.len()) + USUAL_LIMIT).next_multiple_of(DEPTH);
    let candidates = candidates::best(&keywords, sense, scored, depth);
    let mut ranked = match listing {
        true => rerank::read(store, candidates, as_of)?,
        false => rerank::rerank(store, &keywords, sense, candidates, as_of, admit)?,
    };
    // A correction that joined them has not been through the filters.
    ranked.retain(|ranked| admit(ranked.number, store.cards.get(ranked.number)));
    Ok(choose::first(&keywords, ranked, limit, query.tokens_each.unwrap_or(usize::MAX)))
}

/// Whether an item passes all of a query but its text.
pub fn filter(store: &Store, query: &Query) -> Result<impl Fn(Number, &Card) -> bool + use<>> {
    let kinds = query.parsed_kinds()?;
    let concerned = query.person().map(|name| concerning(store, name)).transpose()?;
    let [from, to, as_of] = [query.from, query.to, query.as_of].map(|date| date.map(cards::day));
    let in_range =
        move |(first, last): (Day, Day)| from.is_none_or(|from| last >= from) && to.is_none_or(|to| first <= to);
    Ok(move |number, card: &Card| {
        !card.has(flag::PROPOSED)
            && (kinds.is_empty() || kinds.contains(&card.kind))
            && concerned.as_ref().is_none_or(|concerned| concerned.contains(&number))
            && (in_range((card.day, card.day)) || (card.told.1 - card.told.0 < 7 && in_range(card.told)))
            && as_of.map_or(!card.has(flag::SUPERSEDED), |day| {
                card.day <= day && card.until.is_none_or(|until| day < until)
            })
    })
}

/// The items that a person said, or that name them in any way.
fn concerning(store: &Store, person: &str) -> Result<HashSet<Number>> {
    let plain = people::plain(person);
    let parts: Vec<String> = plain.split(' ').map(String::from).collect();
    let mut numbers = HashSet::new();
    for name in people::other_names(store, &parts)?.into_iter().chain([plain]) {
        let mut holders: Option<HashSet<Number>> = None;
        for word in words::split(&name) {
            let found = store.postings(&word.all_terms())?.into_iter().map(|posting| posting.number);
            holders = Some(found.filter(|number| holders.as_ref().is_none_or(|all| all.contains(number))).collect());
        }
        numbers.extend(holders.unwrap_or_default());
        let is_named = |speaker: &str| format!("{} ", people::plain(speaker)).starts_with(&format!("{name} "));
        for (_, speaker) in store.cards.speakers.iter().filter(|(speaker, _)| is_named(speaker)) {
            numbers.extend(
                store.cards.all.iter().zip(0..).filter(|(card, _)| card.speaker == *speaker).map(|(_, number)| number),
            );
        }
    }
    Ok(numbers)
}
