//! Running another program so that it ends with crab and, on Linux, reaches only what it is given.
//!
//! A command is started by `crab confine`, which gives up its own rights, runs the shell, and kills
//! the whole process group if crab goes away. crab itself holds it to its `limits`.

mod limits;
#[cfg(target_os = "linux")]
mod linux;

use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use crab_store::Store;
use rustix::process::{Pid, Signal, WaitOptions, kill_current_process_group, kill_process_group, wait};
use tokio::io::AsyncReadExt;
use tokio::process::{Child, Command};

#[cfg(target_os = "linux")]
use self::linux::{is_available, restrict};

/// A command that writes more is stopped.
pub const MAX_OUTPUT_BYTES: usize = 1 << 20;
const PATH: &str = "/usr/local/bin:/usr/bin:/bin";
/// What programs need in order to start. Most of `/etc` is left out, since services keep their keys there.
const SYSTEM: &str = "/usr /bin /sbin /lib /lib32 /lib64 /nix/store /dev/zero /dev/urandom /dev/random /etc/alternatives \
                      /etc/fonts /etc/group /etc/ld.so.cache /etc/localtime /etc/magic /etc/mime.types /etc/nsswitch.conf \
                      /etc/os-release /etc/passwd /etc/perl /etc/python3 /etc/ssl/openssl.cnf";

#[cfg(not(target_os = "linux"))]
fn is_available() -> Result<()> {
    anyhow::bail!("the sandbox needs Linux")
}

#[cfg(not(target_os = "linux"))]
fn restrict(_: &[PathBuf], _: &Path) -> Result<()> {
    is_available()
}

fn readable(workspace: &Path) -> Vec<PathBuf> {
    SYSTEM
        .split(' ')
        .map(PathBuf::from)
        .chain([workspace.join("skills")])
        .filter_map(|path| path.canonicalize().ok())
        .collect()
}

/// Says why commands cannot be confined here, if they cannot.
pub fn check(store: &Store) -> Result<()> {
    is_available()?;
    let (workspace, private) = (&store.workspace, store.private_paths());
    for open in readable(workspace.root()).into_iter().chain(workspace.path("files").canonicalize()) {
        let is_exposed =
            private.iter().map(PathBuf::as_path).chain([workspace.root()]).any(|path| path.starts_with(&open));
        ensure!(
            !is_exposed,
            "crab's home, its workspace or a secret lies in {}, which commands can read",
            open.display()
        );
    }
    Ok(())
}

/// A child and all that it starts. They are killed when this is dropped.
pub struct Group {
    pub child: Child,
    leader: Option<Pid>,
}

impl Group {
    pub fn start(command: &mut Command) -> std::io::Result<Self> {
        let child = command.process_group(0).kill_on_drop(true).spawn()?;
        Ok(Self { leader: child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)), child })
    }

    fn kill(&mut self) {
        let _ = self.leader.take().map(|leader| kill_process_group(leader, Signal::KILL));
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.kill();
    }
}

pub enum End {
    Exited(ExitStatus),
    OutOfTime,
    TooMuchOutput,
    OverLimit(String),
}

/// Runs a shell command in `files/`. Returns what it wrote to both streams, and how it ended.
pub async fn run(store: &Store, command: &str, is_confined: bool, limit: Duration) -> Result<(Vec<u8>, End)> {
    let folder = store.workspace.path("files");
    // Programs run what they find in their home, so it is new each time, and for a command with the owner's
    // rights it lies where no confined one can write.
    let above = if is_confined { folder.clone() } else { store.home.run() };
    let scratch = tempfile::Builder::new().prefix(".tmp-").tempdir_in(above)?;
    let (writer, reader) = tokio::net::unix::pipe::pipe()?;
    let writer = writer.into_blocking_fd()?;
    let mut group = {
        let mut confine = Command::new(&store.home.program);
        confine
            .arg("confine")
            .args(is_confined.then(|| ["--workspace".as_ref(), store.workspace.root()]).into_iter().flatten());
        confine.args(["--", command]).current_dir(&folder).env_clear().env("PATH", PATH).env("LANG", "C.UTF-8");
        confine.env("HOME", scratch.path()).env("TMPDIR", scratch.path());
        confine.stdin(Stdio::piped()).stdout(writer.try_clone()?).stderr(writer);
        Group::start(&mut confine).context("cannot start the command")?
    };
    // Waiting would close it, which is the sign that crab has gone.
    let _lifeline = group.child.stdin.take();
    let leader = group.leader.context("cannot start the command")?;
    let mut guard = limits::guard(leader, &store.config.tools).context("cannot watch the command")?;
    let (mut output, mut reader) = (Vec::new(), reader.take(MAX_OUTPUT_BYTES as u64));
    let reading = async {
        while reader.read_buf(&mut output).await.is_ok_and(|read| read > 0) {}
        if output.len() < MAX_OUTPUT_BYTES {
            std::future::pending::<()>().await;
        }
    };
    let end = tokio::select! {
        biased;
        Ok(limit) = &mut guard.passed => End::OverLimit(limit),
        () = reading => End::TooMuchOutput,
        status = group.child.wait() => End::Exited(status?),
        () = store.clock.reach(store.clock.now() + limit) => End::OutOfTime,
    };
    drop(guard);
    group.kill();
    // An unconfined command may have left the group, and hold the pipe open.
    let _ = tokio::time::timeout(Duration::from_secs(1), reader.read_to_end(&mut output)).await;
    Ok((output, end))
}

/// `crab confine`. Without a workspace, the command is only supervised.
pub fn confine(workspace: Option<&Path>, command: &str) -> Result<()> {
    workspace.map(|workspace| restrict(&readable(workspace), &workspace.join("files"))).transpose()?;
    std::thread::spawn(|| {
        let _ = std::io::copy(&mut std::io::stdin(), &mut std::io::sink());
        let _ = kill_current_process_group(Signal::KILL);
    });
    // What the command leaves behind stays among this process's descendants, where it is counted.
    #[cfg(target_os = "linux")]
    rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
    let shell = std::process::Command::new("/bin/sh").args(["-c", "--", command]).stdin(Stdio::null()).spawn()?;
    loop {
        if let Some((_, end)) = wait(WaitOptions::empty())?.filter(|(id, _)| *id == Pid::from_child(&shell)) {
            std::process::exit(end.exit_status().unwrap_or(128 + end.terminating_signal().unwrap_or_default()));
        }
    }
}
