//! The part of the configuration that says which model does which job, and at what cost.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Providers, UsageError, lenient, suggest};

/// The smallest context that prompts are made to fit is 4,096; below this nothing useful does.
const LEAST_CONTEXT: usize = 1024;
/// US dollars a day, for an owner who has set no cap in dollars.
const USUAL_DAILY: f64 = 5.0;
const EFFORTS: [&str; 7] = ["none", "minimal", "low", "medium", "high", "xhigh", "max"];

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NamedModel {
    /// `provider/model`.
    pub model: String,
    pub context: Option<usize>,
    pub max_tokens: Option<usize>,
    pub temperature: Option<f64>,
    /// An effort, from `none` to `max`. Left out, the model does as it usually does.
    #[serde(default, deserialize_with = "effort")]
    pub reasoning: Option<String>,
    /// Sets the defaults of `tools` and `batch`, where the model's name does not tell its size.
    pub small: Option<bool>,
    #[serde(default, deserialize_with = "lenient::optional_word")]
    pub tools: Option<Offer>,
    pub batch: Option<std::num::NonZeroUsize>,
    pub price: Option<Price>,
    /// How long it may say nothing.
    #[serde(default, deserialize_with = "lenient::optional_duration")]
    pub patience: Option<Duration>,
    /// Passed to the provider as they are.
    #[serde(default)]
    pub options: serde_json::Map<String, serde_json::Value>,
}

/// How a model is offered its tools.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Offer {
    /// They are in its prompt, and it calls them as it goes.
    Listed,
    /// It is asked which one, if any, and then for that one's arguments.
    Chosen,
}

fn effort<'de, D: serde::Deserializer<'de>>(input: D) -> Result<Option<String>, D::Error> {
    let known = |typed: String| match typed.to_lowercase().as_str() {
        "off" | "false" | "no" => Ok("none".to_owned()),
        "on" | "true" | "yes" => Ok("medium".to_owned()),
        effort if EFFORTS.contains(&effort) => Ok(effort.to_owned()),
        _ => Err(serde::de::Error::custom(format!("`{typed}` is not a reasoning effort: {}", EFFORTS.join(", ")))),
    };
    Option::<String>::deserialize(input)?.map(known).transpose()
}

impl NamedModel {
    pub fn provider(&self) -> &str {
        self.model.split_once('/').map_or(&self.model, |(provider, _)| provider)
    }

    fn check(&self) -> Result<(), UsageError> {
        let prices = self.price.iter().flat_map(|price| [Some(price.input), Some(price.output), price.cached]);
        not_negative("price", prices.flatten())?;
        not_negative("temperature", self.temperature)?;
        match (self.context, self.max_tokens) {
            (Some(..LEAST_CONTEXT), _) => Err(UsageError(format!("context is in tokens, at least {LEAST_CONTEXT}"))),
            _ if self.patience == Some(Duration::ZERO) => Err(UsageError("patience cannot be 0".into())),
            (_, Some(0)) => Err(UsageError("max_tokens cannot be 0".into())),
            (Some(context), Some(answer)) if answer >= context => {
                Err(UsageError("max_tokens must be less than context, which also holds the prompt".into()))
            }
            _ => Ok(()),
        }
    }
}

pub(super) fn not_negative(key: &str, numbers: impl IntoIterator<Item = f64>) -> Result<(), UsageError> {
    match numbers.into_iter().find(|number| !(number.is_finite() && *number >= 0.0)) {
        Some(number) => Err(UsageError(format!("{key} must be 0 or more, not {number}"))),
        None => Ok(()),
    }
}

/// US dollars per million tokens.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Price {
    pub input: f64,
    pub output: f64,
    /// For input that the provider had cached.
    pub cached: Option<f64>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Budget {
    /// US dollars, and infinite for `unlimited`.
    #[serde(deserialize_with = "cap")]
    daily: Option<f64>,
    #[serde(deserialize_with = "cap")]
    monthly: Option<f64>,
    /// For paid models with no known price.
    pub daily_tokens: Option<u64>,
    /// What one subagent, scheduled job or heartbeat may use.
    pub background_tokens: Option<u64>,
}

fn cap<'de, D: serde::Deserializer<'de>>(input: D) -> Result<Option<f64>, D::Error> {
    let dollars = |typed: String| match typed.to_lowercase().as_str() {
        "unlimited" | "none" | "off" => Ok(f64::INFINITY),
        number => {
            number.trim_start_matches('$').replace('_', "").parse().ok().filter(|cap| *cap >= 0.0).ok_or_else(|| {
                serde::de::Error::custom(format!("a budget must be 0 or more dollars, or `unlimited`, not `{typed}`"))
            })
        }
    };
    Option::<String>::deserialize(input)?.map(dollars).transpose()
}

impl Budget {
    /// The cap on a day's dollars, if there is one.
    pub fn daily(&self) -> Option<f64> {
        self.daily.or(self.monthly().is_none().then_some(USUAL_DAILY)).filter(|cap| cap.is_finite())
    }

    pub fn monthly(&self) -> Option<f64> {
        self.monthly.filter(|cap| cap.is_finite())
    }

