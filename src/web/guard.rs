//! What every request must pass, and what every response carries. `docs/web-access.md` has it in words.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::Response;
use cookie::{Cookie, SameSite};
use secrecy::{ExposeSecret, SecretString};
use sha2::{Digest, Sha256};

use super::fault::Fault;
use super::passes::PassKind;
use super::rates::{Door, WINDOW};
use super::site::Site;
use crate::setup::doctor::web::STRONG_SECRET;

const BODY_TIME: Duration = Duration::from_mins(2);

/// The id of the browser's sign-in.
#[derive(Clone)]
pub struct SignedIn(pub String);

pub fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name).map(|value| value.to_str().unwrap_or_default())
}

/// A stranger's name can be made to lead here, and their page would then count as this one. The port does not matter.
fn is_own_host(site: &Site, listening: SocketAddr, host: &str) -> bool {
    let name = host.parse::<Authority>().ok().filter(|_| !host.contains('@')).map(|it| it.host().to_lowercase());
    name.is_some_and(|name| {
        ["localhost", "127.0.0.1", "[::1]"].into_iter().chain(site.config.names()).any(|own| own == name)
            || (name.trim_matches(['[', ']']) == listening.ip().to_string() && !listening.ip().is_unspecified())
    })
}

/// Another site may link to the page, and do nothing else. Another port of this machine is another site.
fn is_cross_site(site: &Site, request: &Request, host: &str) -> bool {
    let (origin, said) = (header(request.headers(), "origin"), |name| header(request.headers(), name));
    let is_own = |origin: &str| {
        origin.split_once("://").is_some_and(|(_, authority)| authority.eq_ignore_ascii_case(host))
            || site.config.url.as_ref().is_some_and(|url| url.origin().ascii_serialization() == origin)
    };
    let is_visit = request.method() == Method::GET && said("sec-fetch-dest") == Some("document");
    // The API takes no cookie, so a site would gain nothing there. Chat apps that are built on a browser look like one.
    let is_app = request.uri().path().starts_with("/v1/") && origin.is_none_or(|origin| !origin.starts_with("http"));
    let is_from_elsewhere = said("sec-fetch-site").is_some_and(|from| !["same-origin", "none"].contains(&from));
    !is_app && (origin.is_some_and(|origin| !is_own(origin)) || (is_from_elsewhere && !is_visit))
}

pub fn check_source(site: &Site, listening: SocketAddr, request: &Request) -> Result<(), Fault> {
    let host = header(request.headers(), "host").unwrap_or_default();
    let refusal = if !is_own_host(site, listening, host) {
        "crab does not answer to that name. If it is yours, add it under web.hosts in config.yaml."
    } else if is_cross_site(site, request, host) {
        "That request came from another site. If this page is behind a proxy, set web.url in config.yaml."
    } else {
        return Ok(());
    };
    Err(Fault::new(StatusCode::FORBIDDEN, refusal))
}

/// `State` is the content security policy.
pub async fn harden(State(policy): State<Arc<str>>, request: Request, next: Next) -> Response {
    let mut response = next.run(request).await;
    let wait = WINDOW.as_secs().to_string();
    let always = [
        ("content-security-policy", &*policy),
        ("x-content-type-options", "nosniff"),
        ("x-frame-options", "DENY"),
        ("referrer-policy", "same-origin"),
        ("cross-origin-opener-policy", "same-origin"),
        ("cross-origin-resource-policy", "same-origin"),
        ("x-dns-prefetch-control", "off"),
        ("cache-control", "no-store"),
    ];
    let waiting = (response.status() == StatusCode::TOO_MANY_REQUESTS).then_some(("retry-after", &*wait));
    for (name, value) in always.into_iter().chain(waiting) {
        if let Ok(value) = value.parse() {
            response.headers_mut().entry(name).or_insert(value);
        }
    }
    response
}

/// Two crabs on one machine share a browser's cookies, so each has a name of its own.
fn cookie_name(site: &Site) -> String {
    format!("crab-{}", hex::encode(&Sha256::digest(site.store().home.id())[..4]))
}

/// The value of `Set-Cookie`.
pub fn cookie(site: &Site, headers: &HeaderMap, secret: &str) -> String {
    let is_at = |url: &url::Url| url.scheme() == "https" && header(headers, "host") == Some(url.authority());
    let is_secure =
        header(headers, "x-forwarded-proto") == Some("https") || site.config.url.as_ref().is_some_and(is_at);
    let cookie = Cookie::build((cookie_name(site), secret)).path("/").http_only(true).same_site(SameSite::Strict);
    cookie.secure(is_secure).max_age(PassKind::Cookie.lifetime().try_into().unwrap_or_default()).to_string()
}

pub fn signed_in(site: &Site, headers: &HeaderMap) -> Result<SignedIn, Fault> {
    let lines = headers.get_all(header::COOKIE).iter().map(|line| String::from_utf8_lossy(line.as_bytes()));
    let mut own = lines.flat_map(Cookie::split_parse).flatten().filter(|it| it.name() == cookie_name(site));
    match own.find_map(|cookie| site.passes().admit(cookie.value())) {
        Some(id) => site.rates.count(Door::Page, 1).map(|()| SignedIn(id)),
        None => Err(Fault::new(StatusCode::UNAUTHORIZED, "You are not signed in. Run `crab web` for a link.")),
    }
}

/// Their hashes are compared, so the time that this takes says nothing of the secret.
pub fn bears(headers: &HeaderMap, secret: &SecretString) -> bool {
    let given = header(headers, "authorization").and_then(|value| value.split_once(' '));
    given.is_some_and(|(scheme, token)| {
        scheme.eq_ignore_ascii_case("bearer") && Sha256::digest(token.trim()) == Sha256::digest(secret.expose_secret())
    })
}

/// Lets in whoever has `proven` a secret. While someone is guessing, one that could be guessed lets in nobody.
pub fn let_in(site: &Site, door: Door, proven: Option<&SecretString>, refusal: &str) -> Result<(), Fault> {
    let Some(secret) = proven else {
        return site.rates.count(Door::Wrong, 1).and(Err(Fault::new(StatusCode::UNAUTHORIZED, refusal)));
    };
    if secret.expose_secret().len() < STRONG_SECRET {
        site.rates.count(Door::Wrong, 0)?;
    }
    site.rates.count(door, 1)
}

/// A body that says that it is over the limit is refused unread.
pub async fn read_body(headers: &HeaderMap, body: Body, most: usize) -> Result<Bytes, Fault> {
    let limit = if most >= 1 << 20 { format!("{} MiB", most >> 20) } else { format!("{} KiB", most >> 10) };
    let too_large = || Fault::new(StatusCode::PAYLOAD_TOO_LARGE, format!("That is over the limit of {limit}."));
    if header(headers, "content-length").and_then(|length| length.parse().ok()) > Some(most as u64) {
        return Err(too_large());
    }
    let read = tokio::time::timeout(BODY_TIME, axum::body::to_bytes(body, most)).await;
    read.map_err(|_| Fault::new(StatusCode::REQUEST_TIMEOUT, "The request took too long to arrive."))?
        .map_err(|_| too_large())
}
