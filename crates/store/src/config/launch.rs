//! Starting a program that the configuration names.

use std::collections::BTreeMap;

use anyhow::Result;
use secrecy::ExposeSecret;
use tokio::process::Command;

use super::{Home, expand_tilde};
use crate::secret::SecretSource;

/// All that it gets of crab's environment.
const PASSED_ON: [&str; 6] = ["PATH", "HOME", "USER", "LANG", "TMPDIR", "TZ"];

/// A value in `env` that starts with `env:`, `file:` or `keychain:` is a secret, and is read now.
pub fn launcher(home: &Home, program: &str, env: &BTreeMap<String, String>) -> Result<Command> {
    let mut command = Command::new(expand_tilde(program.as_ref())?);
    command.env_clear().envs(PASSED_ON.into_iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
    for (name, value) in env {
        match SecretSource::try_from(value.clone()) {
            Ok(secret) => command.env(name, secret.read(home.path())?.expose_secret()),
            Err(_) => command.env(name, value),
        };
    }
    Ok(command)
}
