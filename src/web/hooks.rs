//! `/hooks/NAME`: another service starts a job, and what it sends is outside content.

use std::sync::Arc;

use anyhow::{Context, Result};
use axum::Json;
use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode};
use crab_store::session::{Conversation, HOOK, Incoming, new_id};
use crab_store::text;
use hmac::{Hmac, KeyInit, Mac};
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::fault::Fault;
use super::guard::{bears, header, let_in, read_body};
use super::openai::Refusal;
use super::rates::Door;
use super::site::{Site, apart};
use crate::api::StartErrand;
use crate::runtime::MAX_MESSAGE_BYTES;

/// The first of these that is there names a delivery.
const DELIVERY_HEADERS: [&str; 4] = ["x-github-delivery", "idempotency-key", "webhook-id", "x-delivery-id"];

pub async fn take(
    State(site): State<Arc<Site>>,
    Path(name): Path<String>,
    headers: HeaderMap,
    body: Body,
) -> Result<(StatusCode, Json<Value>), Refusal> {
    let body = read_body(&headers, body, MAX_MESSAGE_BYTES).await?;
    let proven = site.secrets.get(&name).filter(|secret| bears(&headers, secret) || is_signed(&headers, &body, secret));
    // A stranger does not learn which hooks there are.
    let_in(&site, Door::Hook(name.clone()), proven, "No hook has that name and secret.")?;
    if header(&headers, "x-github-event") == Some("ping") {
        return Ok((StatusCode::OK, Json(json!({ "status": "ready" }))));
    }
    let is_new = apart(async move || start(&site, &name, &headers, &body).await).await?;
    let (status, word) = if is_new { (StatusCode::ACCEPTED, "accepted") } else { (StatusCode::OK, "repeat") };
    Ok((status, Json(json!({ "status": word }))))
}

fn is_signed(headers: &HeaderMap, body: &[u8], secret: &SecretString) -> bool {
    let is_right = || {
        let signature = hex::decode(header(headers, "x-hub-signature-256")?.strip_prefix("sha256=")?).ok()?;
        let mac = Hmac::<Sha256>::new_from_slice(secret.expose_secret().as_bytes()).ok()?;
        mac.chain_update(body).verify_slice(&signature).ok()
    };
    is_right().is_some()
}

/// Returns once it is logged, with whether it is new.
async fn start(site: &Site, name: &str, headers: &HeaderMap, body: &[u8]) -> Result<bool> {
    let (prompt, errand) = crate::schedule::job_of(site.store(), name, &site.config.hooks[name])?;
    let delivery = DELIVERY_HEADERS.iter().filter_map(|name| headers.get(*name)).find(|value| !value.is_empty());
    let id = delivery.map_or_else(new_id, |delivery| {
        let hash = Sha256::new().chain_update(name).chain_update("/").chain_update(delivery).finalize();
        format!("{HOOK}-{}", hex::encode(&hash[..12]))
    });
    let task = Incoming { outside: content(headers, body)?, ..Incoming::new(&id, &prompt) };
    let is_new = site.client.ask_quietly(StartErrand(Conversation::new(HOOK, name), errand, task)).await?;
    site.has_work.notify_one();
    Ok(is_new)
}

fn content(headers: &HeaderMap, body: &[u8]) -> Result<Option<String>> {
    let no_text = Fault::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, "A hook takes text, such as JSON, and that is none.");
    let mut content = text::decode(body).ok().filter(|content| !text::is_binary(content)).context(no_text)?;
    let event = header(headers, "x-github-event");
    // GitHub's usual form of a delivery.
    if event.is_some() && content.starts_with("payload=") {
        content = url::form_urlencoded::parse(body).map(|(_, value)| value).collect();
    }
    let all = event.map(|event| format!("GitHub event: {event}\n")).unwrap_or_default() + content.trim();
    Ok(Some(all).filter(|all| !all.is_empty()))
}
