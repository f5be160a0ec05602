//! A Blossom server that is strict about who may upload what.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use axum::body::Bytes;
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use nostr::prelude::{Event, Timestamp};
use sha2::{Digest, Sha256};

pub struct Blossom {
    pub url: String,
    pub blobs: Arc<Mutex<HashMap<String, Bytes>>>,
    _runtime: tokio::runtime::Runtime,
}

fn permits(headers: &HeaderMap, verb: &str, hash: &str) -> Option<bool> {
    let token = headers.get("authorization")?.to_str().ok()?.strip_prefix("Nostr ")?;
    let event: Event = serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(token).ok()?).ok()?;
    let tag = |name| event.tags.iter().find(|tag| tag.kind() == name)?.content();
    let is_current =
        event.created_at <= Timestamp::now() && tag("expiration")?.parse::<u64>().ok()? > Timestamp::now().as_secs();
    Some(event.verify().is_ok() && event.kind.as_u16() == 24242 && is_current && tag("t")? == verb && tag("x")? == hash)
}

impl Blossom {
    /// One that is `for_media` refuses what it cannot recognise, as several public ones do.
    pub fn start(for_media: bool) -> Self {
        let blobs = Arc::<Mutex<HashMap<String, Bytes>>>::default();
        let kept = blobs.clone();
        let respond = move |method: Method, uri: Uri, headers: HeaderMap, body: Bytes| {
            let (mut blobs, hash, name) =
                (kept.lock().unwrap(), hex::encode(Sha256::digest(&body)), uri.path().trim_start_matches('/'));
            match method {
                Method::PUT if for_media => Err(StatusCode::UNSUPPORTED_MEDIA_TYPE),
                Method::PUT if name == "upload" && permits(&headers, "upload", &hash) == Some(true) => {
                    Ok(blobs.insert(hash, body).unwrap_or_default())
                }
                Method::DELETE if permits(&headers, "delete", name) == Some(true) => {
                    Ok(blobs.remove(name).unwrap_or_default())
                }
                Method::GET => blobs.get(name).cloned().ok_or(StatusCode::NOT_FOUND),
                _ => Err(StatusCode::UNAUTHORIZED),
            }
        };
        let handler = move |method, uri, headers, body| async move { respond(method, uri, headers, body) };
        let (url, _runtime) = super::telegram::serve(axum::Router::new().fallback(handler));
        Self { url, blobs, _runtime }
    }
}
