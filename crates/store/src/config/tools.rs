//! The part of the configuration that says what tools may reach.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::time::Duration;

use serde::Deserialize;

use super::{UsageError, lenient};
use crate::secret::SecretSource;

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ToolsConfig {
    /// Folders besides the workspace that the file tools may use.
    #[serde(deserialize_with = "lenient::list")]
    pub folders: Vec<String>,
    #[serde(deserialize_with = "lenient::section")]
    pub policy: Policy,
    /// How long a question for approval stays open.
    #[serde(deserialize_with = "lenient::duration")]
    pub approval: Duration,
    /// How long a command or an MCP call may take.
    #[serde(deserialize_with = "lenient::duration")]
    pub timeout: Duration,
    /// Bytes that a command and all that it starts may hold together.
    #[serde(deserialize_with = "lenient::size")]
    pub memory: u64,
    /// How many processes a command may have at once.
    pub processes: NonZeroUsize,
    #[serde(deserialize_with = "lenient::section")]
    pub web: WebConfig,
    #[serde(deserialize_with = "lenient::section")]
    pub mcp: BTreeMap<String, McpServer>,
}

impl Default for ToolsConfig {
    fn default() -> Self {
        Self {
            folders: Vec::new(),
            policy: Policy::default(),
            approval: Duration::from_mins(30),
            timeout: Duration::from_mins(1),
            memory: 1 << 30,
            processes: const { NonZeroUsize::new(256).unwrap() },
            web: WebConfig::default(),
            mcp: BTreeMap::new(),
        }
    }
}

/// From the most to the least lenient.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Allow,
    Ask,
    Deny,
}

/// The owner's rule for each kind of effect, where it differs from the usual one.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Policy {
    #[serde(deserialize_with = "lenient::optional_word")]
    pub read: Option<Verdict>,
    #[serde(deserialize_with = "lenient::optional_word")]
    pub write: Option<Verdict>,
    #[serde(deserialize_with = "lenient::optional_word")]
    pub run: Option<Verdict>,
    #[serde(deserialize_with = "lenient::optional_word")]
    pub network: Option<Verdict>,
    #[serde(deserialize_with = "lenient::optional_word")]
    pub send: Option<Verdict>,
    #[serde(deserialize_with = "lenient::optional_word")]
    pub destroy: Option<Verdict>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct WebConfig {
    /// Private hosts that `web_fetch` may reach.
    #[serde(deserialize_with = "lenient::list")]
    pub allow_hosts: Vec<String>,
    #[serde(deserialize_with = "lenient::section")]
    pub search: SearchConfig,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SearchConfig {
    #[serde(deserialize_with = "lenient::word")]
    pub kind: SearchEngine,
    pub url: Option<String>,
    pub key: Option<SecretSource>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SearchEngine {
    #[default]
    DuckDuckGo,
    SearXng,
    Brave,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct McpServer {
    #[serde(deserialize_with = "lenient::optional_word")]
    pub preset: Option<ServerPreset>,
    pub command: Option<String>,
    #[serde(deserialize_with = "lenient::section")]
    pub args: Vec<String>,
    /// A value that starts with `env:`, `file:` or `keychain:` is a secret.
    #[serde(deserialize_with = "lenient::section")]
    pub env: BTreeMap<String, String>,
    pub url: Option<String>,
    /// Sent to `url` as a bearer token.
    pub key: Option<SecretSource>,
    /// Tools that the owner knows to be harmless, which never ask.
    #[serde(deserialize_with = "lenient::list")]
    pub allow: Vec<String>,
}

/// A server whose tools crab knows.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ServerPreset {
    Playwright,
}

impl ToolsConfig {
    pub(super) fn secrets(&self) -> impl Iterator<Item = SecretSource> {
        let variables = self.mcp.values().flat_map(|server| server.env.values());
        let keys = self.mcp.values().map(|server| &server.key).chain([&self.web.search.key]);
        variables.filter_map(|value| value.clone().try_into().ok()).chain(keys.flatten().cloned())
    }

    pub(super) fn check(&self) -> Result<(), UsageError> {
        let wrong = |cause: String| Err(UsageError(format!("tools.{cause}")));
        if self.memory < 16 << 20 {
            return wrong("memory: a shell needs at least 16MiB".into());
        }
        match &self.web.search {
            SearchConfig { kind: SearchEngine::SearXng, url: None, .. } => {
                return wrong("web.search: searxng needs the `url` of an instance".into());
            }
            SearchConfig { kind: SearchEngine::Brave, key: None, .. } => {
                return wrong("web.search: brave needs a `key`".into());
            }
            _ => {}
        }
        for (name, server) in &self.mcp {
            if (server.command.is_some() || server.preset.is_some()) == server.url.is_some() {
                return wrong(format!("mcp.{name}: give either a `command` or a `url`"));
            } else if server.preset.is_some() && !server.allow.is_empty() {
                return wrong(format!(
                    "mcp.{name}: the browser takes no `allow`; reading is allowed, and acts always ask"
                ));
            } else if name.contains('/') {
                return wrong(format!("mcp.{name}: a server's name cannot hold a slash"));
            }
        }
        Ok(())
    }
}
