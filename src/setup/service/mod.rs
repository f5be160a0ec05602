//! A home's gateway as a service of its user, under systemd or launchd.

mod definition;
mod launchd;
mod systemd;

use std::path::Path;

use anyhow::Result;
use crab_store::config::expand_tilde;
use crab_store::secret::keychain;

pub use definition::{Definition, State};

/// A service has none of the shell's variables. These hold no secret, and say where programs and models are.
const PASSED_ON: [&str; 7] =
    ["PATH", "OLLAMA_HOST", "HF_ENDPOINT", "HF_HOME", "HF_HUB_CACHE", "HF_ASSETS_CACHE", "XDG_CACHE_HOME"];

#[derive(Clone, Copy, PartialEq)]
pub enum Manager {
    Systemd,
    Launchd,
}

impl Manager {
    pub const HERE: Self = if cfg!(target_os = "macos") { Self::Launchd } else { Self::Systemd };

    pub fn is_running(self) -> bool {
        self == Self::Launchd || sd_notify::booted().unwrap_or(false)
    }
}

/// Whether a service would find the keychain that this command finds, and find it unlocked.
pub fn reaches_keychain() -> bool {
    // Only a login at the desktop unlocks it.
    std::env::var_os("SSH_CONNECTION").is_none()
        && (Manager::HERE == Manager::Launchd || systemd::shares_this_login())
        && keychain::check().is_ok()
}

pub struct Service {
    manager: Manager,
    pub file: Definition,
}

impl Service {
    /// `~/.crab-NAME` gets a service named after NAME, and any other home the plain one.
    pub fn of(manager: Manager, home: &Path, program: &Path) -> Result<Self> {
        let user_folder = expand_tilde(Path::new("~"))?;
        let is_name =
            |name: &&str| !name.is_empty() && name.chars().all(|it| it.is_ascii_alphanumeric() || "-_".contains(it));
        let below = home.strip_prefix(&user_folder).ok().and_then(Path::to_str);
        let person = below.and_then(|folder| folder.strip_prefix(".crab-")).filter(is_name);
        let variables =
            Vec::from_iter(PASSED_ON.into_iter().filter_map(|name| Some((name, std::env::var(name).ok()?))));
        let describe = if manager == Manager::Systemd { systemd::describe } else { launchd::describe };
        Ok(Self { manager, file: describe(&user_folder, home, person, program, &variables) })
    }

    /// Has the manager read the file. launchd reads it at each start.
    pub fn reload(&self) -> Result<()> {
        if self.manager == Manager::Systemd { systemd::control(&["daemon-reload"]).map(drop) } else { Ok(()) }
    }

    /// Has it start by itself. launchd starts every agent at login.
    pub fn enable(&self) -> Result<()> {
        if self.manager == Manager::Systemd { systemd::control(&["enable", &self.file.name]).map(drop) } else { Ok(()) }
    }

    pub fn state(&self) -> State {
        match self.manager {
            Manager::Systemd => systemd::state(&self.file.name),
            Manager::Launchd if launchd::is_loaded(&self.file.name) => State::Started,
            Manager::Launchd => State::Stopped,
        }
    }

    pub fn restart(&self) -> Result<()> {
        match self.manager {
            Manager::Systemd => systemd::restart(&self.file.name),
            Manager::Launchd => launchd::restart(&self.file.name, &self.file.path),
        }
    }
}
