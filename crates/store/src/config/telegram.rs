//! `channels.telegram`.

use serde::Deserialize;

use super::lenient;
use crate::secret::SecretSource;

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TelegramConfig {
    pub token: SecretSource,
    /// User ids, which are also the ids of their private chats.
    #[serde(deserialize_with = "lenient::list")]
    pub owners: Vec<String>,
    pub url: String,
}

impl Default for TelegramConfig {
    fn default() -> Self {
        Self {
            token: SecretSource::Env("TELEGRAM_BOT_TOKEN".into()),
            owners: Vec::new(),
            url: "https://api.telegram.org".into(),
        }
    }
}
