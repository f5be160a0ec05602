//! `config.yaml`, and the home that holds it.

pub mod edit;
mod email;
mod home;
mod lenient;
mod models;
mod providers;
mod schedule;
mod telegram;
mod tools;
mod vendors;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::tz::TimeZone;
use serde::Deserialize;

pub use email::{EmailConfig, MailAccount, MailServer};
pub use home::Home;
pub use home::expand_tilde;
pub use models::*;
pub use providers::*;
pub use schedule::*;
pub use telegram::TelegramConfig;
pub use tools::*;
pub use vendors::*;

use crate::secret::{Masker, SecretSource};

/// A fault in the configuration or the command line. The exit status is 2.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct UsageError(pub String);

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub workspace: Option<PathBuf>,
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
    #[serde(deserialize_with = "lenient::section")]
    pub channels: Channels,
    #[serde(deserialize_with = "lenient::section")]
    pub memory: MemoryConfig,
    #[serde(deserialize_with = "lenient::section")]
    pub tools: ToolsConfig,
    #[serde(deserialize_with = "lenient::section")]
    pub schedule: ScheduleConfig,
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

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Channels {
    /// Where unprompted messages go, rather than to the channel that the owner last used.
    pub prefer: Option<String>,
    pub nostr: Option<NostrConfig>,
    pub telegram: Option<TelegramConfig>,
    pub email: Option<EmailConfig>,
}

impl Channels {
    pub const ALL: [&str; 3] = ["nostr", "telegram", "email"];

    /// Those that are configured.
    pub fn names(&self) -> Vec<&'static str> {
        let are_set = [self.nostr.is_some(), self.telegram.is_some(), self.email.is_some()];
        Self::ALL.into_iter().zip(are_set).filter_map(|(name, is_set)| is_set.then_some(name)).collect()
    }

    /// The name of a configured channel, in any letter case.
    pub fn named(&self, typed: &str) -> anyhow::Result<String> {
        let (name, names) = (typed.trim().to_lowercase(), self.names());
        let listed = if names.is_empty() { "there are none".into() } else { names.join(", ") };
        anyhow::ensure!(names.contains(&&*name), "`{typed}` is not among the configured channels: {listed}");
        Ok(name)
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct NostrConfig {
    /// Left out, crab makes a key of its own in `secrets/nostr.key`.
    pub key: Option<SecretSource>,
    #[serde(deserialize_with = "lenient::list")]
    pub relays: Vec<String>,
    #[serde(deserialize_with = "lenient::list")]
    pub owners: Vec<String>,
}

impl NostrConfig {
    pub fn key_source(&self) -> SecretSource {
        self.key.clone().unwrap_or_else(|| SecretSource::File("secrets/nostr.key".into()))
    }
}

impl Config {
    pub fn load(path: &Path) -> Result<Self, UsageError> {
        let yaml = crate::text::read(path).map_err(|error| UsageError(format!("{error:#}")))?;
        Self::parse(&yaml).map_err(|UsageError(cause)| UsageError(format!("{}: {cause}", path.display())))
    }

    pub fn parse(yaml: &str) -> Result<Self, UsageError> {
        let config = serde_saphyr::from_str::<Option<Self>>(yaml).map_err(|error| explain(&error))?.unwrap_or_default();
        models::check(&config.jobs, &config.models, &config.providers)?;
        config.tools.check()?;
        if let Some(name) =
            config.channels.prefer.as_ref().filter(|name| !Channels::ALL.contains(&&*name.to_lowercase()))
        {
            return Err(UsageError(format!(
                "channels.prefer: `{name}` is not a channel{}",
                suggest(name, Channels::ALL)
            )));
        }
        Ok(config)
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
        let nostr = self.channels.nostr.iter().map(NostrConfig::key_source);
        let telegram = self.channels.telegram.iter().map(|telegram| telegram.token.clone());
        let email = self.channels.email.iter().map(EmailConfig::password_source);
        self.providers.keys().chain(nostr).chain(telegram).chain(email).chain(self.tools.secrets())
    }

    /// Masks those that can be read.
    pub fn masker(&self, home: &Path) -> Masker {
        Masker::new(self.secrets().filter_map(|source| source.read(home).ok()))
    }
}

/// The parser's own rendering quotes the file, which may hold a pasted secret.
fn explain(error: &serde_saphyr::Error) -> UsageError {
    UsageError(match error.without_snippet() {
        serde_saphyr::Error::SerdeUnknownField { field, expected, location } => {
            format!("line {}: unknown key `{field}`{}", location.line(), suggest(field, expected.iter().copied()))
        }
        other => other.to_string(),
    })
}

/// "; did you mean `x`?", for the known name nearest to a mistyped one, if any is near.
pub fn suggest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let likeness = |name: &str| strsim::jaro_winkler(&typed.to_lowercase(), name);
    let nearest =
        known.into_iter().filter(|name| likeness(name) > 0.75).max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
    nearest.map(|name| format!("; did you mean `{name}`?")).unwrap_or_default()
}
