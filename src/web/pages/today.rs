//! The owner's day: the brief, tasks, reminders and lists.

use anyhow::Result;
use maud::{Markup, html};
use serde::Deserialize;

use super::layout::{self, Tab};
use super::parts::{MOST_BYTES, fitting, prose};
use super::reply::{NoFields, Visit};
use super::{reminders, tasks};
use crate::api::GetBrief;

/// How many of each to pass over.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Skipping {
    tasks: usize,
    reminders: usize,
    lists: usize,
}

pub async fn page(visit: &Visit, skipping: Skipping) -> Result<Markup> {
    let content = html! {
        header.top {
            h1 { (visit.store().clock.today().strftime("%A %-d %B")) }
            div.actions { a.button href="/plans" { "Plans" } }
        }
        section {
            h2.unseen { "The brief" }
            // It waits for the calendars' and the mailbox's servers.
            div.card.padded.brief data-load="/today/brief" { p.working { "Looking at your day" } }
        }
        div.columns {
            div {
                section { h2 { "Tasks" } (tasks::open(visit, skipping.tasks).await?) }
                section { h2 { "Reminders" } (reminders::all(visit, skipping.reminders)?) }
            }
            section { h2 { "Lists" } (tasks::lists(visit, skipping.lists)) }
        }
    };
    Ok(layout::page(visit, Tab::Today, "Today", content))
}

pub async fn brief(visit: &Visit, _: NoFields) -> Result<Markup> {
    let brief = visit.ask(GetBrief).await?;
    // Its first line is the day, which heads the page.
    Ok(fitting(brief.split_once("\n\n").map_or(&brief, |(_, rest)| rest), MOST_BYTES / 3, prose).0)
}
