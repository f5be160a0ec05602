//! The part of `crab onboard` that finds models, proposes two, and saves them once they have answered.

use std::time::Duration;

use anyhow::Result;
use crab_model::{Router, is_nearby};
use crab_store::config::{Config, Home, Job, edit};
use crab_store::workspace::files;
use inquire::{Select, Text};
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;

use super::doctor::{tell_models, waiting};
use super::prompts::secret_prompt;
use crate::cli::asking::open;
use crate::cli::screen::tell;
use crate::setup::{doctor, secrets};

/// A provider, a strong model and a cheap one. They are only proposals, which are tried before they are kept.
const HOSTED: [(&str, &str, &str); 6] = [
    ("anthropic", "claude-opus-5-5", "claude-haiku-4-5"),
    ("openai", "gpt-5.6", "gpt-5.4-mini"),
    ("gemini", "gemini-pro-latest", "gemini-flash-latest"),
    ("openrouter", "anthropic/claude-opus-5.5", "anthropic/claude-haiku-4.5"),
    ("deepseek", "deepseek-v4-pro", "deepseek-v4-flash"),
    ("groq", "openai/gpt-oss-120b", "openai/gpt-oss-20b"),
];
const CHEAP_JOBS: [Job; 2] = [Job::Journal, Job::Distill];
/// About 4B parameters at 4 bits. A smaller model cannot be trusted to distil.
const LEAST_CHEAP_BYTES: u64 = 2_300_000_000;

#[derive(Clone)]
enum Choice {
    Keep,
    /// Its models and their sizes, largest first.
    Ollama(Vec<(String, u64)>),
    Builtin,
    /// A row of [`HOSTED`], and the key that was found for it.
    Hosted(usize, Option<SecretString>),
}

/// What to set, each as keys and a value.
type Settings = Vec<(Vec<String>, String)>;

/// Returns whether the models that are now set answer.
pub async fn run(home: &Home, yes: bool) -> Result<bool> {
    let config = Config::load(&home.config_path(), crab_channels::sections)?;
    let mut choices = find(home, &config).await?;
    loop {
        let choice = if yes {
            choices.remove(0).1
        } else {
            let labels = choices.iter().map(|(label, _)| label).collect();
            choices[Select::new("Which models should crab use?", labels).with_page_size(12).raw_prompt()?.index]
                .1
                .clone()
        };
        let is_kept = matches!(choice, Choice::Keep);
        let stored_before = secrets::files(home, "");
        let answers = try_and_save(home, &propose(home, &config, choice, yes)?).await?;
        if answers || is_kept || (yes && choices.is_empty()) {
            return Ok(answers);
        }
        secrets::files(home, "")
            .difference(&stored_before)
            .try_for_each(|key| files::remove(&home.path().join(key)))?;
        tell("That choice was not saved.");
        choices.retain(|(_, choice)| !yes || matches!(choice, Choice::Builtin));
    }
}

fn has_models(config: &Config) -> bool {
    config.jobs.all().iter().any(|(job, names)| job.suits_chat_models() && *names != ["builtin"])
}

/// The choices with their labels. Nothing in the cloud comes first, so neither Enter nor `--yes` picks it.
async fn find(home: &Home, config: &Config) -> Result<Vec<(String, Choice)>> {
    let mut choices = Vec::new();
    if has_models(config) {
        choices.push((format!("Those set now: {}", config.jobs.models(Job::Chat).join(", ")), Choice::Keep));
    }
    let ollama = config.providers.service("ollama")?.url;
    let models = if is_nearby(&ollama) { ollama_models(&ollama).await } else { None };
    match models {
        Some(models) if models.is_empty() => {
            tell("Ollama is running with no chat model; `ollama pull qwen3:4b` gets one.")
        }
        Some(models) => choices
            .push((format!("Ollama, running at {}", ollama.origin().ascii_serialization()), Choice::Ollama(models))),
        None => {}
    }
    choices.push(("The built-in model: private and free, but small and slow".into(), Choice::Builtin));
    let (mut found, mut others) = (Vec::new(), Vec::new());
    for (row, (provider, ..)) in HOSTED.iter().enumerate() {
        match config.providers.service(provider)?.key.and_then(|source| Some((source.read(home.path()).ok()?, source)))
        {
            Some((key, source)) => found
                .push((format!("{provider}, in the cloud, with the key in {source}"), Choice::Hosted(row, Some(key)))),
            None => {
                others.push((format!("{provider}, in the cloud, with a key that you paste"), Choice::Hosted(row, None)))
            }
        }
    }
    Ok([choices, found, others].concat())
}

/// Those that chat and that run there, rather than on Ollama's own servers.
async fn ollama_models(url: &reqwest::Url) -> Option<Vec<(String, u64)>> {
    crab_store::tls::install();
    let client = reqwest::Client::builder().no_proxy().timeout(Duration::from_secs(3)).build().ok()?;
    let tags: Value = client.get(url.join("api/tags").ok()?).send().await.ok()?.json().await.ok()?;
    let usable = tags["models"].as_array()?.iter().filter_map(|model| {
        let (name, family) = (model["name"].as_str()?, model["details"]["family"].as_str().unwrap_or_default());
        let is_remote = name.ends_with("cloud") || model["remote_host"].is_string();
        let only_embeds = name.contains("embed") || family.contains("bert");
        (!is_remote && !only_embeds).then(|| (name.to_owned(), model["size"].as_u64().unwrap_or_default()))
    });
    let mut usable: Vec<_> = usable.collect();
    usable.sort_by_key(|(_, size)| std::cmp::Reverse(*size));
    Some(usable)
}

