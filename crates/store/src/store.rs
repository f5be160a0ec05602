//! A home and its workspace, opened.

use std::path::PathBuf;

use anyhow::Result;

use crate::clock::Clock;
use crate::config::{Config, Home};
use crate::secret::{Masker, SecretSource, credentials_folder};
use crate::workspace::Workspace;

/// Where things are kept, and what each write needs: the time, and the secrets to leave out.
pub struct Store {
    pub home: Home,
    pub config: Config,
    pub workspace: Workspace,
    pub clock: Clock,
    pub masker: Masker,
}

impl Store {
    pub fn open(home: Home, config: Config, clock: Clock) -> Result<Self> {
        Ok(Self { workspace: home.open_workspace(&config)?, masker: config.masker(home.path()), home, config, clock })
    }

    /// What no tool may read, with links resolved.
    pub fn private_paths(&self) -> Vec<PathBuf> {
        let home = &self.home;
        let secrets = self.config.secrets().filter_map(|source| match source {
            SecretSource::File(path) => Some(home.path().join(path)),
            SecretSource::Env(_) | SecretSource::Keychain(_) => None,
        });
        let own = [
            home.path().join("secrets"),
            home.config_path(),
            home.history_path(),
            home.cache(),
            home.backups(),
            home.run(),
            "/proc".into(),
        ];
        secrets.chain(own).chain(credentials_folder()).filter_map(|path| path.canonicalize().ok()).collect()
    }
}
