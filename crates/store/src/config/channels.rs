//! What the rest of crab knows of `channels`. Each channel reads its own section.

use super::fault::UsageError;
use crate::secret::SecretSource;

/// Reads them from the text of `config.yaml`.
pub type ReadChannels = fn(&str) -> Result<Channels, UsageError>;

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
