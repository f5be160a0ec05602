//! The chat: its page, the stream that keeps that up to date, and sending a message.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use axum::body::Body;
use axum::extract::{Extension, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::sse::Event;
use axum::response::{IntoResponse, Sse};
use crab_store::session::{CloseReason, Conversation, Incoming, Log};
use crab_store::text;
use maud::{Markup, html};
use serde::Deserialize;
use tokio::sync::mpsc::{Sender, channel};

use super::icons::{self, icon};
use super::layout::{self, Tab};
use super::parts::prose;
use super::reply::{NoFields, Visit, failure};
use super::thread::{Thread, Window};
use super::{assets, links};
use crate::runtime::MAX_MESSAGE_BYTES;
use crate::web::fault::Fault;
use crate::web::guard::{SignedIn, read_body};
use crate::web::live::Underway;
use crate::web::site::{Site, apart};
use crate::web::talk::{MAX_UPLOAD_BYTES, Talking, Upload, compose, latest};

/// An answer that streams is drawn anew no more often than this.
const FRAME: Duration = Duration::from_millis(60);
/// The page takes a longer silence for a lost connection.
const SIGN_OF_LIFE: Duration = Duration::from_secs(15);
const STARTERS: [&str; 3] = ["My name is ", "Remind me tomorrow at 9 to ", "What do you know about "];

pub async fn page(visit: &Visit, _: NoFields) -> Result<Markup> {
    let log = latest(visit.store(), &Conversation::page());
    let content = html! {
        div #chat data-most-text=(MAX_MESSAGE_BYTES) data-most-files=(crab_channels::attachment::MAX_BYTES) {
            header.top {
                h1 { "Chat" }
                div.actions {
                    a.button href="/sessions" { "Earlier" }
                    button type="button" data-says="/new" { "New session" }
                }
            }
            div #thread .thread role="log" aria-label="Conversation" { (thread(&visit.site, log.as_ref())) }
            div #underway .thread {}
            div #outbox .thread {}
            form #composer {
                p #connection .banner role="status" hidden {
                    "The connection is lost. What you send is kept, and goes out once it is back."
                }
                ul #attached aria-label="Files to send" {}
                div.field {
                    button #attach .round type="button" aria-label="Attach files" { (icon(icons::ATTACH)) }
                    input #picker type="file" multiple hidden;
                    textarea #message rows="1" dir="auto" aria-label="Message" placeholder="Tell crab anything" {}
                    button #record .round type="button" aria-label="Record a voice note" aria-pressed="false" hidden {
                        (icon(icons::MICROPHONE))
                    }
                    button #stop .round type="button" data-says="/stop" aria-label="Stop" hidden { (icon(icons::STOP)) }
                    button.round.primary aria-label="Send" { (icon(icons::SEND)) }
                }
            }
        }
    };
    Ok(layout::page(visit, Tab::Chat, "Chat", content))
}

fn thread(site: &Site, log: Option<&Log>) -> Markup {
    let is_shown = |log: &&Log| log.closed() != Some(CloseReason::New) || !log.unanswered().is_empty();
    html! {
        @if let Some(log) = log.filter(is_shown) {
            (Thread { store: site.store(), log, is_live: true }.render(Window::Until(usize::MAX)))
            @if log.closed().is_some() && log.unanswered().is_empty() {
                p #ended .more { "This session has ended. Your next message starts another." }
            }
        } @else {
            div #welcome {
                img src=(assets::address("crab.svg")) alt="" width="64" height="64";
                h2 { "What is on your mind?" }
                p {
                    "Tell crab something worth keeping, or ask what it remembers. It learns from a session once that ends."
                }
                div.choices {
                    @for start in STARTERS { button type="button" data-starts=(start) { (start.trim_end()) "…" } }
                }
                @if let Some(last) = log {
                    p { a href=(links::session(last.id())) { "See the last session, and what it taught" } }
                }
            }
        }
    }
}

fn underway(Underway { text, doing, download }: &Underway) -> Markup {
    html! {
        article.line.model #answering aria-busy="true" {
            @if let Some((name, done, total)) = download {
                label.download {
                    span { "Downloading the model, which happens once." }
                    progress value=(done) max=(total) {}
                    span.faint { (done / 1_000_000) " of " (total / 1_000_000) " MB · " (name) }
                }
            } @else if text.trim().is_empty() {
                p.working { (text::capitalised(doing.as_deref().unwrap_or("thinking"))) }
            } @else {
                div.words { (prose(text)) }
            }
        }
    }
}

