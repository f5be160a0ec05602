//! The system's keyring. An item is known by the service `crab` and its name.

#[cfg_attr(target_os = "macos", path = "keychain/apple.rs")]
#[cfg_attr(not(target_os = "macos"), path = "keychain/secret_service.rs")]
mod system;

use std::collections::BTreeMap;
use std::sync::Mutex;

use anyhow::{Context, Result, ensure};
use secrecy::{ExposeSecret, SecretString};

use crate::mutex::lock;
pub use system::check;

const SERVICE: &str = "crab";

/// A gateway goes on working when the keyring is locked later, as it may be with the screen.
static READ: Mutex<BTreeMap<String, SecretString>> = Mutex::new(BTreeMap::new());

/// The keyring cannot be asked, so nobody knows what it holds. That may pass.
#[derive(Debug, thiserror::Error)]
pub enum Closed {
    #[error("the keychain is locked; unlock it, as by logging in to the desktop, and try again")]
    Locked,
    #[error("the keychain cannot be reached: {0}")]
    Unreachable(String),
}

/// Nothing if it has no such item.
pub fn get(name: &str) -> Result<Option<SecretString>> {
    let mut read = lock(&READ);
    if !read.contains_key(name) {
        let Some(bytes) = system::get(name)? else { return Ok(None) };
        read.insert(name.into(), String::from_utf8(bytes).ok().context("it is not text")?.into());
    }
    Ok(read.get(name).cloned())
}

/// Returns once the keyring has given it back.
pub fn set(name: &str, secret: &SecretString) -> Result<()> {
    let bytes = secret.expose_secret().as_bytes();
    lock(&READ).remove(name);
    system::set(name, bytes)?;
    ensure!(system::get(name)?.as_deref() == Some(bytes), "the keychain did not keep {name}");
    Ok(())
}
