//! The Unix socket by which commands reach a running gateway.

use std::fs::File;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use anyhow::{Context, Result};
use crab_store::config::Home;
use tokio::net::{UnixListener, UnixStream};

const NAME: &str = "gateway.sock";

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
pub fn bind(home: &Home) -> Result<UnixListener> {
    let bind = || {
        let (path, _folder) = address(home)?;
        remove(home);
        let listener = UnixListener::bind(&path)?;
        std::fs::set_permissions(&path, PermissionsExt::from_mode(0o600)).map(|()| listener)
    };
    bind().with_context(|| format!("cannot listen on {}", home.run().join(NAME).display()))
}

pub fn remove(home: &Home) {
    let _ = std::fs::remove_file(home.run().join(NAME));
}

pub async fn connect(home: &Home) -> Option<UnixStream> {
    let (path, _folder) = address(home).ok()?;
    UnixStream::connect(path).await.ok()
}
