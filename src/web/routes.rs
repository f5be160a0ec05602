//! Every address, behind the door that it belongs to.

use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::Result;
use axum::body::Body;
use axum::extract::{Extension, RawQuery, Request, State};
use axum::http::{HeaderMap, Method, StatusCode};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, any, get, post};
use axum::{Json, Router};
use serde::de::DeserializeOwned;

use super::fault::Fault;
use super::guard::{self, SignedIn};
use super::hooks;
use super::openai::{self, Refusal};
use super::pages::reply::{Done, Visit};
use super::pages::{
    assets, changes, chat, editor, files, forgetting, given, journal, layout, memory, note, pairing, plans, reminders,
    sessions, sign_in, status, tasks, today,
};
use super::site::{Site, apart};

/// Of a form. The list of what is to be forgotten comes back in one.
const MAX_FORM_BYTES: usize = 4 << 20;

type Route = MethodRouter<Arc<Site>>;

pub fn all(site: &Arc<Site>, listening: SocketAddr) -> Router {
    let page = Router::new()
        .route("/", shows(chat::page))
        .route("/chat/events", get(chat::events))
        .route("/chat/send", post(chat::send))
        .route("/sessions", shows(sessions::list))
        .route("/session", shows(sessions::one))
        .route("/session/text", shows(sessions::text))
        .route("/session/given", shows(given::list))
        .route("/memory", shows(memory::page))
        .route("/memory/meaning", shows(memory::by_meaning))
        .route("/memory/add", does(memory::add))
        .route("/review", shows(changes::waiting).merge(does(changes::review)))
        .route("/changes", shows(changes::latest))
        .route("/undo", does(changes::undo))
        .route("/forget", shows(forgetting::page).merge(does(forgetting::preview)))
        .route("/forget/erase", does(forgetting::erase))
        .route("/note", shows(note::page))
        .route("/note/pin", does(note::pin))
        .route("/note/edit", shows(editor::page).merge(does(editor::save)))
        .route("/file", shows(files::download))
        .route("/today", shows(today::page))
        .route("/today/brief", shows(today::brief))
        .route("/task/add", does(tasks::add))
        .route("/task/tick", does(tasks::tick))
        .route("/task/move", does(tasks::reschedule))
        .route("/list", shows(tasks::list).merge(does(tasks::edit_list)))
        .route("/list/start", does(tasks::start_list))
        .route("/reminder/add", does(reminders::add))
        .route("/reminder/change", does(reminders::change))
        .route("/reminder/end", does(reminders::end))
        .route("/reminder/bring-back", does(reminders::bring_back))
        .route("/plans", shows(plans::list).merge(does(plans::add)))
        .route("/plan", shows(plans::page).merge(does(plans::steer)))
        .route("/plan/edit", shows(plans::editor).merge(does(plans::save)))
        .route("/journal", shows(journal::page))
        .route("/status", shows(status::page))
        .route("/status/doctor", does(status::doctor))
        .route("/status/pause", does(status::pause))
        .route("/status/revoke", does(status::revoke))
        .route("/status/verify", does(status::verify))
        .route("/pair", shows(pairing::progress).merge(does(pairing::start)))
        .route("/sign-out", does(sign_in::sign_out))
        .route("/assets/{version}/{name}", get(assets::serve))
        .fallback(async || layout::refusal(Fault::missing("There is no page at that address.")))
        .layer(from_fn_with_state(site.clone(), with_cookie));
    let api = Router::new()
        .route("/v1/chat/completions", post(openai::complete))
        .route("/v1/models", get(openai::models))
        .route("/v1/models/{name}", get(openai::models))
        .route("/v1/{*other}", any(async || Refusal(Fault::missing("crab serves only chat completions and models."))))
        .layer(from_fn_with_state(site.clone(), with_token));
    // Each of these carries its own proof.
    let proving = Router::new().route("/sign-in", get(sign_in::redeem)).route("/hooks/{name}", post(hooks::take));
    page.merge(api)
        .merge(proving)
        .layer(from_fn_with_state((site.clone(), listening), from_own_site))
        .layer(from_fn_with_state(layout::policy().into(), guard::harden))
        .with_state(site.clone())
}

async fn from_own_site(State((site, at)): State<(Arc<Site>, SocketAddr)>, request: Request, next: Next) -> Response {
    match guard::check_source(&site, at, &request) {
        Ok(()) => next.run(request).await,
        Err(Fault(status, cause)) => (status, cause).into_response(),
    }
}

async fn with_token(State(site): State<Arc<Site>>, request: Request, next: Next) -> Result<Response, Refusal> {
    openai::admit(&site, request.headers())?;
    Ok(next.run(request).await)
}

async fn with_cookie(State(site): State<Arc<Site>>, mut request: Request, next: Next) -> Response {
    match guard::signed_in(&site, request.headers()) {
        Ok(signed_in) => drop(request.extensions_mut().insert(signed_in)),
        Err(fault) if request.method() == Method::GET => return layout::refusal(fault),
        Err(Fault(status, cause)) => return (status, cause).into_response(),
    }
    next.run(request).await
}

/// A field that is left empty is like one that is not there.
fn fields<Fields: DeserializeOwned>(encoded: &[u8]) -> Result<Fields> {
    let filled = url::form_urlencoded::parse(encoded).filter(|(_, value)| !value.is_empty());
    let filled = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(filled).finish();
    Ok(serde_urlencoded::from_str(&filled)
        .map_err(|error| Fault::malformed(format!("That cannot be used: {error}.")))?)
}

/// A page, or a part of one. It changes nothing.
fn shows<Fields: DeserializeOwned, Shown: IntoResponse + Send + 'static>(
    page: impl AsyncFn(&Visit, Fields) -> Result<Shown> + Copy + Send + Sync + 'static,
) -> Route {
    get(move |State(site): State<Arc<Site>>, Extension(SignedIn(pass)), RawQuery(query)| async move {
        let shown =
            apart(async move || page(&Visit { site, pass }, fields(query.unwrap_or_default().as_bytes())?).await);
        shown.await.map_err(|error| layout::refusal(Fault::of(error, StatusCode::INTERNAL_SERVER_ERROR)))
    })
}

/// What a form posts to. A failure is answered with a sentence.
fn does<Fields: DeserializeOwned>(
    action: impl AsyncFn(&Visit, Fields) -> Result<Done> + Copy + Send + Sync + 'static,
) -> Route {
    post(move |State(site): State<Arc<Site>>, Extension(SignedIn(pass)), headers: HeaderMap, body: Body| {
        let done = apart(async move || {
            let body = guard::read_body(&headers, body, MAX_FORM_BYTES).await?;
            action(&Visit { site, pass }, fields(&body)?).await
        });
        async { done.await.map(Json).map_err(super::pages::reply::failure) }
    })
}
