//! One command, from its start to its end.

use std::path::PathBuf;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};
use crab_store::Store;
use crab_store::clock::Clock;
use crab_store::group::Group;
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe::Receiver;
use tokio::process::{ChildStdin, Command};

use super::limits::{self, Guard};

const PATH: &str = "/usr/local/bin:/usr/bin:/bin";

pub struct Launch<'a> {
    pub command: &'a str,
    /// Where it starts, and all that it may write if it is confined.
    pub folder: PathBuf,
    pub is_confined: bool,
    pub time: Duration,
    /// It is stopped once it has written so much.
    pub most_bytes: usize,
}

pub enum End {
    Exited(ExitStatus),
    /// In words.
    OverLimit(String),
}

impl End {
    pub fn is_success(&self) -> bool {
        matches!(self, Self::Exited(status) if status.success())
    }
}

impl std::fmt::Display for End {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Exited(status) if status.success() => write!(out, "It ended well."),
            Self::Exited(status) => write!(out, "It failed, with {status}."),
            Self::OverLimit(limit) => write!(out, "It was stopped {limit}."),
        }
    }
}

/// It is killed when this is dropped.
pub(super) struct Running {
    group: Group,
    guard: Guard,
    output: Receiver,
    clock: Clock,
    time: Duration,
    most_bytes: usize,
    _scratch: tempfile::TempDir,
}

impl Running {
    /// Also returns the way to its input. Closing that is the sign that crab has gone.
    pub fn start(store: &Store, launch: Launch<'_>, takes_input: bool) -> Result<(Self, ChildStdin)> {
        let Launch { command, folder, is_confined, time, most_bytes } = launch;
        // Programs run what they find in their home, so it is new each time, and for a command with the owner's
        // rights it lies where no confined one can write.
        let above = if is_confined { folder.clone() } else { store.home.run() };
        let scratch = tempfile::Builder::new().prefix(".tmp-").tempdir_in(above)?;
        let (writer, output) = tokio::net::unix::pipe::pipe()?;
        let writer = writer.into_blocking_fd()?;
        let mut confine = Command::new(&store.home.program);
        confine.arg("confine").args(takes_input.then_some("--input"));
        confine.args(is_confined.then(|| ["--workspace".as_ref(), store.workspace.root()]).into_iter().flatten());
        confine.args(["--", command]).current_dir(&folder).env_clear().env("PATH", PATH).env("LANG", "C.UTF-8");
        confine.env("HOME", scratch.path()).env("TMPDIR", scratch.path());
        confine.stdin(Stdio::piped()).stdout(writer.try_clone()?).stderr(writer);
        let mut group = Group::start(&mut confine).context("cannot start the command")?;
        let (leader, lifeline) = group.leader.zip(group.child.stdin.take()).context("cannot start the command")?;
        let guard = limits::guard(leader, &store.config.tools).context("cannot watch the command")?;
        Ok((Self { group, guard, output, clock: store.clock.clone(), time, most_bytes, _scratch: scratch }, lifeline))
    }

    /// `hear` gets what it writes to both streams.
    pub async fn follow(self, mut hear: impl FnMut(&[u8])) -> Result<End> {
        let Self { mut group, mut guard, output, clock, time, most_bytes, _scratch } = self;
        let mut output = output.take(most_bytes as u64);
        let mut reading = std::pin::pin!(async {
            let mut chunk = vec![0; 16 << 10];
            while let Ok(length @ 1..) = output.read(&mut chunk).await {
                hear(&chunk[..length]);
            }
            output.limit() == 0
        });
        let (deadline, mut is_read) = (clock.now() + time, false);
        let end = loop {
            tokio::select! {
                biased;
                Ok(limit) = &mut guard.passed => break End::OverLimit(format!("for passing the limit of {limit}")),
                is_full = &mut reading, if !is_read => {
                    is_read = true;
                    if is_full {
                        break End::OverLimit(format!("after {} KiB of output", most_bytes >> 10));
                    }
                }
                status = group.child.wait() => break End::Exited(status?),
                () = clock.reach(deadline) => break End::OverLimit(format!("after {} seconds", time.as_secs())),
            }
        };
        drop(guard);
        group.kill();
        if !is_read {
            // An unconfined command may have left the group, and hold the pipe open.
            let _ = tokio::time::timeout(Duration::from_secs(1), reading).await;
        }
        Ok(end)
    }
}

/// Returns what it wrote to both streams, and how it ended.
pub async fn run(store: &Store, launch: Launch<'_>) -> Result<(String, End)> {
    let ((running, _lifeline), mut output) = (Running::start(store, launch, false)?, Vec::new());
    let end = running.follow(|bytes| output.extend(bytes)).await?;
    Ok((crab_store::text::decode(&output).unwrap_or_else(|_| String::from_utf8_lossy(&output).into()), end))
}
