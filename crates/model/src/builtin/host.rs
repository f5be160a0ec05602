//! The machine that the built-in model runs on.

use std::path::{Path, PathBuf};
use std::time::Duration;

use crab_store::config::Home;

use super::Hub;

/// What the model needs from the machine around it.
#[derive(Clone)]
pub struct Host {
    /// The crab binary.
    pub program: PathBuf,
    pub hub: Hub,
    pub home: Home,
    /// How long the child process outlives its last request.
    pub idle: Duration,
    /// The machine's memory in bytes, if it can be told.
    pub memory: fn() -> Option<u64>,
}

impl Host {
    pub fn here(program: &Path, home: &Home) -> Self {
        let (hub, idle) = (Hub::from_environment(), Duration::from_mins(10));
        Self { program: program.into(), hub, home: home.clone(), idle, memory: total_memory }
    }
}

/// The folder for attention caches that may hold the owner's words.
pub fn private_caches(home: &Home) -> PathBuf {
    home.cache().join("prefixes")
}

/// All the memory that this process could have. What is free just now is no ground for a lasting choice.
fn total_memory() -> Option<u64> {
    if cfg!(target_os = "macos") {
        let output = std::process::Command::new("/usr/sbin/sysctl").args(["-n", "hw.memsize"]).output().ok()?;
        return String::from_utf8_lossy(&output.stdout).trim().parse().ok();
    }
    let number =
        |path, word| -> Option<u64> { std::fs::read_to_string(path).ok()?.split_whitespace().nth(word)?.parse().ok() };
    let machine = number("/proc/meminfo", 1).map(|kibibytes| kibibytes * 1024);
    machine.into_iter().chain(number("/sys/fs/cgroup/memory.max", 0)).min()
}
