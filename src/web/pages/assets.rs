//! The page's style sheets, scripts and picture, which are part of the binary.

use std::sync::LazyLock;

use axum::extract::Path;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};

macro_rules! assets {
    ($($name:literal: $media_type:literal),+) => {
        [$(($name, concat!($media_type, "; charset=utf-8"), include_str!(concat!("../assets/", $name)))),+]
    };
}

const ASSETS: [(&str, &str, &str); 9] = assets! {
    "base.css": "text/css",
    "chat.css": "text/css",
    "views.css": "text/css",
    "chat.js": "text/javascript",
    "forms.js": "text/javascript",
    "outbox.js": "text/javascript",
    "page.js": "text/javascript",
    "voice.js": "text/javascript",
    "crab.svg": "image/svg+xml"
};

/// It changes with them, so that a browser can keep them for good.
pub fn address(name: &str) -> String {
    static VERSION: LazyLock<i64> = LazyLock::new(|| crab_recall::digest(&ASSETS.map(|asset| asset.2).concat()));
    format!("/assets/{:08x}/{name}", *VERSION as u32)
}

pub async fn serve(Path((_, name)): Path<(String, String)>) -> Result<Response, StatusCode> {
    let (_, media_type, content) = ASSETS.into_iter().find(|asset| asset.0 == name).ok_or(StatusCode::NOT_FOUND)?;
    let headers = [("content-type", media_type), ("cache-control", "private, max-age=31536000, immutable")];
    Ok((headers, content).into_response())
}