    pub fn for_errand(&self) -> u64 {
        self.background_tokens.unwrap_or(200_000)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Job {
    #[default]
    Chat,
    Journal,
    Distill,
    Reflect,
    Compact,
    Heartbeat,
    Subagent,
    Transcribe,
    Embed,
    Rerank,
}

impl Job {
    pub const OF_RECALL: [Self; 2] = [Self::Embed, Self::Rerank];

    /// Whether a model that chats can do it.
    pub fn suits_chat_models(self) -> bool {
        !matches!(self, Self::Transcribe | Self::Embed | Self::Rerank)
    }

    /// Whether it follows a session, rather than being part of a turn.
    pub fn is_learning(self) -> bool {
        matches!(self, Self::Journal | Self::Distill | Self::Reflect)
    }
}

impl std::fmt::Display for Job {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(out)
    }
}

/// Names of models, to be tried in order.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct ModelList(#[serde(deserialize_with = "lenient::list")] pub Vec<String>);

impl ModelList {
    fn is_off(&self) -> bool {
        matches!(&self.0[..], [name] if name.eq_ignore_ascii_case("off") || name.eq_ignore_ascii_case("none"))
    }
}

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
    embed: ModelList,
    rerank: ModelList,
    /// Chat's first model is not the built-in one, under any name.
    #[serde(skip)]
    chats_elsewhere: bool,
}

impl Jobs {
    fn lists(&self) -> [(Job, &ModelList); 10] {
        [
            (Job::Chat, &self.chat),
            (Job::Journal, &self.journal),
            (Job::Distill, &self.distill),
            (Job::Reflect, &self.reflect),
            (Job::Compact, &self.compact),
            (Job::Heartbeat, &self.heartbeat),
            (Job::Subagent, &self.subagent),
            (Job::Transcribe, &self.transcribe),
            (Job::Embed, &self.embed),
            (Job::Rerank, &self.rerank),
        ]
    }

    /// Every job with its models. Embed and rerank are listed only if they are on.
    pub fn all(&self) -> Vec<(Job, Vec<String>)> {
        let all = self.lists().into_iter().map(|(job, _)| (job, self.models(job)));
        all.filter(|(job, names)| !(Job::OF_RECALL.contains(job) && names.is_empty())).collect()
    }

    /// Whether the configuration says anything of a job, if only that it is off.
    pub fn is_set(&self, job: Job) -> bool {
        self.lists().into_iter().any(|(listed, list)| listed == job && !list.0.is_empty())
    }

    /// A job left out uses chat's models if they can do it, and chat or transcribe left out is built in. Embed and rerank
    /// left out are built in if chat is.
    pub fn models(&self, job: Job) -> Vec<String> {
        match self.lists().into_iter().find(|(listed, list)| *listed == job && !list.0.is_empty()) {
            Some((_, list)) if !job.suits_chat_models() && list.is_off() => Vec::new(),
            Some((_, list)) => list.0.clone(),
            None if matches!(job, Job::Chat | Job::Transcribe)
                || (Job::OF_RECALL.contains(&job) && !self.chats_elsewhere) =>
            {
                vec!["builtin".into()]
            }
            None if job.suits_chat_models() => self.models(Job::Chat),
            None => Vec::new(),
        }
    }
}

type Models = BTreeMap<String, NamedModel>;

pub(super) fn resolve(name: &str, models: &Models, providers: &Providers) -> Result<NamedModel, UsageError> {
    let model = models.get(name).cloned().unwrap_or_else(|| NamedModel { model: name.into(), ..NamedModel::default() });
    match model.model.split_once('/') {
        None if model.model == "builtin" => Ok(model),
        Some((provider, id)) if !id.is_empty() && providers.names().any(|known| known == provider) => Ok(model),
        Some((provider, id)) if !id.is_empty() => Err(UsageError(format!(
            "`{}` names the unknown provider `{provider}`{}",
            model.model,
            suggest(provider, providers.names())
        ))),
        _ => Err(UsageError(format!(
            "`{}` is neither a name under `models` nor provider/model{}",
            model.model,
            suggest(name, models.keys().map(String::as_str).filter(|known| *known != name))
        ))),
    }
}

pub(super) fn check(jobs: Jobs, models: &Models, providers: &Providers) -> Result<Jobs, UsageError> {
    providers.check()?;
    let named = models.keys().map(|name| (format!("models.{name}"), name));
    let lists = jobs.lists().into_iter().filter(|(job, list)| job.suits_chat_models() || !list.is_off());
    let listed = lists.flat_map(|(job, list)| list.0.iter().map(move |name| (format!("jobs.{job}"), name)));
    named.chain(listed).try_for_each(|(key, name)| {
        let checked = resolve(name, models, providers).and_then(|model| model.check());
        checked.map_err(|error| UsageError(format!("{key}: {error}")))
    })?;
    let chat = resolve(&jobs.models(Job::Chat)[0], models, providers)?;
    Ok(Jobs { chats_elsewhere: chat.provider() != "builtin", ..jobs })
}
