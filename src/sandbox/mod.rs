//! Running another program so that it ends with crab and, on Linux, reaches only what it is given.
//!
//! A command is started by `crab confine`, which gives up its own rights, runs the shell, and kills
//! the whole process group if crab goes away. crab itself holds it to its `limits`.

mod limits;
#[cfg(target_os = "linux")]
mod linux;
mod processes;
mod running;

use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Result, ensure};
use crab_store::Store;
use rustix::process::{Pid, Signal, WaitOptions, kill_current_process_group, wait};

#[cfg(target_os = "linux")]
use self::linux::{is_available, restrict};

pub use self::processes::{Process, Processes};
pub use self::running::{End, Launch, run};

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

/// `crab confine`. Without a workspace, the command is only supervised. It may write in the folder that it starts in.
pub fn confine(workspace: Option<&Path>, takes_input: bool, command: &str) -> Result<()> {
    workspace.map(|workspace| restrict(&readable(workspace), Path::new("."))).transpose()?;
    // The end of input must be seen even while the command reads none of it.
    let (typed, to_pass_on) = std::sync::mpsc::channel::<Vec<u8>>();
    std::thread::spawn(move || {
        let mut chunk = [0; 4096];
        while let Ok(length @ 1..) = std::io::stdin().read(&mut chunk) {
            let _ = typed.send(chunk[..length].into());
        }
        let _ = kill_current_process_group(Signal::KILL);
    });
    // What the command leaves behind stays among this process's descendants, where it is counted.
    #[cfg(target_os = "linux")]
    rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
    let input = if takes_input { Stdio::piped() } else { Stdio::null() };
    let mut shell = std::process::Command::new("/bin/sh").args(["-c", "--", command]).stdin(input).spawn()?;
    if let Some(mut input) = shell.stdin.take() {
        std::thread::spawn(move || to_pass_on.iter().try_for_each(|bytes| input.write_all(&bytes)));
    }
    loop {
        if let Some((_, end)) = wait(WaitOptions::empty())?.filter(|(id, _)| *id == Pid::from_child(&shell)) {
            std::process::exit(end.exit_status().unwrap_or(128 + end.terminating_signal().unwrap_or_default()));
        }
    }
}
