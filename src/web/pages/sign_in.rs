//! Signing in with a link, and out.

use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::Result;
use axum::extract::{ConnectInfo, RawQuery, State};
use axum::http::{HeaderMap, Method, StatusCode, header::SET_COOKIE};
use axum::response::{IntoResponse, Redirect, Response};
use crab_store::text;
use serde::Deserialize;

use super::layout;
use super::reply::{Done, Visit};
use crate::web::fault::Fault;
use crate::web::site::Site;
use crate::web::{guard, port};

const SPENT: &str = "That link has been used, is too old, or is another user's. Use the one that `crab web` printed, \
                     or run it again.";

pub async fn redeem(
    State(site): State<Arc<Site>>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    method: Method,
    RawQuery(query): RawQuery,
    headers: HeaderMap,
) -> Response {
    let code = query.as_deref().and_then(|query| query.strip_prefix("code=")).filter(|_| method == Method::GET);
    let agent = text::label(guard::header(&headers, "user-agent").unwrap_or_default(), 120);
    match code.map_or(Ok(None), |code| site.passes().redeem(code, || port::is_own_user(peer), &agent)) {
        Ok(Some(secret)) => {
            ([(SET_COOKIE, guard::cookie(&site, &headers, &secret))], Redirect::to("/")).into_response()
        }
        Ok(None) if guard::signed_in(&site, &headers).is_ok() => Redirect::to("/").into_response(),
        Ok(None) => layout::refusal(Fault::new(StatusCode::UNAUTHORIZED, SPENT)),
        Err(error) => layout::refusal(Fault::of(error, StatusCode::INTERNAL_SERVER_ERROR)),
    }
}

#[derive(Deserialize)]
pub struct Browser {
    id: String,
}

pub async fn sign_out(visit: &Visit, Browser { id }: Browser) -> Result<Done> {
    visit.site.passes().revoke(|pass| pass.id == id)?;
    // Open chats look at their sign-in whenever they are woken.
    visit.site.live.chat.send_modify(|_| ());
    Ok(if id == visit.pass {
        Done { go: Some("/".into()), ..Done::default() }
    } else {
        String::from("Signed out.").into()
    })
}
