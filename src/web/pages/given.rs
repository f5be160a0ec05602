//! The memories that an answer was given.

use anyhow::Result;
use crab_recall::Hit;
use crab_store::text;
use maud::{Markup, html};
use serde::Deserialize;

use super::reply::Visit;
use super::{hits, sessions};
use crate::notebook::Given;

const MOST_OF_EACH: usize = 25;

#[derive(Deserialize)]
pub struct Answer {
    id: String,
    message: String,
}

pub async fn list(visit: &Visit, Answer { id, message }: Answer) -> Result<Markup> {
    let log = sessions::find(visit, &id)?;
    let Given { now, found, calls, earlier, standing } = Given::to(visit.memory().await?, &log, &message)?;
    let groups: [(&str, Vec<Hit>); 4] = [
        ("Recalled for this message", now),
        ("Found by a search", found),
        ("Recalled shortly before", earlier),
        ("Known from the start of the session", standing),
    ];
    Ok(html! {
        @if groups.iter().all(|(_, hits)| hits.is_empty()) {
            p.faint { "No memory. It had only this conversation and the model’s own knowledge." }
        }
        @for (heading, hits) in groups.iter().filter(|(_, hits)| !hits.is_empty()) {
            p.label { (heading) }
            (hits::list(visit.store(), &hits[..hits.len().min(MOST_OF_EACH)]))
        }
        @if !calls.is_empty() {
            p.label { "Tools used" }
            ul.rows.card { @for (call, result) in calls.iter().take(MOST_OF_EACH) {
                li.row { code { (call) } span.plain.faint dir="auto" { (text::clip(result, 120)) } }
            } }
        }
    })
}