fn propose(home: &Home, config: &Config, choice: Choice, yes: bool) -> Result<Settings> {
    const QUESTIONS: [&str; 2] = ["The strong model, for chat:", "The cheap model, for the journal and notes:"];
    let keys = |keys: &[&str]| Vec::from_iter(keys.iter().map(|key| key.to_string()));
    let mut settings = Settings::new();
    let [strong, cheap] = match choice {
        Choice::Keep => return Ok(settings),
        Choice::Builtin if !has_models(config) => return Ok(settings),
        Choice::Builtin => ["builtin".to_owned(), "builtin".to_owned()],
        Choice::Ollama(models) => {
            let service = config.providers.service("ollama")?;
            // A service would not see OLLAMA_HOST.
            settings
                .extend((!service.usual_url).then(|| (keys(&["providers", "ollama", "url"]), service.url.to_string())));
            let pick = |question: &str, proposed: usize| -> Result<String> {
                let names =
                    Select::new(question, models.iter().map(|(name, _)| name).collect()).with_starting_cursor(proposed);
                Ok(format!("ollama/{}", if yes || models.len() == 1 { &models[proposed].0 } else { names.prompt()? }))
            };
            let cheap = models.iter().rposition(|(_, size)| *size >= LEAST_CHEAP_BYTES).unwrap_or(0);
            [pick(QUESTIONS[0], 0)?, pick(QUESTIONS[1], cheap)?]
        }
        Choice::Hosted(row, found) => {
            let (provider, strong, cheap) = HOSTED[row];
            tell(&format!("Your messages, and what crab recalls for them, will go to {provider}."));
            let pick = |question: &str, proposed: &str| -> Result<String> {
                Ok(format!("{provider}/{}", Text::new(question).with_default(proposed).prompt()?.trim()))
            };
            let picked = [pick(QUESTIONS[0], strong)?, pick(QUESTIONS[1], cheap)?];
            let key = match found {
                Some(key) if inquire::Confirm::new("Use the key that was found?").with_default(true).prompt()? => key,
                _ => secret_prompt("The key:").without_confirmation().prompt()?.trim().into(),
            };
            let source = secrets::store(home, &format!("{provider}.key"), key.expose_secret().as_bytes())?;
            settings.push((keys(&["providers", provider, "key"]), source.to_string()));
            picked
        }
    };
    let yaml = crab_store::text::read(&home.config_path())?;
    for (job, _) in config.jobs.all().into_iter().filter(|(job, _)| job.suits_chat_models()) {
        let (name, is_cheap) = (job.to_string(), CHEAP_JOBS.contains(&job));
        // The others follow chat, unless they name a model, which would go on getting the owner's text.
        if job == Job::Chat || is_cheap || !edit::list(&yaml, &["jobs", &name])?.is_empty() {
            settings.push((keys(&["jobs", &name]), if is_cheap { cheap.clone() } else { strong.clone() }));
        }
    }
    Ok(settings)
}

async fn try_and_save(home: &Home, settings: &Settings) -> Result<bool> {
    let changed = |yaml: &str| {
        settings.iter().try_fold(yaml.to_owned(), |yaml, (keys, value)| {
            edit::with_value(&yaml, &Vec::from_iter(keys.iter().map(String::as_str)), value)
        })
    };
    let (client, trial) = (
        open(home.clone())?,
        Config::parse(&changed(&crab_store::text::read(&home.config_path())?)?, crab_channels::sections)?,
    );
    let router = Router::new(&trial, home, &client.store.workspace, &client.store.clock, std::env::current_exe()?);
    let jobs = trial.jobs.all().into_iter().filter(|(job, _)| job.suits_chat_models());
    let answers = tell_models(&waiting("trying the models", doctor::models(jobs, &router)).await);
    if answers && !settings.is_empty() {
        files::update(&home.config_path(), |yaml| changed(yaml.unwrap_or_default()).map(Some))?;
    }
    Ok(answers)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_proposal_has_a_price() {
        let folder = tempfile::tempdir().unwrap();
        let client = open(Home::open(folder.path()).unwrap()).unwrap();
        for (provider, model) in HOSTED.into_iter().flat_map(|(name, strong, cheap)| [(name, strong), (name, cheap)]) {
            let config =
                Config::parse(&format!("jobs: {{ chat: {provider}/{model} }}"), crab_channels::sections).unwrap();
            let router =
                Router::new(&config, &client.store.home, &client.store.workspace, &client.store.clock, "none".into());
            let price = router.price(Job::Chat).unwrap();
            assert!(price.is_some_and(|it| it.cached > Some(0.0) && it.cached < Some(it.input)), "{provider}/{model}");
        }
    }
}
