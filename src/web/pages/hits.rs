//! A memory in a list, with the way to where it came from.

use crab_recall::Hit;
use crab_store::memory::Note;
use crab_store::{Store, text};
use maud::{Markup, html};

use super::links;
use super::parts::{day, outside_tag, tag};

const SHOWN_TOKENS: usize = 70;

fn address(hit: &Hit) -> Option<String> {
    match hit.kind.as_str() {
        "message" => hit.key.split_once('/').map(|(session, _)| links::message(session, &hit.id)),
        "event" => None,
        _ => Some(links::note(&hit.path)),
    }
}

/// The owner's words that a note rests on, as a link into their conversation.
pub fn quote(note: &Note) -> Markup {
    let words = note.text("quote").map(|quote| text::label(quote, SHOWN_TOKENS));
    let whose = if note.origin() == crab_store::memory::Origin::Owner { "You said" } else { "From" };
    html! {
        @match (words, note.text("session")) {
            (Some(words), Some(session)) => {
                a.quote href=(links::message(session, note.text("message").unwrap_or_default())) {
                    (whose) " “" bdi { (words) } "”"
                }
            }
            (Some(words), None) => span.quote { (whose) " “" bdi { (words) } "”" },
            (None, _) => {}
        }
    }
}

pub fn list(store: &Store, hits: &[Hit]) -> Markup {
    html! { ul.rows.card { @for hit in hits { (row(store, hit)) } } }
}

pub fn row(store: &Store, hit: &Hit) -> Markup {
    let note = Note::read(&store.workspace, &hit.path).ok();
    let kind = match (hit.kind.as_str(), hit.origin.as_str()) {
        ("message", "owner") => "you said".into(),
        ("message", "assistant") => "crab said".into(),
        ("message", "outside") => "attachment".into(),
        ("message", name) => format!("{} said", text::label(name, 10)),
        _ if hit.is_in_vault() => "your vault".into(),
        (kind, _) => kind.to_owned(),
    };
    let plain = Hit { text: crab_channels::markdown::plain(&hit.text), ..hit.clone() };
    let words = text::label(&plain.words().replace("[[", "").replace("]]", ""), SHOWN_TOKENS);
    html! {
        li.row {
            @if let Some(address) = address(hit) { a.lead href=(address) dir="auto" { (words) } }
            @else { span.lead dir="auto" { (words) } }
            span.meta {
                (tag(kind))
                @if hit.is_in_vault() { span { (text::label(&hit.place(), 20)) } }
                span { (day(&store.clock, store.clock.local(hit.time).date())) }
                @if let Some(state) = &hit.state { span { (state) } }
                @if note.as_ref().is_some_and(Note::is_pinned) { span { "pinned" } }
                @if hit.outside { (outside_tag()) }
                @if let Some(note) = &note { (quote(note)) }
            }
        }
    }
}
