//! The secrets that a home holds or names.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use crab_store::config::{Config, Home, edit};
use crab_store::secret::{Masker, SecretSource, keychain};
use secrecy::{ExposeSecret, SecretString};

/// Each value in the configuration that names a secret, with its keys.
pub fn named(yaml: &str) -> Vec<(Vec<String>, SecretSource)> {
    let values = edit::values(yaml).unwrap_or_default().into_iter().filter(|(_, text)| !text.contains("://"));
    values.filter_map(|(keys, text)| Some((keys, text.try_into().ok()?))).collect()
}

/// The variables from which secrets are read, also where that is the default.
pub fn variables(config: &Config, yaml: &str) -> Vec<String> {
    let models = config.jobs.all().into_iter().flat_map(|(_, names)| names).filter_map(|name| config.model(&name).ok());
    let providers = models.filter_map(|named| config.providers.service(named.model.split_once('/')?.0).ok()?.key);
    let sources =
        named(yaml).into_iter().map(|(_, source)| source).chain(providers).chain(config.channels.secrets.clone());
    let names = sources.filter_map(|source| if let SecretSource::Env(name) = source { Some(name) } else { None });
    BTreeSet::from_iter(names).into_iter().collect()
}

/// All that is in `secrets/`, and the files that the configuration names. Relative ones start at the home.
pub fn files(home: &Home, yaml: &str) -> BTreeSet<PathBuf> {
    let inside = walkdir::WalkDir::new(home.path().join("secrets")).follow_links(true).into_iter().flatten();
    let inside = inside.filter(|entry| entry.file_type().is_file());
    let inside = inside.filter_map(|entry| entry.path().strip_prefix(home.path()).ok().map(Path::to_owned));
    let named = named(yaml).into_iter();
    inside
        .chain(named.filter_map(|(_, source)| if let SecretSource::File(path) = source { Some(path) } else { None }))
        .collect()
}

/// Keeps a secret in `secrets/` at mode 0600, under `name` or, if another has that, a numbered one.
pub fn store(home: &Home, name: &str, secret: &[u8]) -> Result<SecretSource> {
    let mut path = Path::new("secrets").join(name);
    for number in 2.. {
        home.create_private(&home.path().join(&path), secret)?;
        if std::fs::read(home.path().join(&path))? == secret {
            break;
        }
        path.set_file_name(format!("{name}.{number}"));
    }
    Ok(SecretSource::File(path))
}

/// As `store`, unless it is the secret that the setting has in the keychain already.
pub fn keep(home: &Home, name: &str, secret: &SecretString, set: Option<SecretSource>) -> Result<SecretSource> {
    let is_same =
        |source: &SecretSource| source.read(home.path()).is_ok_and(|it| it.expose_secret() == secret.expose_secret());
    let set = set.filter(|source| matches!(source, SecretSource::Keychain(_)) && is_same(source));
    set.map_or_else(|| store(home, name, secret.expose_secret().as_bytes()), Ok)
}

/// Masks the secrets that a configuration names, even one that is not valid.
pub fn masker(home: &Home, yaml: &str) -> Masker {
    Masker::new(named(yaml).into_iter().filter_map(|(_, source)| source.read(home.path()).ok()))
}

/// The configuration with `new` wherever it named `old`.
pub fn renamed(yaml: &str, old: &SecretSource, new: &SecretSource) -> Result<String> {
    named(yaml).iter().filter(|(_, source)| source == old).try_fold(yaml.to_owned(), |yaml, (keys, _)| {
        edit::with_value(&yaml, &Vec::from_iter(keys.iter().map(String::as_str)), &new.to_string())
    })
}

pub fn in_keychain(config: &Config) -> Vec<SecretSource> {
    config.secrets().filter(|source| matches!(source, SecretSource::Keychain(_))).collect()
}

/// Why the keychain cannot be asked for a secret that the configuration has there.
pub fn keychain_fault(home: &Home, config: &Config) -> Option<anyhow::Error> {
    let mut faults = in_keychain(config).into_iter().filter_map(|source| source.read(home.path()).err());
    faults.find(|fault| fault.is::<keychain::Closed>())
}

/// A machine with no keychain passes, since its service may have the secrets as credentials.
pub fn ensure_unlocked(home: &Home, config: &Config) -> Result<()> {
    let is_locked = |fault: &anyhow::Error| matches!(fault.downcast_ref(), Some(keychain::Closed::Locked));
    keychain_fault(home, config).filter(is_locked).map_or(Ok(()), Err)
}
