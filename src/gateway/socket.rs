//! The Unix socket by which commands reach a running gateway: one request a connection, in JSON lines.

use std::fs::File;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{UnixListener, UnixStream, unix::OwnedWriteHalf};
use tokio_util::sync::CancellationToken;

use super::core::Core;
use super::request::{Interrupted, Listener, Request, Update};
use crab_store::config::{Home, UsageError};

const NAME: &str = "gateway.sock";

#[derive(Serialize, Deserialize)]
enum FromGateway {
    Update(Update),
    Done(Value),
    Failed(String),
    Misused(String),
    Interrupted,
}

/// A socket's address holds about 100 bytes, so on Linux it goes through the open folder, however deep that lies.
fn address(home: &Home) -> std::io::Result<(PathBuf, File)> {
    let folder = File::open(home.run())?;
    let through = if cfg!(target_os = "linux") {
        format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(&folder)).into()
    } else {
        home.run()
    };
    Ok((through.join(NAME), folder))
}

/// Only the holder of the writer's lock may call this: it replaces what a killed gateway left.
pub(super) fn bind(home: &Home) -> Result<UnixListener> {
    let bind = || {
        let (path, _folder) = address(home)?;
        remove(home);
        let listener = UnixListener::bind(&path)?;
        std::fs::set_permissions(&path, PermissionsExt::from_mode(0o600)).map(|()| listener)
    };
    bind().with_context(|| format!("cannot listen on {}", home.run().join(NAME).display()))
}

pub(super) fn remove(home: &Home) {
    let _ = std::fs::remove_file(home.run().join(NAME));
}

pub(super) async fn connect(home: &Home) -> Option<UnixStream> {
    let (path, _folder) = address(home).ok()?;
    UnixStream::connect(path).await.ok()
}

async fn send(writer: &mut OwnedWriteHalf, line: &impl Serialize) -> Result<()> {
    Ok(writer.write_all((serde_json::to_string(line)? + "\n").as_bytes()).await?)
}

#[async_trait::async_trait]
impl Listener for OwnedWriteHalf {
    async fn hear(&mut self, update: Update) -> Result<()> {
        send(self, &FromGateway::Update(update)).await
    }
}

/// The gateway's side. A second line from the command means "stop"; its mere going away stops nothing.
pub(super) async fn attend(core: &Core, stream: UnixStream) -> Result<()> {
    let (reader, mut writer) = stream.into_split();
    let mut lines = BufReader::new(reader).lines();
    let Some(line) = lines.next_line().await? else { return Ok(()) };
    let stop = CancellationToken::new();
    let stopping = async {
        if let Ok(Some(_)) = lines.next_line().await {
            stop.cancel();
        }
        std::future::pending().await
    };
    let handling = async {
        let request =
            serde_json::from_str(&line).context("the running gateway is another version of crab; restart it")?;
        core.handle(request, &mut writer, &stop).await
    };
    let last = match tokio::select! { handled = handling => handled, never = stopping => never } {
        Ok(value) => FromGateway::Done(value),
        Err(error) if error.is::<Interrupted>() => FromGateway::Interrupted,
        Err(error) if error.is::<UsageError>() => FromGateway::Misused(format!("{error:#}")),
        Err(error) => FromGateway::Failed(format!("{error:#}")),
    };
    send(&mut writer, &last).await
}

/// The command's side.
pub(super) async fn ask(
    stream: UnixStream,
    request: &Request,
    listener: &mut dyn Listener,
    stop: &CancellationToken,
) -> Result<Value> {
    const GONE: &str = "the gateway stopped before it finished; what it had logged is done when crab next runs";
    let (reader, mut writer) = stream.into_split();
    let mut lines = BufReader::new(reader).lines();
    send(&mut writer, request).await.context(GONE)?;
    let mut has_stopped = false;
    loop {
        let line = tokio::select! {
            line = lines.next_line() => line.ok().flatten().context(GONE)?,
            () = stop.cancelled(), if !has_stopped => {
                has_stopped = true;
                send(&mut writer, &"stop").await.context(GONE)?;
                continue;
            }
        };
        match serde_json::from_str(&line).context(GONE)? {
            FromGateway::Update(update) => listener.hear(update).await?,
            FromGateway::Done(value) => return Ok(value),
            FromGateway::Failed(cause) => return Err(anyhow!(cause)),
            FromGateway::Misused(cause) => return Err(UsageError(cause).into()),
            FromGateway::Interrupted => return Err(Interrupted.into()),
        }
    }
}
