//! `config.yaml`, and the home that holds it.

mod accounts;
pub mod edit;
mod fault;
mod home;
mod launch;
pub mod lenient;
mod models;
mod plans;
mod providers;
mod schedule;
mod tilde;
mod tools;
mod vault;
mod vendors;
mod web;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::tz::TimeZone;
use serde::Deserialize;

pub use accounts::{Location, MailboxConfig, Source};
pub use fault::{UsageError, explain, suggest};
pub use home::Home;
pub use launch::launcher;
pub use models::*;
pub use plans::PlansConfig;
pub use providers::*;
pub use schedule::*;
pub use tilde::expand_tilde;
pub use tools::*;
pub use vault::VaultChoice;
pub use vendors::*;
pub use web::{Hook, Web};

use crate::secret::{Masker, SecretSource};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub workspace: Option<PathBuf>,
    pub vault: VaultChoice,
    #[serde(deserialize_with = "lenient::list")]
    pub vault_ignore: Vec<String>,
    #[serde(deserialize_with = "lenient::section")]
    pub calendars: BTreeMap<String, Source>,
    pub contacts: Option<Source>,
    pub mailbox: Option<MailboxConfig>,
    /// Without it, a gateway opens no port.
    pub web: Option<Web>,
    #[serde(deserialize_with = "lenient::zone")]
    pub timezone: Option<TimeZone>,
    #[serde(deserialize_with = "lenient::section")]
    pub providers: Providers,
    #[serde(deserialize_with = "lenient::section")]
    pub models: BTreeMap<String, NamedModel>,
    #[serde(deserialize_with = "lenient::section")]
    pub jobs: Jobs,
    #[serde(deserialize_with = "lenient::section")]
    pub budget: Budget,
    #[serde(deserialize_with = "lenient::section")]
    pub session: SessionLimits,
    #[serde(deserialize_with = "lenient::skipped")]
    pub channels: Channels,
    #[serde(deserialize_with = "lenient::section")]
    pub memory: MemoryConfig,
    #[serde(deserialize_with = "lenient::section")]
    pub tools: ToolsConfig,
    #[serde(deserialize_with = "lenient::section")]
    pub schedule: ScheduleConfig,
    #[serde(deserialize_with = "lenient::section")]
    pub plans: PlansConfig,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct MemoryConfig {
    /// Whether sessions are turned into notes at all.
    pub distill: bool,
    #[serde(deserialize_with = "lenient::word")]
    pub review: Review,
    /// Whether a message on the session's channel says what was learned from it.
    pub tell: bool,
}

impl Default for MemoryConfig {
    fn default() -> Self {
        Self { distill: true, review: Review::Outside, tell: true }
    }
}

/// Which of the notes that a model proposes wait for the owner.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Review {
    Outside,
    All,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SessionLimits {
    /// The silence that ends a session.
    #[serde(deserialize_with = "lenient::duration")]
    pub idle: Duration,
    /// Model calls in one turn.
    pub max_steps: std::num::NonZeroUsize,
    /// The time that one turn may take.
    #[serde(deserialize_with = "lenient::duration")]
    pub max_time: Duration,
}

impl Default for SessionLimits {
    fn default() -> Self {
        Self {
            idle: Duration::from_mins(30),
            max_steps: const { std::num::NonZeroUsize::new(20).unwrap() },
            max_time: Duration::from_mins(10),
        }
    }
}

/// Reads the channels from the text of `config.yaml`.
pub type ReadChannels = fn(&str) -> Result<Channels, UsageError>;

/// What the rest of crab knows of `channels`. Each channel reads its own section.
#[derive(Clone, Debug, Default)]
pub struct Channels {
    /// Where unprompted messages go, rather than to the channel that the owner last used.
    pub prefer: Option<String>,
    /// Of those that are configured.
    pub names: Vec<&'static str>,
    pub secrets: Vec<SecretSource>,
}

impl Channels {
    /// The name of a configured channel, in any letter case.
    pub fn named(&self, typed: &str) -> anyhow::Result<String> {
        let name = typed.trim().to_lowercase();
        let listed = if self.names.is_empty() { "there are none".into() } else { self.names.join(", ") };
        anyhow::ensure!(self.names.contains(&&*name), "`{typed}` is not among the configured channels: {listed}");
        Ok(name)
    }
}

impl Config {
    pub fn load(path: &Path, channels: ReadChannels) -> Result<Self, UsageError> {
        let yaml = crate::text::read(path).map_err(|error| UsageError(format!("{error:#}")))?;
        Self::parse(&yaml, channels).map_err(|UsageError(cause)| UsageError(format!("{}: {cause}", path.display())))
    }

    pub fn parse(yaml: &str, channels: ReadChannels) -> Result<Self, UsageError> {
        let (config, channels) = (Self::without_channels(yaml)?, channels(yaml)?);
        config.web.iter().try_for_each(|web| web.check(|name| channels.named(name)))?;
        Ok(Self { channels, ..config })
    }

    /// Checks all that does not depend on which channels there are.
    fn without_channels(yaml: &str) -> Result<Self, UsageError> {
        let config = serde_saphyr::from_str::<Option<Self>>(yaml).map_err(|error| explain(&error))?.unwrap_or_default();
        let jobs = models::check(config.jobs, &config.models, &config.providers)?;
        config.tools.check()?;
        models::not_negative("plans.budget", [config.plans.budget])?;
        config.calendars.iter().try_for_each(|(name, source)| source.check(&format!("calendars.{name}")))?;
        config.contacts.iter().try_for_each(|source| source.check("contacts"))?;
        Ok(Self { jobs, ..config })
    }

    /// What a name in a job's list stands for: an entry under `models`, or `provider/model` as it is.
    pub fn model(&self, name: &str) -> Result<NamedModel, UsageError> {
        models::resolve(name, &self.models, &self.providers)
    }

    pub fn zone(&self) -> TimeZone {
        self.timezone.clone().unwrap_or_else(TimeZone::system)
    }

    /// Every secret that this configuration names.
    pub fn secrets(&self) -> impl Iterator<Item = SecretSource> {
        let sources = self.calendars.values().chain(&self.contacts).filter_map(|source| source.password.clone());
        let accounts = sources.chain(self.mailbox.iter().filter_map(|mailbox| mailbox.password.clone()));
        let ways_in = self.channels.secrets.iter().cloned().chain(self.web.iter().flat_map(Web::secrets));
        self.providers.keys().chain(ways_in).chain(self.tools.secrets()).chain(accounts)
    }

    /// Masks those that can be read.
    pub fn masker(&self, home: &Path) -> Masker {
        Masker::new(self.secrets().filter_map(|source| source.read(home).ok()))
    }
}
