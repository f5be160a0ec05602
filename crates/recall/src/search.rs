//! A search on purpose, with its filters, and what is current among the results.

use std::collections::HashSet;

use anyhow::Result;
use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::cards::{self, Card, Day, Number, flag};
use super::item::{Handle, Hit, MESSAGE, handle_of};
use super::question::Question;
use super::rank::{Ranked, Ranking};
use super::store::Store;
use super::weights::Weights;
use super::{passage, people, words};
use crab_store::memory::Kind;

const USUAL_LIMIT: usize = 10;
/// What is left of the score of a message whose note was superseded.
const OUTDATED: f32 = 0.5;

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

pub fn search(store: &Store, weights: &Weights, query: &Query, today: Date) -> Result<Vec<Hit>> {
    let mut question = Question::read(store, weights, &query.text, query.as_of.unwrap_or(today))?;
    if question.terms.is_empty() {
        question.take_literally(store, &query.text)?;
    }
    let kinds = query.parsed_kinds()?;
    let person = query.person.as_deref().filter(|name| !name.trim().is_empty());
    let concerned = person.map(|name| concerning(store, name)).transpose()?;
    let [from, to, as_of] = [query.from, query.to, query.as_of].map(|date| date.map(cards::day));
    let in_range = |(first, last): (Day, Day)| from.is_none_or(|from| last >= from) && to.is_none_or(|to| first <= to);
    let admit = |number, card: &Card| {
        !card.has(flag::PROPOSED)
            && (kinds.is_empty() || kinds.contains(&card.kind))
            && concerned.as_ref().is_none_or(|concerned| concerned.contains(&number))
            && (in_range((card.day, card.day)) || (card.told.1 - card.told.0 < 7 && in_range(card.told)))
            && as_of.map_or(!card.has(flag::SUPERSEDED), |day| {
                card.day <= day && card.until.is_none_or(|until| day < until)
            })
    };
    let is_filtered = !kinds.is_empty() || person.is_some() || from.or(to).is_some();
    let limit = if query.limit == 0 { USUAL_LIMIT } else { query.limit };
    let ranking = Ranking::new(&store.cards, &question, weights);
    let ranked = ranking.best(limit.saturating_add(USUAL_LIMIT), is_filtered && question.terms.is_empty(), admit);
    let hits = current(store, &ranking, ranked, as_of)?.into_iter();
    let hits = hits.filter(|&(number, _)| admit(number, store.cards.get(number))).take(limit);
    let cut =
        |hit: Hit| Hit { text: passage::best(&hit.text, &ranking, query.tokens_each.unwrap_or(usize::MAX)), ..hit };
    Ok(hits.map(|(_, hit)| cut(hit)).collect())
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

/// The note that took the place of a superseded one.
fn successor(store: &Store, old: Number) -> Result<Option<Number>> {
    let newer = store.with_handle(Handle::Supersedes, &handle_of(&store.hit(old)?.id))?;
    Ok(newer.into_iter().find(|&number| !store.cards.get(number).has(flag::PROPOSED)))
}

/// Whether a note no longer held on a day, or does not now.
fn is_replaced(store: &Store, note: Number, as_of: Option<Day>) -> Result<bool> {
    let card = store.cards.get(note);
    let (true, Some(day)) = (card.has(flag::SUPERSEDED), as_of) else { return Ok(card.has(flag::SUPERSEDED)) };
    let until = card.until.or(successor(store, note)?.map(|newer| store.cards.get(newer).day));
    Ok(until.is_none_or(|until| until <= day))
}

/// Reads the ranked items. Talk that a correction has overtaken is marked, and sinks below the
/// note that holds now, which joins the results even if it shares no word with the question.
pub fn current(
    store: &Store,
    ranking: &Ranking<'_>,
    ranked: Vec<Ranked>,
    as_of: Option<Day>,
) -> Result<Vec<(Number, Hit)>> {
    let mut hits: Vec<(Number, Hit)> = Vec::new();
    for Ranked { number, score, .. } in ranked {
        if is_replaced(store, number, as_of)? {
            continue;
        }
        let mut hit = Hit { score, why: ranking.why(number), ..store.hit(number)? };
        for mut note in store.with_handle(Handle::Quotes, &hit.key)? {
            let mut seen = HashSet::new();
            while is_replaced(store, note, as_of)? && seen.insert(note) {
                note = successor(store, note)?.unwrap_or(note);
            }
            if !seen.is_empty() {
                (hit.score, hit.state) = (score * OUTDATED, Some("since corrected".into()));
                if !seen.contains(&note) {
                    hits.push((note, Hit { score, why: vec!["it corrects a match".into()], ..store.hit(note)? }));
                }
            }
        }
        hits.push((number, hit));
    }
    hits.sort_by(|(_, a), (_, b)| b.score.total_cmp(&a.score));
    let mut seen = HashSet::new();
    hits.retain(|(number, _)| seen.insert(*number));
    Ok(hits)
}
