//! The Secret Service on the session's D-Bus, as GNOME Keyring, KWallet and KeePassXC offer it.
//!
//! It is never asked to unlock, because a service would wait at a dialog that nobody sees.

use std::time::Duration;

use secret_service::{Collection, EncryptionType, Error, SecretService};

use super::{Closed, SERVICE};

const PATIENCE: Duration = Duration::from_secs(10);

/// Whether it could take an item now.
pub fn check() -> Result<(), Closed> {
    ask(async |keyring| unlocked(keyring).await.map(drop))
}

pub fn get(name: &str) -> Result<Option<Vec<u8>>, Closed> {
    ask(async |keyring| {
        let found = keyring.search_items(attributes(name).into()).await?;
        match found.unlocked.first() {
            Some(item) => item.get_secret().await.map(Some),
            None if !found.locked.is_empty() => Err(Error::Locked),
            // Some keyrings do not show what they hold while they are locked.
            None => unlocked(keyring).await.map(|_| None),
        }
    })
}

pub fn set(name: &str, secret: &[u8]) -> Result<(), Closed> {
    ask(async |keyring| {
        let (collection, label) = (unlocked(keyring).await?, format!("{SERVICE}: {name}"));
        collection.create_item(&label, attributes(name).into(), secret, true, "text/plain").await.map(drop)
    })
}

fn attributes(name: &str) -> [(&str, &str); 2] {
    [("service", SERVICE), ("username", name)]
}

async fn unlocked<'a>(keyring: &'a SecretService<'_>) -> Result<Collection<'a>, Error> {
    let collection = keyring.get_default_collection().await?;
    collection.ensure_unlocked().await.map(|()| collection)
}

/// Secrets are read from inside and outside a runtime, so this has a thread and a runtime of its own.
fn ask<T: Send>(work: impl AsyncFnOnce(&SecretService<'_>) -> Result<T, Error> + Send) -> Result<T, Closed> {
    let unreachable = |cause: &dyn std::fmt::Display| Closed::Unreachable(cause.to_string());
    let run = || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let asking = async { work(&SecretService::connect(EncryptionType::Dh).await?).await };
        match runtime.map_err(|it| unreachable(&it))?.block_on(async { tokio::time::timeout(PATIENCE, asking).await }) {
            Ok(Ok(answer)) => Ok(answer),
            Ok(Err(Error::Locked)) => Err(Closed::Locked),
            Ok(Err(Error::NoResult)) => Err(unreachable(&"it has no default keyring")),
            Ok(Err(error)) => Err(unreachable(&error)),
            Err(_) => Err(unreachable(&"it does not answer")),
        }
    };
    std::thread::scope(|scope| scope.spawn(run).join()).unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
