//! Searching and browsing memory.

use anyhow::{Result, ensure};
use crab_recall::{Browsed, Query};
use crab_store::memory::{Draft, Kind};
use crab_store::text;
use crab_store::workspace::stem;
use jiff::civil::Date;
use maud::{Markup, html};
use serde::Deserialize;

use super::layout::{self, Tab};
use super::parts::{empty, long_day, paging};
use super::reply::{Done, Visit};
use super::{hits, links};
use crate::api::Amend;
use crate::web::fault::Fault;

const SHOWN: usize = 30;
const MOST_FOUND: usize = 300;
const MOST_PEOPLE: usize = 400;
const MAX_QUERY_BYTES: usize = 1000;
/// Each as it is asked for, and as it is shown.
const KINDS: [(&str, &str); 11] = [
    ("fact", "Facts"),
    ("person", "People"),
    ("decision", "Decisions"),
    ("goal", "Goals"),
    ("task", "Tasks"),
    ("reflection", "Lessons"),
    ("list", "Lists"),
    ("knowledge", "Saved pages"),
    ("note", "Your vault"),
    ("event", "Past events"),
    ("message", "Messages"),
];

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Filter {
    q: String,
    kind: String,
    person: String,
    as_of: Option<Date>,
    skip: usize,
}

impl Filter {
    fn address(&self, path: &str, skip: &str) -> String {
        let as_of = self.as_of.map(|day| day.to_string()).unwrap_or_default();
        let Self { q, kind, person, .. } = self;
        links::to(path, &[("q", q), ("kind", kind), ("person", person), ("as_of", &as_of), ("skip", skip)])
    }

    fn is_search(&self) -> bool {
        !self.q.trim().is_empty()
    }

    fn query(&self, limit: usize) -> Result<Query> {
        let too_long = Fault::malformed(format!("A search can have {MAX_QUERY_BYTES} letters at most."));
        ensure!(self.q.len() + self.person.len() <= MAX_QUERY_BYTES, too_long);
        let is_known = self.kind.is_empty() || KINDS.iter().any(|(kind, _)| *kind == self.kind);
        ensure!(is_known, Fault::missing("There is no such kind of memory."));
        let notes = Kind::ALL.into_iter().filter(|kind| ![Kind::Journal, Kind::Event, Kind::Note].contains(kind));
        let kinds = match self.kind.as_str() {
            "" if self.is_search() => Vec::new(),
            "" => notes.map(|kind| kind.to_string()).collect(),
            kind => vec![kind.into()],
        };
        let (text, person, as_of) = (self.q.clone(), Some(self.person.clone()), self.as_of);
        Ok(Query { text, limit, kinds, person, as_of, tokens_each: Some(60), ..Query::default() })
    }
}

pub async fn page(visit: &Visit, filter: Filter) -> Result<Markup> {
    let (store, memory) = (visit.store(), visit.memory().await?);
    let Browsed { hits, total } = match filter.is_search() {
        true => {
            let found =
                memory.index.search(&filter.query((filter.skip.min(MOST_FOUND) + SHOWN + 1).min(MOST_FOUND))?)?;
            Browsed { total: found.len(), hits: found.into_iter().skip(filter.skip).take(SHOWN).collect() }
        }
        false => memory.index.browse(&filter.query(SHOWN)?, filter.skip)?,
    };
    let (counts, waiting) = (memory.index.counts()?, memory.index.proposed()?.len());
    let people = store.workspace.files_in(Kind::Person.folder(), "md").chain(memory.index.vault_people()?);
    let mut people: Vec<String> = people.map(|path| stem(&path)).collect();
    people.sort();
    let of_kind = |kind: &str| Filter { kind: kind.into(), ..filter.clone() }.address("/memory", "");
    let is_narrowed = !filter.person.is_empty() || filter.as_of.is_some();
    let has_meaning = filter.is_search() && filter.skip == 0 && memory.meaning.models.has_any();
    let content = html! {
        header.top {
            h1 { "Memory" }
            div.actions {
                a.button href="/review" { "Review" @if waiting > 0 { " " span.count { (waiting) } } }
                a.button href="/changes" { "Changes" }
                a.button href="/forget" { "Forget" }
            }
        }
        form.search role="search" action="/memory" {
            input type="hidden" name="kind" value=(filter.kind);
            input type="search" name="q" value=(filter.q) aria-label="Search"
                placeholder="Search notes, the journal and conversations" maxlength="300" autocomplete="off";
            label {
                "About" input name="person" value=(filter.person) list="people" placeholder="Anyone" maxlength="100"
                    autocomplete="off";
            }
            label { "As of" input type="date" name="as_of" value=[filter.as_of]; }
            button.primary { "Search" }
            datalist #people { @for name in people.iter().take(MOST_PEOPLE) { option value=(name) {} } }
        }
        nav.chips aria-label="Kinds" {
            a href=(of_kind("")) aria-current=[filter.kind.is_empty().then_some("true")] { "All" }
            @for (kind, name) in KINDS.iter().filter(|(kind, _)| counts.contains_key(*kind) || filter.kind == *kind) {
                a href=(of_kind(kind)) aria-current=[(filter.kind == *kind).then_some("true")] { (name) }
            }
        }
        @if let Some(day) = filter.as_of {
            p.banner.calm {
                span { "This is what crab believed on " (long_day(day)) "." }
                a href=(Filter { as_of: None, ..filter.clone() }.address("/memory", "")) { "Back to today" }
            }
        }
        @if !hits.is_empty() {
            (hits::list(store, &hits))
        } @else if filter.is_search() || is_narrowed || !filter.kind.is_empty() {
            (empty("Nothing found", "Try other words, or take a filter away."))
        } @else {
            (empty(
                "crab knows nothing yet",
                "Tell it about yourself in the chat, and notes appear here once the session ends. You can also add one below.",
            ))
        }
        @if !filter.is_search() {
            (paging(filter.skip, hits.len(), total, SHOWN, |skip| filter.address("/memory", skip)))
        } @else if total > filter.skip.saturating_add(SHOWN) {
            p.more { a.button href=(filter.address("/memory", &(filter.skip + SHOWN).to_string())) { "More results" } }
        }
        @if has_meaning {
            div data-load=(filter.address("/memory/meaning", "")) { p.working { "Searching by meaning" } }
        }
        form.add method="post" action="/memory/add" {
            input #new-note name="text" required aria-label="A new note" placeholder="Add a note in your own words"
                autocomplete="off";
            button { "Add" }
        }
    };
    Ok(layout::page(visit, Tab::Memory, "Memory", content))
}

/// What the models for recall add to a search. They take a moment, so the page does not wait for them.
pub async fn by_meaning(visit: &Visit, filter: Filter) -> Result<Markup> {
    let memory = visit.memory().await?;
    let (shown, mut found) = (memory.index.search(&filter.query(SHOWN)?)?, memory.search(&filter.query(10)?).await?);
    found.retain(|hit| shown.iter().all(|known| known.key != hit.key));
    Ok(html! { @if !found.is_empty() { section { h2 { "Close in meaning" } (hits::list(visit.store(), &found)) } } })
}

#[derive(Deserialize)]
pub struct Words {
    #[serde(default)]
    text: String,
}

pub async fn add(visit: &Visit, Words { text }: Words) -> Result<Done> {
    crate::runtime::check_size(text.len())?;
    visit.amend(Amend::Add(Draft::new(Kind::Fact, &text::with_lf(&text), visit.store().clock.today()).into())).await
}