pub async fn events(
    State(site): State<Arc<Site>>,
    Extension(SignedIn(pass)): Extension<SignedIn>,
) -> impl IntoResponse {
    let (events, mut sent) = channel(1);
    tokio::spawn(async move {
        tokio::select! { _ = keep_current(&site, &pass, &events) => {} () = events.closed() => {} }
    });
    let events = futures_util::stream::poll_fn(move |context| sent.poll_recv(context));
    ([("x-accel-buffering", "no")], Sse::new(events))
}

/// Sends each part of the chat whenever it differs from what the browser has, for as long as that is signed in.
async fn keep_current(site: &Arc<Site>, pass: &str, events: &Sender<Result<Event, Infallible>>) -> Result<()> {
    let (mut chat, mut version, mut waiting, mut followed) = (site.live.chat.subscribe(), None, None, None);
    let mut shown = [None, None];
    site.has_work.notify_one();
    while site.passes().is_signed_in(pass) {
        let (now, mut parts) = (Some(chat.borrow_and_update().version), shown.clone());
        if std::mem::replace(&mut version, now) != now {
            let site = site.clone();
            (parts[0], waiting) = apart(async move || {
                let log = latest(site.store(), &Conversation::page());
                let first = |log: &Log| log.unanswered().first().map(|it| ((*it).clone(), log.stall(&it.id).is_some()));
                Ok((Some(thread(&site, log.as_ref()).0), log.as_ref().and_then(first)))
            })
            .await?;
        }
        let turn = waiting.as_ref().and_then(|(message, _)| chat.borrow().turns.get(&message.id).cloned());
        // After a restart, nobody follows the turn that is owed.
        if let (None, Some((message, false))) = (&turn, &waiting)
            && followed.replace(message.id.clone()).as_ref() != Some(&message.id)
        {
            follow(site, message.clone()).await?;
        }
        parts[1] = Some(match (turn, &waiting) {
            (Some(turn), _) => underway(&turn).0,
            (None, Some((_, true))) => html! { p #answering .more { "Your message waits for a model." } }.0,
            (None, Some(_)) => underway(&Underway::default()).0,
            (None, None) => String::new(),
        });
        let changed = |at: usize| parts[at].as_ref().filter(|_| parts[at] != shown[at]);
        let data = serde_json::json!({ "thread": changed(0), "underway": changed(1) });
        events.send(Ok(Event::default().data(data.to_string()))).await?;
        shown = parts;
        tokio::time::sleep(FRAME).await;
        let _ = tokio::time::timeout(SIGN_OF_LIFE, chat.changed()).await;
    }
    Ok(())
}

/// Returns once the message is logged, and goes on showing its turn.
async fn follow(site: &Arc<Site>, message: Incoming) -> Result<()> {
    let (site, id, mut is_followed) = (site.clone(), message.id.clone(), false);
    site.live.chat.send_modify(|chat| {
        is_followed = chat.turns.contains_key(&id);
        chat.turns.entry(id.clone()).or_default();
    });
    let talking = Talking::start(&site.client, Conversation::page(), message).await;
    if is_followed {
        return talking.map(drop);
    }
    let end = |site: &Site, id: &str| {
        site.live.chat.send_modify(|chat| (_, chat.version) = (chat.turns.remove(id), chat.version + 1));
        site.has_work.notify_one();
    };
    let mut talking = talking.inspect_err(|_| end(&site, &id))?;
    tokio::spawn(async move {
        while let Some(progress) = talking.progress().await {
            site.live.chat.send_modify(|chat| chat.turns.entry(id.clone()).or_default().take(progress));
        }
        end(&site, &id);
    });
    Ok(())
}

#[derive(Deserialize)]
struct Sent {
    /// The browser makes it, and sends the message again under it until that is acknowledged.
    id: String,
    text: String,
    #[serde(default)]
    files: Vec<Upload>,
}

pub async fn send(
    State(site): State<Arc<Site>>,
    headers: HeaderMap,
    body: Body,
) -> Result<StatusCode, (StatusCode, String)> {
    let taken = apart(async move || {
        let body = read_body(&headers, body, MAX_UPLOAD_BYTES).await?;
        let Sent { id, text, files } = serde_json::from_slice(&body).map_err(Fault::malformed)?;
        let is_plain = (1..=64).contains(&id.len()) && id.chars().all(|it| it.is_ascii_alphanumeric());
        ensure!(is_plain, Fault::malformed("A message's id has up to 64 letters and digits."));
        let id = format!("web-{id}");
        if latest(site.store(), &Conversation::page()).is_some_and(|log| log.holds(&id)) {
            return Ok(());
        }
        follow(&site, compose(site.store(), &id, &text, files).await?).await
    });
    let refusal = |error| failure(Fault::of(error, StatusCode::SERVICE_UNAVAILABLE).into());
    taken.await.map(|()| StatusCode::NO_CONTENT).map_err(refusal)
}
