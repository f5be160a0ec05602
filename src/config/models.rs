//! The part of the configuration that says which model does which job, and at what cost.

use serde::{Deserialize, Serialize};

use super::{Config, UsageError, lenient, suggest};
use crate::secret::SecretSource;

/// Providers that need no entry under `providers`.
pub const KNOWN_PROVIDERS: [&str; 8] =
    ["builtin", "ollama", "openai", "anthropic", "gemini", "openrouter", "deepseek", "groq"];

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Provider {
    pub kind: Option<ProviderKind>,
    pub url: Option<String>,
    pub key: Option<SecretSource>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ProviderKind {
    OpenAi,
    Anthropic,
    Gemini,
    Ollama,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NamedModel {
    /// `provider/model`.
    pub model: String,
    pub context: Option<usize>,
    pub max_tokens: Option<usize>,
    pub temperature: Option<f64>,
    pub reasoning: Option<String>,
    /// Whether it gets the short prompt, fewer tools and the cautious way of distilling.
    pub small: Option<bool>,
    pub price: Option<Price>,
    /// Passed to the provider as they are.
    #[serde(default)]
    pub options: serde_json::Map<String, serde_json::Value>,
}

/// US dollars per million tokens.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Price {
    pub input: f64,
    pub output: f64,
}

/// US dollars.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Budget {
    pub daily: Option<f64>,
    pub monthly: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Job {
    Chat,
    Journal,
    Distill,
    Reflect,
    Compact,
    Heartbeat,
    Subagent,
    Transcribe,
}

impl std::fmt::Display for Job {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(out)
    }
}

/// Names of models, to be tried in order.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct ModelList(#[serde(deserialize_with = "lenient::list")] pub Vec<String>);

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Jobs {
    chat: ModelList,
    journal: ModelList,
    distill: ModelList,
    reflect: ModelList,
    compact: ModelList,
    heartbeat: ModelList,
    subagent: ModelList,
    transcribe: ModelList,
}

impl Jobs {
    fn lists(&self) -> [(Job, &ModelList); 8] {
        [
            (Job::Chat, &self.chat),
            (Job::Journal, &self.journal),
            (Job::Distill, &self.distill),
            (Job::Reflect, &self.reflect),
            (Job::Compact, &self.compact),
            (Job::Heartbeat, &self.heartbeat),
            (Job::Subagent, &self.subagent),
            (Job::Transcribe, &self.transcribe),
        ]
    }

    /// A job left out uses chat's models, and chat left out uses the built-in one.
    pub fn models(&self, job: Job) -> Vec<String> {
        match self.lists().into_iter().find(|(listed, list)| *listed == job && !list.0.is_empty()) {
            Some((_, list)) => list.0.clone(),
            None if job == Job::Chat => vec!["builtin".into()],
            None => self.models(Job::Chat),
        }
    }
}

impl Config {
    /// What a name in a job's list stands for: an entry under `models`, or `provider/model` as it is.
    pub fn model(&self, name: &str) -> Result<NamedModel, UsageError> {
        let model = self
            .models
            .get(name)
            .cloned()
            .unwrap_or_else(|| NamedModel { model: name.into(), ..NamedModel::default() });
        let providers = || self.providers.keys().map(String::as_str).chain(KNOWN_PROVIDERS);
        match model.model.split_once('/') {
            None if model.model == "builtin" => Ok(model),
            Some((provider, id)) if !id.is_empty() && providers().any(|known| known == provider) => Ok(model),
            Some((provider, id)) if !id.is_empty() => Err(UsageError(format!(
                "`{}` names the unknown provider `{provider}`{}",
                model.model,
                suggest(provider, providers())
            ))),
            _ => Err(UsageError(format!(
                "`{}` is neither a name under `models` nor provider/model{}",
                model.model,
                suggest(name, self.models.keys().map(String::as_str).filter(|known| *known != name))
            ))),
        }
    }

    pub(super) fn check_models(&self) -> Result<(), UsageError> {
        let named = self.models.keys().map(|name| (format!("models.{name}"), name));
        let listed = self
            .jobs
            .lists()
            .into_iter()
            .flat_map(|(job, list)| list.0.iter().map(move |name| (format!("jobs.{job}"), name)));
        named.chain(listed).try_for_each(|(key, name)| {
            self.model(name).map(drop).map_err(|error| UsageError(format!("{key}: {error}")))
        })
    }
}
