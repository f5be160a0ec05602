//! The ways in which the owner reaches crab. Each channel has a folder, and a row in the table below.

pub mod attachment;
mod channel;
pub mod code;
pub mod enclosure;
mod kind;
pub mod mailbox;
pub mod markdown;
pub mod owners;

use std::sync::Arc;

use anyhow::{Result, ensure};
use crab_store::Store;
use crab_store::config::{Channels, Home, UsageError, explain, suggest};
use serde::Deserialize;

pub use channel::{Accept, Channel, Menu, Part, Refused};
pub use kind::{Address, Kind, Links, Pairing, Section, SetUp};

/// A channel's module gives its `KIND`, and the `Settings` of the section that has its name.
macro_rules! table {
    ($($channel:ident),+) => {
        pub const KINDS: &[&Kind] = &[$(&$channel::KIND),+];

        #[derive(Default, Deserialize)]
        #[serde(default, deny_unknown_fields)]
        struct Written {
            prefer: Option<String>,
            $($channel: Option<$channel::Settings>),+
        }

        impl Written {
            fn sections(self) -> Vec<Named> {
                [$(self.$channel.map(|it| ($channel::KIND.name, Box::new(it) as _))),+].into_iter().flatten().collect()
            }
        }
    };
}

pub mod email;
pub mod nostr;
pub mod telegram;
table!(nostr, telegram, email);

pub type Named = (&'static str, Box<dyn Section>);

pub fn kind(name: &str) -> Option<&'static Kind> {
    KINDS.iter().copied().find(|kind| kind.name.eq_ignore_ascii_case(name))
}

pub fn names() -> Vec<&'static str> {
    KINDS.iter().map(|kind| kind.name).collect()
}

/// Those on which `crab pair` works. The first is its default.
pub fn pairable() -> impl Iterator<Item = (&'static Kind, &'static Pairing)> {
    KINDS.iter().filter_map(|kind| Some((*kind, kind.pairing.as_ref()?)))
}

fn written(yaml: &str) -> Result<Written, UsageError> {
    #[derive(Deserialize)]
    struct File {
        channels: Option<Written>,
    }
    let file: Option<File> = serde_saphyr::from_str(yaml).map_err(|error| explain(&error))?;
    Ok(file.and_then(|file| file.channels).unwrap_or_default())
}

/// Checks `channels` in the text of `config.yaml`.
pub fn sections(yaml: &str) -> Result<Channels, UsageError> {
    let mut written = written(yaml)?;
    let prefer = written.prefer.take();
    if let Some(name) = prefer.as_ref().filter(|name| kind(name).is_none()) {
        return Err(UsageError(format!("channels.prefer: `{name}` is not a channel{}", suggest(name, names()))));
    }
    let (names, secrets) = written.sections().iter().map(|(name, section)| (*name, section.secret().1)).unzip();
    Ok(Channels { prefer, names, secrets })
}

/// The sections that the file has now.
pub fn read(home: &Home) -> Result<Vec<Named>> {
    Ok(written(&crab_store::text::read(&home.config_path())?)?.sections())
}

pub fn configured(store: &Arc<Store>) -> Result<Vec<Arc<dyn Channel>>> {
    read(&store.home)?.iter().map(|(_, section)| section.open(store)).collect()
}

/// Readies a channel that needs no account for pairing. `blank` is what its [`SetUp::Itself`] gives.
pub async fn set_up(store: &Arc<Store>, name: &str, blank: Box<dyn Section>, relays: &[String]) -> Result<Address> {
    let written = if store.config.channels.names.contains(&name) { read(&store.home)? } else { Vec::new() };
    written.into_iter().find(|(own, _)| *own == name).map_or(blank, |(_, section)| section).set_up(store, relays).await
}

/// A token that was set since the configuration was loaded would not be masked, so it does not count.
pub fn for_pairing(store: &Arc<Store>, name: &str) -> Result<Arc<dyn Channel>> {
    let needs_token = pairable().any(|(kind, it)| kind.name == name && matches!(it.set_up, SetUp::Token { .. }));
    let missing =
        || UsageError(format!("set channels.{name}.token in config.yaml first, and restart a running gateway"));
    ensure!(!needs_token || store.config.channels.names.contains(&name), missing());
    read(&store.home)?.iter().find(|(own, _)| *own == name).ok_or_else(missing)?.1.open(store)
}
