//! The part of the configuration that says where a provider is, what it speaks and which key it gets.

use std::collections::BTreeMap;

use reqwest::Url;
use serde::Deserialize;

use super::vendors::variable;
use super::{GENERIC, ProviderKind, RESPONSES, UsageError, VENDORS, Vendor, lenient};
use crate::secret::SecretSource;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Provider {
    #[serde(deserialize_with = "lenient::optional_word")]
    pub kind: Option<ProviderKind>,
    pub url: Option<String>,
    pub key: Option<SecretSource>,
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
        let usual_key = named.and_then(|row| row.key_variables.iter().find(|name| variable(name).is_some()));
        let key = entry.key.or(usual_key.map(|name| SecretSource::Env((*name).into())));
        let own_url = entry.url.or_else(vendor.host);
        let url = Url::parse(own_url.as_deref().unwrap_or(vendor.url)).ok();
        let url = url.filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or_else(|| fault("its url must be a whole address, such as http://127.0.0.1:8000/v1"))?;
        Ok(Service { vendor, url, usual_url: own_url.is_none(), key })
    }

    /// The names that have an entry.
    pub fn declared(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str).filter(|name| *name != "builtin")
    }

    /// Every name that may stand before a model's.
    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str).chain(VENDORS.iter().map(|vendor| vendor.name)).chain(["builtin"])
    }

    pub(super) fn check(&self) -> Result<(), UsageError> {
        self.declared().try_for_each(|name| self.service(name).map(drop))
    }

    /// Every key that a provider may be sent, whether or not a job uses that provider.
    pub(super) fn keys(&self) -> impl Iterator<Item = SecretSource> {
        let usual = VENDORS.iter().flat_map(|row| row.key_variables).map(|name| SecretSource::Env((*name).into()));
        self.0.values().filter_map(|provider| provider.key.clone()).chain(usual)
    }
}
