//! The journal, by calendar.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use crab_store::memory::{Kind, journal};
use crab_store::workspace::stem;
use crab_store::{Store, text};
use jiff::ToSpan;
use jiff::civil::Date;
use maud::{Markup, html};
use serde::Deserialize;

use super::icons::{self, icon};
use super::layout::{self, Tab};
use super::links;
use super::parts::{MOST_BYTES, empty, fitting, outside_tag, prose, those_fitting};
use super::reply::Visit;
use crate::notebook;

type Pages = BTreeMap<Date, Vec<PathBuf>>;

#[derive(Deserialize)]
pub struct Wanted {
    day: Option<Date>,
}

fn address(day: Date) -> String {
    links::to("/journal", &[("day", &day.to_string())])
}

pub async fn page(visit: &Visit, Wanted { day }: Wanted) -> Result<Markup> {
    let (store, mut pages) = (visit.store(), Pages::new());
    for path in store.workspace.files_in(Kind::Journal.folder(), "md") {
        journal::day_named(&stem(&path)).inspect(|day| pages.entry(*day).or_default().push(path.clone()));
    }
    let today = store.clock.today();
    let day = day.or(pages.range(..=today).next_back().map(|(day, _)| *day)).unwrap_or(today);
    let content = html! {
        header.top { h1 { "Journal" } }
        div.journal {
            (month(&pages, day, today))
            section {
                h2 { (day.strftime("%A %-d %B %Y")) }
                @match pages.get(&day) {
                    Some(paths) => @for path in paths { (entries(store, path)?) },
                    None if pages.is_empty() => (empty(
                        "The journal is empty",
                        "crab writes an entry when a session ends. Have a chat, then choose “New session”.",
                    )),
                    None => (empty(
                        "Nothing was written on this day",
                        "The days that have an entry are marked in the calendar.",
                    )),
                }
            }
        }
    };
    Ok(layout::page(visit, Tab::Journal, "Journal", content))
}

fn month(pages: &Pages, chosen: Date, today: Date) -> Markup {
    let (first, last) = (chosen.first_of_month(), chosen.last_of_month());
    let blanks = std::iter::repeat_n(None, first.weekday().to_monday_zero_offset() as usize);
    let cells: Vec<Option<Date>> =
        blanks.chain(first.series(1.day()).take_while(|day| *day <= last).map(Some)).collect();
    // Another month opens at its last entry.
    let other = |months: i32| {
        let first = first.saturating_add(months.months()).first_of_month();
        address(pages.range(first..=first.last_of_month()).next_back().map_or(first, |(day, _)| *day))
    };
    html! {
        nav.card.calendar aria-label="Calendar" {
            header {
                a.round href=(other(-1)) aria-label="The month before" { (icon(icons::BACK)) }
                strong { (first.strftime("%B %Y")) }
                a.round href=(other(1)) aria-label="The month after" { (icon(icons::FORWARD)) }
            }
            table {
                tr { @for name in ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"] { th scope="col" { (name) } } }
                @for week in cells.chunks(7) { tr { @for cell in week { td.today[*cell == Some(today)] {
                    @match cell {
                        Some(day) if pages.contains_key(day) => {
                            a href=(address(*day)) aria-label=(day.strftime("%-d %B"))
                                aria-current=[(*day == chosen).then_some("date")] {
                                (day.day())
                            }
                        }
                        Some(day) => span { (day.day()) },
                        None => {}
                    }
                } } } }
            }
        }
    }
}

fn entries(store: &Store, path: &std::path::Path) -> Result<Markup> {
    let sections = journal::sections(&notebook::note_at(&store.workspace, path)?.body);
    let entry = |section: &journal::Section| {
        let (words, rest) = fitting(&section.text, MOST_BYTES / 8, prose);
        html! {
            article.card.padded.entry {
                @if !section.heading.is_empty() { h3 dir="auto" { (text::label(&section.heading, 40)) } }
                (words)
                p.meta {
                    @if section.outside { (outside_tag()) }
                    @if let Some(session) = &section.session {
                        a href=(links::session(session)) { "Open the conversation" }
                    }
                    @if !rest.is_empty() { a href=(links::note(path)) { "Read on" } }
                }
            }
        }
    };
    let (entries, shown) = those_fitting(sections.iter().map(entry), MOST_BYTES / 2);
    Ok(html! {
        @for entry in entries { (entry) }
        div.actions {
            @if shown < sections.len() { a.button href=(links::note(path)) { "The whole day" } }
            a.button href=(links::to("/note/edit", &[("path", &path.to_string_lossy())])) { "Edit" }
            a.button href=(links::in_obsidian(&store.workspace, path)) { "Open in Obsidian" }
        }
    })
}
