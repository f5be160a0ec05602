//! What stands around every page.

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, Engine};
use crab_store::text;
use maud::{DOCTYPE, Markup, PreEscaped, html};
use sha2::{Digest, Sha256};

use super::assets;
use super::icons::{self, icon};
use super::parts::{action, prose};
use super::reply::Visit;
use crate::web::fault::Fault;

/// It stands in the page itself, since whoever is not signed in can load nothing.
const REFUSAL_STYLE: &str = include_str!("../assets/refusal.css");

#[derive(Clone, Copy, PartialEq)]
pub enum Tab {
    Chat,
    Memory,
    Today,
    Journal,
    Status,
}

const TABS: [(Tab, &str, &str, &str); 5] = [
    (Tab::Chat, "Chat", "/", icons::CHAT),
    (Tab::Memory, "Memory", "/memory", icons::MEMORY),
    (Tab::Today, "Today", "/today", icons::TODAY),
    (Tab::Journal, "Journal", "/journal", icons::JOURNAL),
    (Tab::Status, "Status", "/status", icons::STATUS),
];

/// Nothing is loaded from elsewhere, and no script runs that is not one of the assets.
pub fn policy() -> String {
    let style = BASE64_STANDARD.encode(Sha256::digest(REFUSAL_STYLE));
    format!(
        "default-src 'none'; script-src 'self'; style-src 'self' 'sha256-{style}'; img-src 'self'; connect-src 'self'; \
         form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    )
}

fn document(title: &str, head: Markup, body: Markup) -> Markup {
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport"
                    content="width=device-width, initial-scale=1, viewport-fit=cover, interactive-widget=resizes-content";
                meta name="color-scheme" content="light dark";
                title { (title) " · crab" }
                (head)
            }
            body { (body) }
        }
    }
}

/// A browser's history keeps the `title`, so it holds none of the owner's words.
pub fn page(visit: &Visit, tab: Tab, title: &'static str, content: Markup) -> Markup {
    let head = html! {
        link rel="icon" href=(assets::address("crab.svg"));
        @for sheet in ["base.css", "chat.css", "views.css"] { link rel="stylesheet" href=(assets::address(sheet)); }
        script type="module" src=(assets::address("page.js")) {}
    };
    let body = html! {
        a.skip href="#main" { "Skip to the content" }
        nav.tabs aria-label="crab" {
            span.brand { img src=(assets::address("crab.svg")) alt="" width="30" height="30"; "crab" }
            @for (own, name, address, drawing) in TABS {
                a href=(address) aria-current=[(own == tab).then_some("page")] { (icon(drawing)) span { (name) } }
            }
        }
        main #main tabindex="-1" {
            noscript { p.banner { "Without JavaScript you can read this page, and change nothing." } }
            @if crab_store::pause::is_on(&visit.store().workspace).unwrap_or_default() {
                div.banner {
                    p { "crab is paused. Messages are kept, and no model or tool runs." }
                    (action("/status/pause", &[("paused", "false")], html! { button { "Resume" } }))
                }
            }
            (content)
        }
        div #toast role="status" {}
    };
    document(title, head, body)
}

/// A page that only says what went wrong.
pub fn refusal(Fault(status, cause): Fault) -> Response {
    let (title, onward) = match status {
        StatusCode::UNAUTHORIZED => ("Sign in", "I have signed in"),
        StatusCode::NOT_FOUND => ("Not found", "Back to crab"),
        _ => ("That did not work", "Back to crab"),
    };
    let body = html! {
        main {
            (PreEscaped(include_str!("../assets/crab.svg")))
            h1 { (title) }
            (prose(&text::capitalised(&cause)))
            p { a href="/" { (onward) } }
        }
    };
    (status, document(title, html! { style { (PreEscaped(REFUSAL_STYLE)) } }, body)).into_response()
}
