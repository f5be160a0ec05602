//! A command's side of the API.

use anyhow::{Context, Result, anyhow, bail};
use axum::body::Body;
use axum::http::{Request, Response};
use crab_store::config::{Home, UsageError};
use futures_util::TryStreamExt;
use hyper_util::rt::TokioIo;
use serde_json::Value;
use tokio::io::AsyncBufReadExt;
use tokio::net::UnixStream;
use tokio_util::io::StreamReader;

use super::request::{Caller, Interrupted};
use super::socket;
use super::wire::{CALL_HEADER, Line, needs_receipt};

const GONE: &str = "the gateway stopped before it finished; what it had logged is done when crab next runs";
const OTHER_VERSION: &str = "the running gateway is another version of crab; restart it";

pub async fn ask(home: &Home, stream: UnixStream, path: &str, json: String, caller: Caller<'_>) -> Result<Value> {
    let (head, body) = post(stream, path, json).await?.into_parts();
    let call = head.headers.get(CALL_HEADER).context(OTHER_VERSION)?.to_str()?;
    let signal = async |what: &str| {
        post(socket::connect(home).await.context(GONE)?, &format!("/calls/{call}/{what}"), String::new()).await
    };
    let mut lines = StreamReader::new(body.into_data_stream().map_err(std::io::Error::other)).lines();
    let mut has_stopped = false;
    loop {
        let line = tokio::select! {
            line = lines.next_line() => line.ok().flatten().context(GONE)?,
            () = caller.stop.cancelled(), if !has_stopped => {
                has_stopped = true;
                signal("stop").await?;
                continue;
            }
        };
        match serde_json::from_str(&line).context(OTHER_VERSION)? {
            Line::Update(update) => {
                let needs_receipt = needs_receipt(&update);
                caller.listener.hear(update).await?;
                if needs_receipt {
                    signal("shown").await?;
                }
            }
            Line::Answer(answer) => return Ok(answer),
            Line::Failed(cause) => bail!(cause),
            Line::Misused(cause) => bail!(UsageError(cause)),
            Line::Interrupted => bail!(Interrupted),
        }
    }
}

async fn post(stream: UnixStream, path: &str, json: String) -> Result<Response<Body>> {
    let request = Request::post(path).header("host", "crab").header("content-type", "application/json").body(json)?;
    let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(stream)).await.context(GONE)?;
    tokio::spawn(connection);
    let response = sender.send_request(request).await;
    Ok(response.map_err(|error| anyhow!(if error.is_parse() { OTHER_VERSION } else { GONE }))?.map(Body::new))
}
