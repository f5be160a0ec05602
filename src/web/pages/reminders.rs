//! Reminders, and setting, changing or ending one. Each touches only its own file, as the owner may by hand.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use crab_store::workspace::stem;
use crab_store::{Store, text};
use maud::{Markup, html};
use serde::Deserialize;

use super::icons::{self, icon};
use super::links;
use super::parts::{MOST_BYTES, action, empty, hidden, moment, outside_tag, paging, tag, those_fitting, tick_box};
use super::reply::{Done, Visit};
use crate::schedule::{self, Does, Listed, Reminder, Rule, Wish};

const SHOWN: usize = 15;
const EXAMPLE: &str = "When, such as Friday at 9";

pub(super) fn all(visit: &Visit, skip: usize) -> Result<Markup> {
    let Store { workspace, clock, .. } = visit.store();
    let listing = schedule::listing(workspace, clock)?;
    let row = |it: &Listed| {
        let (path, words) = (it.path.to_string_lossy(), text::label(&it.text, 60));
        html! {
            li.item {
                @if it.repeats.is_some() { span.round { (icon(icons::REPEAT)) } }
                @else { (action("/reminder/end", &[("path", &path)], tick_box(&words, false))) }
                div.row {
                    span.lead dir="auto" { (words) }
                    span.meta {
                        @if let Some(next) = it.next { span { (moment(clock, next)) } }
                        @if let Some(repeats) = it.repeats.as_ref().filter(|_| !it.before_events) { span { (repeats) } }
                        @if it.job { (tag("job")) }
                        @if let Some(channel) = &it.to { (tag(channel)) }
                        @if it.outside { (outside_tag()) }
                    }
                }
                details.change {
                    summary.round aria-label={ "Change: " (words) } { (icon(icons::PEN)) }
                    @if !it.before_events {
                        form.add method="post" action="/reminder/change" {
                            (hidden(&[("path", &path), ("was", &crab_recall::digest(&it.text).to_string())]))
                            textarea name="text" rows="1" required aria-label="Its text" { (it.text) }
                            input name="when" aria-label="A new time" placeholder="A new time, if any"
                                autocomplete="off";
                            button { "Save" }
                        }
                    }
                    (action("/reminder/end", &[("path", &path), ("cancel", "true")], html! {
                        button.danger { "Cancel the reminder" }
                    }))
                }
            }
        }
    };
    let (rows, shown) = those_fitting(listing.reminders.iter().skip(skip).take(SHOWN).map(row), MOST_BYTES / 4);
    Ok(html! {
        @if listing.reminders.is_empty() { (empty("No reminders", "Set one here, or say “remind me…” in the chat.")) }
        @else { ul.rows.card { @for row in rows { (row) } } }
        @for it in listing.unreadable.iter().take(5) {
            p.banner { (it.path.display()) " cannot be understood: " (text::clip(&it.cause, 80)) }
        }
        (paging(skip, shown, listing.reminders.len(), SHOWN, |skip| links::to("/today", &[("reminders", skip)])))
        form.add method="post" action="/reminder/add" {
            input #new-reminder name="text" required aria-label="A new reminder" placeholder="A new reminder"
                autocomplete="off";
            input name="when" required aria-label=(EXAMPLE) placeholder="When? Friday at 9" autocomplete="off";
            button aria-label="Set the reminder" { "Set" }
        }
    })
}

fn rule(store: &Store, when: &str) -> Result<Rule> {
    schedule::read_time(when, store.clock.now(), &store.clock.zone())
}

fn find(store: &Store, path: &Path) -> Result<Reminder> {
    let mut all = schedule::read_all(&store.workspace, &store.clock.zone()).0.into_iter();
    all.find(|it| it.path == path).context("that reminder has come, or was changed or cancelled")
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Typed {
    text: String,
    when: String,
    path: PathBuf,
    /// A digest of the text that the owner saw.
    was: i64,
}

pub async fn add(visit: &Visit, Typed { text, when, .. }: Typed) -> Result<Done> {
    let store = visit.store();
    let (text, rule) = (store.masker.mask_prose(&text), rule(store, &when)?);
    let wish = Wish { text, rule, to: None, does: Does::Remind, outside: false };
    wish.save(&store.workspace, &store.clock, None, visit.site.client.has_gateway().await).map(Done::from)
}

pub async fn change(visit: &Visit, Typed { text, when, path, was }: Typed) -> Result<Done> {
    let (store, old) = (visit.store(), find(visit.store(), &path)?);
    anyhow::ensure!(crab_recall::digest(&old.text) == was, schedule::CHANGED_MEANWHILE);
    let rule = (!when.trim().is_empty()).then(|| rule(store, &when)).transpose()?;
    let words = store.masker.mask_prose(&text::with_lf(&text));
    schedule::change(&store.workspace, &store.clock, &old, &words, rule).map(Done::from)
}

#[derive(Deserialize)]
pub struct Ending {
    path: PathBuf,
    #[serde(default)]
    cancel: bool,
}

pub async fn end(visit: &Visit, Ending { path, cancel }: Ending) -> Result<Done> {
    let (reminder, status) = (find(visit.store(), &path)?, if cancel { "cancelled" } else { "done" });
    let filed = reminder.finish(&visit.store().workspace, status)?;
    let undo = Some(("/reminder/bring-back", links::query(&[("name", &stem(&filed))])));
    Ok(Done { undo, ..format!("{}: {}", text::capitalised(status), reminder.name()).into() })
}

#[derive(Deserialize)]
pub struct Finished {
    name: String,
}

pub async fn bring_back(visit: &Visit, Finished { name }: Finished) -> Result<Done> {
    schedule::bring_back(&visit.store().workspace, &name).map(|()| format!("Set again: {name}").into())
}
