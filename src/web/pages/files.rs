//! Downloads. A file is never shown in the browser, where a page or a drawing could run a script as the owner.

use std::path::PathBuf;

use anyhow::{Context, Result};
use axum::body::Body;
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use tokio_util::io::ReaderStream;

use super::links;
use super::reply::Visit;
use crate::web::fault::Fault;

#[derive(Deserialize)]
pub struct Wanted {
    path: PathBuf,
}

/// Only what really lies under `files/`.
pub async fn download(visit: &Visit, Wanted { path }: Wanted) -> Result<Response> {
    let (store, folder) = (visit.store(), visit.store().workspace.path("files").canonicalize()?);
    let is_offered = |real: &PathBuf| {
        real.starts_with(&folder) && real.is_file() && !store.private_paths().iter().any(|it| real.starts_with(it))
    };
    let real = store.workspace.path(&path).canonicalize().ok().filter(is_offered);
    let file = tokio::fs::File::open(real.context(Fault::missing("There is no such file."))?).await?;
    Ok(attachment(&path.file_name().unwrap_or_default().to_string_lossy(), Body::from_stream(ReaderStream::new(file))))
}

pub fn attachment(name: &str, content: Body) -> Response {
    let headers = [
        ("content-type", "application/octet-stream"),
        ("content-disposition", &format!("attachment; filename*=UTF-8''{}", links::encoded(name))),
        ("content-security-policy", "default-src 'none'; sandbox"),
    ];
    (headers, content).into_response()
}
