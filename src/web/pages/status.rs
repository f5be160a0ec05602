//! How crab is doing, what it may do unasked, and who is signed in.

use anyhow::Result;
use crab_channels::owners::Owners;
use crab_store::config::Job;
use crab_store::text;
use maud::{Markup, html};
use serde::Deserialize;

use super::layout::{self, Tab};
use super::parts::{action, empty, hidden, moment, prose, tag};
use super::reply::{Done, NoFields, Visit};
use super::{links, pairing, spending};
use crate::api::{GetStatus, Revoke, SetPaused};
use crate::runtime::Status;
use crate::setup::doctor::{self, Level};
use crate::tool::{audit, permissions};

const MOST_AUDITED: usize = 20;
const MOST_LISTED: usize = 30;
/// Each as a browser writes it, and as it is called. The first that fits is meant.
const BROWSERS: [(&str, &str); 4] =
    [("Firefox/", "Firefox"), ("Edg/", "Edge"), ("Chrome/", "Chrome"), ("Safari/", "Safari")];
const SYSTEMS: [&str; 6] = ["Android", "iPhone", "iPad", "Windows", "Mac", "Linux"];

pub async fn page(visit: &Visit, _: NoFields) -> Result<Markup> {
    let status = visit.ask(GetStatus).await?;
    let content = html! {
        header.top {
            h1 { "Status" }
            @if !status.paused {
                (action("/status/pause", &[("paused", "true")], html! {
                    button title="Stops all model and tool activity" { "Pause crab" }
                }))
            }
        }
        (overview(&status))
        section {
            h2 { "Channels" }
            (channels(visit, &status)) div #pairing aria-live="polite" {
                (pairing::progress(visit, NoFields {}).await?)
            }
        }
        section { h2 { "Spending" } p.plain.faint { (status.spending) } (spending::chart(visit)?) }
        section {
            h2 { "Health" }
            form.add method="post" action="/status/doctor" data-fills="findings" {
                span.faint { "Tries each model, channel and account, as " code { "crab doctor" } " does." }
                button data-busy="Checking…" { "Run the checks" }
            }
            div #findings aria-live="polite" {}
        }
        section { h2 { "Standing permissions" } (standing(visit)?) }
        section { h2 { "Audit" } (trail(visit)?) }
        section { h2 { "Signed-in browsers" } (browsers(visit)) }
    };
    Ok(layout::page(visit, Tab::Status, "Status", content))
}

fn overview(status: &Status) -> Markup {
    let notes = status.memory.iter().filter(|(kind, _)| *kind != "message").map(|(_, number)| number).sum();
    html! {
        dl.facts.card.padded {
            dt { "Gateway" }
            dd { @match (&status.served_by, status.gateway_running) {
                (_, true) => { span.dot.ok {} "Running" }
                (Some(home), _) => { "Home " (home) " serves this workspace" }
                (None, _) => {
                    span.dot.warning {} "Not running. Your phone and scheduled jobs need " code { "crab gateway" } "."
                }
            } }
            dt { "Chat model" }
            dd { (status.jobs.get(&Job::Chat).map(|models| models.join(", then ")).unwrap_or_default()) }
            dt { "Memory" }
            dd {
                (text::count(notes, "note")) " and "
                    (text::count(status.memory.get("message").copied().unwrap_or_default(), "message"))
            }
            @if let Some(coverage) = status.meaning {
                dt { "By meaning" } dd { (text::capitalised(&coverage.to_string())) }
            }
            dt { "Waiting" } dd { (status.backlog().unwrap_or("Nothing".into())) }
            dt { "Workspace" } dd { (status.workspace.display()) }
            @if let Some(vault) = &status.vault { dt { "Vault" } dd { (vault) } }
        }
        @for problem in status.gateway_fault.iter().chain(&status.problems).take(MOST_LISTED) {
            p.banner { (text::clip(problem, 150)) }
        }
    }
}

fn channels(visit: &Visit, status: &Status) -> Markup {
    let store = visit.store();
    html! {
        ul.rows.card { @for kind in crab_channels::KINDS {
            @let owners = Owners::read(store, kind).all();
            @let is_set_up = store.config.channels.names.contains(&kind.name) || !owners.is_empty();
            @let needs_nothing =
                kind.pairing.as_ref().is_some_and(|it| matches!(it.set_up, crab_channels::SetUp::Itself(_)));
            li.split {
                div.row {
                    span.lead { (text::capitalised(kind.name)) }
                    span.meta {
                        span { @match status.channels.get(kind.name) {
                            Some(health) => (text::capitalised(health)),
                            None if is_set_up => "Not running",
                            None if needs_nothing => "Not set up. It needs no account",
                            None => { "Not set up. Add " code { "channels." (kind.name) } " to config.yaml" }
                        } }
                        @if is_set_up { span { (text::count(owners.len(), "owner")) } }
                    }
                }
                @if kind.pairing.is_some() && (is_set_up || needs_nothing) {
                    form method="post" action="/pair" data-fills="pairing" {
                        (hidden(&[("channel", kind.name)]))
                        button aria-label={ "Pair a phone on " (kind.name) } { "Pair a phone" }
                    }
                }
            }
        } }
    }
}

