//! Downloads. A file is never shown in the browser, where a page or a drawing could run a script as the owner.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use axum::body::Body;
use axum::response::{IntoResponse, Response};
use crab_channels::enclosure::Enclosure;
use crab_store::session::{Event, Log};
use serde::Deserialize;
use tokio_util::io::ReaderStream;

use super::links;
use super::reply::Visit;
use crate::web::fault::Fault;

#[derive(Deserialize)]
pub struct Wanted {
    path: PathBuf,
    /// The one in which crab sent it.
    session: Option<String>,
}

/// Only what crab has sent, or what really lies under `files/`.
pub async fn download(visit: &Visit, Wanted { path, session }: Wanted) -> Result<Response> {
    if let Some(session) = session {
        let log = Log::find(&visit.store().workspace, &session).ok();
        let sent = log.iter().flat_map(|log| log.events()).find_map(|event| match event {
            Event::Notice { file, .. } | Event::Announcement { file, .. } => {
                file.clone().filter(|it| path == Path::new(it))
            }
            _ => None,
        });
        let file = Enclosure::read(visit.store(), &sent.context(Fault::missing("There is no such file."))?).await;
        let file = file.map_err(|cause| Fault::missing(format!("That file cannot be had: {cause}.")))?;
        return Ok(attachment(&file.name, file.bytes.into()));
    }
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
