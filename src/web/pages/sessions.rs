//! Earlier sessions, of every channel.

use anyhow::{Context, Result};
use axum::response::Response;
use crab_store::session::{HOOK, Log, PLAN, SUBAGENT};
use crab_store::text;
use crab_store::workspace::stem;
use maud::{Markup, html};
use serde::Deserialize;

use super::layout::{self, Tab};
use super::parts::{empty, moment, paging, tag};
use super::reply::Visit;
use super::thread::{Thread, Voice, Window, lines};
use super::{files, links};
use crate::notebook;
use crate::schedule;
use crate::web::fault::Fault;

const SHOWN: usize = 25;
const ERRANDS: [&str; 5] = [SUBAGENT, HOOK, PLAN, schedule::CHANNEL, schedule::beats::CHANNEL];

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Listing {
    skip: usize,
    background: bool,
}

pub async fn list(visit: &Visit, Listing { skip, background }: Listing) -> Result<Markup> {
    let (workspace, clock) = (&visit.store().workspace, &visit.store().clock);
    let mut ids: Vec<String> = workspace.files_in("sessions", "jsonl").map(|path| stem(&path)).collect();
    // An id is the day, the minute and then the channel.
    ids.retain(|id| id.split('-').nth(4).is_some_and(|channel| ERRANDS.contains(&channel)) == background);
    ids.sort_unstable_by(|one, other| other.cmp(one));
    ids.dedup();
    let stretch = ids.iter().skip(skip).take(SHOWN);
    let mut logs: Vec<Log> = stretch.clone().filter_map(|id| notebook::source_of(workspace, id)).collect();
    logs.sort_by_key(|log| std::cmp::Reverse(log.header.time));
    let address = |skip: &str| links::to("/sessions", &[("skip", skip), ("background", &background.to_string())]);
    let content = html! {
        header.top { h1 { "Sessions" } div.actions { a.button href="/" { "Back to the chat" } } }
        nav.chips aria-label="Kinds of session" {
            a href="/sessions" aria-current=[(!background).then_some("true")] { "Conversations" }
            a href="/sessions?background=true" aria-current=[background.then_some("true")] { "Background work" }
        }
        @if logs.is_empty() {
            @if background {
                (empty(
                    "No background work yet",
                    "Scheduled jobs, webhooks, subagents and steps of plans are listed here once they have run.",
                ))
            }
            @else {
                (empty(
                    "No conversations yet",
                    "Say something in the chat, on your phone or in the terminal, and it is kept here.",
                ))
            }
        } @else {
            ul.rows.card { @for log in &logs {
                @let lines = lines(log);
                @let first =
                    lines.iter().find(|line| line.voice != Voice::Code && !line.text.starts_with('/')).or(lines.first());
                li { a.row href=(links::session(log.id())) {
                    span.lead dir="auto" {
                        (text::label(first.map(|line| line.text).filter(|it| !it.is_empty()).unwrap_or("No words"), 30))
                    }
                    span.meta {
                        (tag(&log.header.conversation.channel)) span { (moment(clock, log.header.time)) }
                        span { (text::count(lines.len(), "message")) }
                    }
                } }
            } }
        }
        (paging(skip, stretch.len(), ids.len(), SHOWN, address))
    };
    Ok(layout::page(visit, Tab::Chat, "Sessions", content))
}

pub(super) fn find(visit: &Visit, id: &str) -> Result<Log> {
    notebook::source_of(&visit.store().workspace, id).context(Fault::missing("There is no such session."))
}

#[derive(Deserialize)]
pub struct Place {
    id: String,
    /// A message's id.
    at: Option<String>,
    from: Option<usize>,
    until: Option<usize>,
}

pub async fn one(visit: &Visit, Place { id, at, from, until }: Place) -> Result<Markup> {
    let (store, log) = (visit.store(), find(visit, &id)?);
    let found = at.and_then(|at| lines(&log).iter().position(|line| line.id == at)).map(Window::Around);
    let window = found.or(until.map(Window::Until)).unwrap_or(Window::From(from.unwrap_or_default()));
    let (memory, mut taught) = (visit.memory().await?, Vec::new());
    for line in lines(&log).iter().filter(|line| line.voice == Voice::Owner) {
        taught.extend(memory.index.notes_quoting(&crab_recall::message_key(log.id(), line.id))?);
    }
    let content = html! {
        header.top {
            div {
                h1 { (moment(&store.clock, log.header.time)) }
                p.meta {
                    (tag(&log.header.conversation.channel)) span {
                        @if log.closed().is_some() { "Ended" } @else { "Still open" }
                    }
                }
            }
            div.actions { a.button href="/sessions" { "All sessions" } }
        }
        div.thread { (Thread { store, log: &log, is_live: false }.render(window)) }
        @if !taught.is_empty() {
            section { h2 { "What crab kept from this" } (super::hits::list(store, &taught[..taught.len().min(SHOWN)])) }
        } @else if log.awaits_learning() {
            p.more { "crab has yet to learn from this session." }
        }
    };
    Ok(layout::page(visit, Tab::Chat, "A session", content))
}

#[derive(Deserialize)]
pub struct Whole {
    id: String,
    line: usize,
}

pub async fn text(visit: &Visit, Whole { id, line }: Whole) -> Result<Response> {
    let text = lines(&find(visit, &id)?).get(line).map(|line| line.text.to_owned());
    Ok(files::attachment("message.txt", text.context(Fault::missing("There is no such message."))?.into()))
}
