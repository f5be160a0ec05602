//! The part of the configuration that says where a provider is, what it speaks and which key it gets.

use std::collections::BTreeMap;

use reqwest::Url;
use serde::Deserialize;

use super::vendors::variable;
use super::{GENERIC, ProviderKind, RESPONSES, UsageError, VENDORS, Vendor, lenient};
use crate::secret::{SecretSource, credential};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Provider {
    #[serde(deserialize_with = "lenient::optional_word")]
    pub kind: Option<ProviderKind>,
    pub url: Option<String>,
    pub key: Option<SecretSource>,
    #[serde(deserialize_with = "lenient::optional_word")]
    preset: Option<Preset>,
    command: Option<String>,
    #[serde(deserialize_with = "lenient::section")]
    args: Vec<String>,
    #[serde(deserialize_with = "lenient::section")]
    env: BTreeMap<String, String>,
}

/// A coding agent whose headless mode crab knows.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Preset {
    #[serde(alias = "claude-code", alias = "claude_code")]
    Claude,
    Codex,
}

impl Preset {
    const PROGRAMS: [(Self, &str); 2] = [(Self::Claude, "claude"), (Self::Codex, "codex")];
}

/// A provider of kind `command`.
#[derive(Clone, Debug)]
pub struct Program {
    pub preset: Option<Preset>,
    pub command: String,
    pub args: Vec<String>,
    /// A value that starts with `env:`, `file:` or `keychain:` is a secret.
    pub env: BTreeMap<String, String>,
}

/// A provider's entry, filled in from its vendor's row.
#[derive(Clone, Debug)]
pub struct Service {
    pub vendor: &'static Vendor,
    pub url: Url,
    /// Whether `url` is the vendor's own rather than the owner's.
    pub usual_url: bool,
    pub key: Option<SecretSource>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(transparent)]
pub struct Providers(BTreeMap<String, Provider>);

impl Providers {
    /// Nothing unless the provider is of kind `command`.
    pub fn program(&self, provider: &str) -> Result<Option<Program>, UsageError> {
        let fault = |cause: &str| UsageError(format!("providers.{provider}: {cause}"));
        let Provider { kind, url, key, preset, command, args, env } = self.0.get(provider).cloned().unwrap_or_default();
        if kind != Some(ProviderKind::Command) {
            let is_plain = preset.is_none() && command.is_none() && args.is_empty() && env.is_empty();
            return is_plain.then_some(None).ok_or_else(|| fault("a program needs `kind: command`"));
        } else if url.is_some() || key.is_some() {
            return Err(fault("a command takes no `url` or `key`; give it what it needs under `env`"));
        }
        // Without its preset, a coding agent would run with its own tools on.
        let name = command.as_deref().unwrap_or(provider).rsplit('/').next();
        let known =
            Preset::PROGRAMS.into_iter().find(|(own, program)| preset.map_or(name == Some(program), |it| it == *own));
        let command = command.or(known.map(|(_, program)| program.into()));
        let command = command.ok_or_else(|| fault("it needs a `preset`, claude or codex, or a `command`"))?;
        Ok(Some(Program { preset: known.map(|(preset, _)| preset), command, args, env }))
    }

    /// Where a provider is, and what it speaks.
    pub fn service(&self, provider: &str) -> Result<Service, UsageError> {
        let fault = |cause: &str| UsageError(format!("providers.{provider}: {cause}"));
        let entry = self.0.get(provider).cloned().unwrap_or_default();
        let named = VENDORS.iter().find(|row| row.name == provider && entry.kind.is_none_or(|kind| kind == row.kind));
        let of_kind = || match entry.kind {
            None | Some(ProviderKind::OpenAi) if entry.url.is_some() => Some(&GENERIC),
            Some(ProviderKind::Responses) => Some(&RESPONSES),
            kind => VENDORS.iter().find(|row| Some(row.kind) == kind),
        };
        let vendor = named.or_else(of_kind).ok_or_else(|| fault("it needs a `url` or a `kind`"))?;
        if named.is_none() && entry.url.is_none() && entry.key.is_none() && !vendor.key_variables.is_empty() {
            return Err(fault(&format!("it needs a `url`, or a `key` if it is an account with {}", vendor.name)));
        }
        // A vendor's usual key goes only to the provider that bears the vendor's name.
        let usual_key = named.and_then(|row| {
            row.key_variables.iter().find(|name| variable(name).is_some() || credential(name).is_some())
        });
        let key = entry.key.or(usual_key.map(|name| SecretSource::Env((*name).into())));
        let own_url = entry.url.or_else(vendor.host);
        let url = Url::parse(own_url.as_deref().unwrap_or(vendor.url)).ok();
        let url = url.filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or_else(|| fault("its url must be a whole address, such as http://127.0.0.1:8000/v1"))?;
        Ok(Service { vendor, url, usual_url: own_url.is_none(), key })
    }

    /// The names of the servers that have an entry.
    pub fn declared(&self) -> impl Iterator<Item = &str> {
        let servers = self.0.iter().filter(|(name, it)| *name != "builtin" && it.kind != Some(ProviderKind::Command));
        servers.map(|(name, _)| name.as_str())
    }

    /// Every name that may stand before a model's.
    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str).chain(VENDORS.iter().map(|vendor| vendor.name)).chain(["builtin"])
    }

    pub(super) fn check(&self) -> Result<(), UsageError> {
        self.0.keys().try_for_each(|name| self.program(name).map(drop))?;
        self.declared().try_for_each(|name| self.service(name).map(drop))
    }

    /// Every key that a provider may be sent, whether or not a job uses that provider.
    pub(super) fn keys(&self) -> impl Iterator<Item = SecretSource> {
        let usual = VENDORS.iter().flat_map(|row| row.key_variables).map(|name| SecretSource::Env((*name).into()));
        let variables =
            self.0.values().flat_map(|it| it.env.values()).filter_map(|value| value.clone().try_into().ok());
        self.0.values().filter_map(|provider| provider.key.clone()).chain(usual).chain(variables)
    }
}