fn standing(visit: &Visit) -> Result<Markup> {
    let (store, all) = (visit.store(), permissions::list(&visit.store().workspace)?);
    Ok(html! {
        @if all.is_empty() {
            (empty("None", "When crab asks whether it may do something and you answer “Always”, that is listed here."))
        }
        @else { ul.rows.card { @for it in all.iter().rev().take(MOST_LISTED * 2) {
            li.split {
                div.row {
                    (prose(&format!("crab may {}", it.allows)))
                    span.meta {
                        span { @if it.session.is_some() { "For one session" } @else { "For good" } }
                        span { (moment(&store.clock, it.since)) }
                    }
                }
                (action("/status/revoke", &[("name", &it.name)], html! {
                    button aria-label={ "Take back: " (it.name) } { "Take back" }
                }))
            }
        } } }
    })
}

fn trail(visit: &Visit) -> Result<Markup> {
    let (store, latest) = (visit.store(), audit::latest(&visit.store().workspace, MOST_AUDITED)?);
    Ok(html! {
        @if latest.is_empty() {
            (empty("No tool has run yet", "Each call that is allowed, asked about, refused or run is recorded here."))
        }
        @else {
            div.card.block tabindex="0" role="group" aria-label="The latest lines" { table {
                tr { @for heading in ["When", "Tool", "Verdict", "Effects"] { th scope="col" { (heading) } } }
                @for record in &latest { tr {
                    td { a href=(links::session(&record.value.session)) { (moment(&store.clock, record.time)) } }
                    td { (text::label(&record.value.tool, 20)) }
                    td { (format!("{:?}", record.value.stage)) }
                    td.faint { (format!("{:?}", record.value.effects).trim_matches(['[', ']']).to_lowercase()) }
                } }
            } }
            form.add method="post" action="/status/verify" {
                span.faint { code { "crab audit" } " shows more." }
                button { "Check that it is whole" }
            }
        }
    })
}

fn browsers(visit: &Visit) -> Markup {
    html! {
        ul.rows.card { @for pass in visit.site.passes().browsers().iter().rev().take(MOST_LISTED) {
            @let browser =
                BROWSERS.iter().find(|(mark, _)| pass.agent.contains(mark)).map_or("A browser", |(_, name)| name);
            li.split {
                div.row {
                    span.lead {
                        (browser) @if let Some(system) = SYSTEMS.iter().find(|it| pass.agent.contains(**it)) {
                            " on " (system)
                        }
                    }
                    span.meta {
                        span { "Signed in: " (moment(&visit.store().clock, pass.made)) }
                        @if pass.id == visit.pass { (tag("this one")) }
                    }
                }
                (action("/sign-out", &[("id", &pass.id)], html! { button { "Sign out" } }))
            }
        } }
    }
}

pub async fn doctor(visit: &Visit, _: NoFields) -> Result<Done> {
    let mut findings = doctor::examine(&visit.store().home, Ok(visit.site.client.clone())).await;
    findings.sort_by_key(|it| [Level::Error, Level::Warning, Level::Ok].iter().position(|level| *level == it.level));
    let more = findings.len().saturating_sub(MOST_LISTED * 2);
    let list = html! {
        ul.rows.card { @for finding in findings.iter().take(MOST_LISTED * 2) {
            @let level = format!("{:?}", finding.level);
            li.row {
                span.lead {
                    span.dot.(level.to_lowercase()) role="img" aria-label=(level) {}
                    strong { (text::capitalised(finding.check)) } " " (finding.message)
                }
                @if let Some(remedy) = &finding.remedy { div.faint { (prose(remedy)) } }
            }
        } }
        @if more > 0 { p.more { code { "crab doctor --json" } " lists " (more) " more." } }
    };
    Ok(list.into())
}

#[derive(Deserialize)]
pub struct Pausing {
    paused: bool,
}

pub async fn pause(visit: &Visit, Pausing { paused }: Pausing) -> Result<Done> {
    visit.ask(SetPaused(paused)).await?;
    visit.site.has_work.notify_one();
    Ok(String::from(if paused { "Paused." } else { "Resumed." }).into())
}

#[derive(Deserialize)]
pub struct Permission {
    name: String,
}

pub async fn revoke(visit: &Visit, Permission { name }: Permission) -> Result<Done> {
    visit.ask(Revoke(name)).await.map(Done::from)
}

pub async fn verify(visit: &Visit, _: NoFields) -> Result<Done> {
    Ok(format!("The audit trail is whole: {}.", text::count(audit::verify(visit.store())?, "line")).into())
}
