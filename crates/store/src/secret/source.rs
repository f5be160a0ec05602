//! Where the configuration says that a secret is.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;

use super::keychain;

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub enum SecretSource {
    Env(String),
    File(PathBuf),
    Keychain(String),
}

impl TryFrom<String> for SecretSource {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        match text.split_once(':').map(|(kind, name)| (kind.to_ascii_lowercase(), name.trim())) {
            Some((kind, name)) if kind == "env" => Ok(Self::Env(name.into())),
            Some((kind, path)) if kind == "file" => Ok(Self::File(path.into())),
            Some((kind, name)) if kind == "keychain" && !name.is_empty() => Ok(Self::Keychain(name.into())),
            // The text may be the secret itself, so it is not repeated.
            _ => Err("a secret is given as keychain:NAME, env:NAME or file:PATH, never written here"),
        }
    }
}

/// Where systemd puts what a unit loads with `LoadCredential=`.
pub fn credentials_folder() -> Option<PathBuf> {
    std::env::var_os("CREDENTIALS_DIRECTORY").map(PathBuf::from)
}

pub fn credential(name: &str) -> Option<PathBuf> {
    credentials_folder().map(|folder| folder.join(name)).filter(|path| path.is_file())
}

impl SecretSource {
    /// A relative file is looked for in `home`. A service's credential stands in for the variable or the item of its name.
    pub fn read(&self, home: &Path) -> Result<SecretString> {
        let value = match self {
            Self::Env(name) | Self::Keychain(name) if let Some(path) = credential(name) => crate::text::read(&path)?,
            Self::Env(name) => std::env::var(name).ok().with_context(|| format!("{name} is not set"))?,
            Self::File(path) => crate::text::read(&home.join(path))?,
            Self::Keychain(name) => {
                let item = keychain::get(name).with_context(|| format!("cannot read {self}"))?;
                let missing = || format!("the keychain has no {name}; add it with `crab keychain set`");
                item.with_context(missing)?.expose_secret().into()
            }
        };
        ensure!(!value.trim().is_empty(), "{self} is empty");
        Ok(value.trim().into())
    }
}

impl std::fmt::Display for SecretSource {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Env(name) => write!(out, "env:{name}"),
            Self::File(path) => write!(out, "file:{}", path.display()),
            Self::Keychain(name) => write!(out, "keychain:{name}"),
        }
    }
}
