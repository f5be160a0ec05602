//! The part of `crab onboard` that finds providers, lets the owner choose one, and saves the models that work there.

use std::time::Duration;

use anyhow::Result;
use crab_model::{Menu, ModelError, Router, Trouble};
use crab_store::config::{Config, Home, Job, ProviderKind, Service, VENDORS, edit};
use crab_store::net::is_nearby;
use crab_store::workspace::files;
use inquire::{Confirm, Select};
use secrecy::SecretString;

use super::doctor::{tell_models, waiting};
use super::pick_models::Picker;
use super::prompts::secret_prompt;
use crate::cli::asking::open;
use crate::cli::screen::tell;
use crate::setup::{doctor, secrets, settings};

const CHEAP_JOBS: [Job; 2] = [Job::Journal, Job::Distill];
/// How long a list of models is waited for: from a server that may not be there, and from one that was chosen.
const GLANCE: Duration = Duration::from_secs(3);
const WAIT: Duration = Duration::from_secs(30);

#[derive(Clone)]
enum Choice {
    Keep,
    /// A provider that needs nothing more.
    Ready(String),
    Builtin,
    /// A vendor, and the key that was found for it.
    Hosted(&'static str, Option<SecretString>),
}

/// What to set, each as keys and a value.
type Settings = Vec<(Vec<String>, String)>;

fn setting(keys: &[&str], value: impl ToString) -> (Vec<String>, String) {
    (keys.iter().map(|key| key.to_string()).collect(), value.to_string())
}

/// Returns whether the models that are now set answer.
pub async fn run(home: &Home, yes: bool) -> Result<bool> {
    let config = settings::load(home)?;
    let choices = find(home, &config, yes).await?;
    let mut in_order = choices.iter();
    loop {
        let (_, choice) = match yes {
            true => in_order.next().expect("the built-in model ends the search"),
            false => {
                let labels = choices.iter().map(|(label, _)| label).collect();
                &choices[Select::new("Which models should crab use?", labels).with_page_size(12).raw_prompt()?.index]
            }
        };
        let stored_before = secrets::files(home, "");
        let outcome = act_on(home, &config, choice.clone(), yes).await;
        if !matches!(outcome, Ok(true)) {
            let stored = secrets::files(home, "");
            stored.difference(&stored_before).try_for_each(|key| files::remove(&home.path().join(key)))?;
        }
        let answers = outcome?;
        if answers || matches!(choice, Choice::Keep) || yes && matches!(choice, Choice::Builtin) {
            return Ok(answers);
        }
        tell("That choice was not saved.");
    }
}

fn has_models(config: &Config) -> bool {
    config.jobs.all().iter().any(|(job, names)| job.suits_chat_models() && *names != ["builtin"])
}

/// A server of another kind that wants a key may pass requests on to the cloud.
fn runs_own_weights(Service { vendor, url, key, .. }: &Service) -> bool {
    is_nearby(url) && vendor.key_variables.is_empty() && (key.is_none() || !vendor.name.is_empty())
}

/// The choices with their labels. Nothing in the cloud comes before the built-in model, so neither Enter nor `--yes` picks it.
async fn find(home: &Home, config: &Config, yes: bool) -> Result<Vec<(String, Choice)>> {
    let (mut own, mut found, mut others) = (Vec::new(), Vec::new(), Vec::new());
    if has_models(config) {
        own.push((format!("Those set now: {}", config.jobs.models(Job::Chat).join(", ")), Choice::Keep));
        if yes {
            return Ok(own);
        }
    }
    let hosted = Vec::from_iter(VENDORS.iter().filter(|it| !it.key_variables.is_empty()).map(|it| it.name));
    let declared = config.providers.declared().filter(|name| *name != "ollama" && !hosted.contains(name));
    for name in ["ollama"].into_iter().chain(declared) {
        let service = config.providers.service(name)?;
        let (place, choice) = (service.url.origin().ascii_serialization(), Choice::Ready(name.into()));
        let title = if name == "ollama" { "Ollama" } else { name };
        if !runs_own_weights(&service) {
            found.push((format!("{title}, at {place}"), choice));
            continue;
        }
        match Menu::of(&service, home, GLANCE).await {
            Ok(menu) if !menu.strong.is_empty() => own.push((format!("{title}, running at {place}"), choice)),
            Ok(_) if service.vendor.kind == ProviderKind::Ollama => {
                tell("Ollama is running with no chat model; `ollama pull qwen3:4b-instruct` gets one.")
            }
            Ok(_) => tell(&format!("{title} is running with no chat model.")),
            Err(_) if service.usual_url => {}
            Err(error) => {
                tell(&format!("{title} did not list its models: {error}"));
                found.push((format!("{title}, at {place}"), choice));
            }
        }
    }
    own.push(("The built-in model: private and free, but small and slow".into(), Choice::Builtin));
    for name in hosted {
        match config.providers.service(name)?.key.and_then(|source| Some((source.read(home.path()).ok()?, source))) {
            Some((key, source)) => {
                found.push((format!("{name}, in the cloud, with the key in {source}"), Choice::Hosted(name, Some(key))))
            }
            None => {
                others.push((format!("{name}, in the cloud, with a key that you paste"), Choice::Hosted(name, None)))
            }
        }
    }
    Ok([own, found, others].concat())
}

/// Returns whether the choice works, in which case it has been saved.
async fn act_on(home: &Home, config: &Config, choice: Choice, yes: bool) -> Result<bool> {
    let mut settings = Settings::new();
    let provider = match choice {
        Choice::Keep | Choice::Builtin => {
            if matches!(choice, Choice::Builtin) && has_models(config) {
                settings = jobs(home, config, "builtin", "builtin")?;
            }
            let (changed, router) = with(home, &settings)?;
            let jobs = changed.jobs.all().into_iter().filter(|(job, _)| job.suits_chat_models());
            let answers = tell_models(&waiting("trying the models", doctor::try_models(jobs, &router)).await);
            if answers {
                save(home, &settings)?;
            }
            return Ok(answers);
        }
        Choice::Ready(name) => {
            let service = config.providers.service(&name)?;
            // A service would not see OLLAMA_HOST.
            if name == "ollama" && !service.usual_url {
                settings.push(setting(&["providers", "ollama", "url"], service.url));
            }
            name
        }
        Choice::Hosted(name, found) => {
            tell(&format!("Your messages, and what crab recalls for them, will go to {name}."));
            let key = match found {
                Some(key) if Confirm::new("Use the key that was found?").with_default(true).prompt()? => key,
                _ => secret_prompt("The key:").without_confirmation().prompt()?.trim().into(),
            };
            let source = secrets::keep(home, &format!("{name}.key"), &key, config.providers.service(name)?.key)?;
            settings.push(setting(&["providers", name, "key"], source));
            name.into()
        }
    };
    let Some([strong, cheap]) = pick(home, &settings, &provider, yes).await? else { return Ok(false) };
    settings.extend(jobs(home, config, &strong, &cheap)?);
    save(home, &settings)?;
    tell(&format!("Chat goes to {strong}, and the journal and notes to {cheap}."));
    Ok(true)
}

async fn pick(home: &Home, settings: &Settings, provider: &str, yes: bool) -> Result<Option<[String; 2]>> {
    let (config, router) = with(home, settings)?;
    let service = config.providers.service(provider)?;
    let listed = match waiting("asking for its models", Menu::of(&service, home, WAIT)).await {
        Ok(menu) => Some(menu).filter(|menu| !menu.strong.is_empty()),
        Err(error) => {
            tell(&format!("{provider} did not list its models: {error}"));
            if error.is_refused_key() || matches!(error, ModelError::Passing { trouble: Trouble::Outage, .. }) {
                return Ok(None);
            }
            None
        }
    };
    let picker = Picker { provider, router: &router, is_listed: listed.is_some(), yes, tried: Vec::new() };
    let picked = picker.both(listed.unwrap_or_else(|| Menu::usual(service.vendor))).await?;
    let mut names = picked.iter().flatten().filter_map(|id| Some(id.split_once('/')?.1));
    if let Some(name) = names.find(|name| service.vendor.always_thinks(name)) {
        tell(&format!(
            "{name} always thinks first, which is slow. `ollama pull {name}-instruct` gets one that does not."
        ));
    }
    Ok(picked)
}

fn jobs(home: &Home, config: &Config, strong: &str, cheap: &str) -> Result<Settings> {
    let (yaml, mut settings) = (crab_store::text::read(&home.config_path())?, Settings::new());
    for (job, _) in config.jobs.all().into_iter().filter(|(job, _)| job.suits_chat_models()) {
        let (name, is_cheap) = (job.to_string(), CHEAP_JOBS.contains(&job));
        // The others follow chat, unless they name a model, which would go on getting the owner's text.
        if job == Job::Chat || is_cheap || !edit::list(&yaml, &["jobs", &name])?.is_empty() {
            settings.push(setting(&["jobs", &name], if is_cheap { cheap } else { strong }));
        }
    }
    Ok(settings)
}

fn changed(yaml: &str, settings: &Settings) -> Result<String> {
    settings.iter().try_fold(yaml.to_owned(), |yaml, (keys, value)| {
        edit::with_value(&yaml, &Vec::from_iter(keys.iter().map(String::as_str)), value)
    })
}

/// The configuration as it would be, and a router to try it with.
fn with(home: &Home, settings: &Settings) -> Result<(Config, Router)> {
    let yaml = changed(&crab_store::text::read(&home.config_path())?, settings)?;
    let (client, config) = (open(home)?, Config::parse(&yaml, crab_channels::sections)?);
    let router = Router::new(&config, home, &client.store.workspace, &client.store.clock, std::env::current_exe()?);
    Ok((config, router))
}

fn save(home: &Home, settings: &Settings) -> Result<()> {
    if !settings.is_empty() {
        files::update(&home.config_path(), |yaml| changed(yaml.unwrap_or_default(), settings).map(Some))?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_proposal_has_a_price() {
        let folder = tempfile::tempdir().unwrap();
        let home = Home::open(folder.path()).unwrap();
        for vendor in VENDORS {
            for model in Menu::usual(vendor).strong.iter().map(|name| format!("{}/{name}", vendor.name)) {
                let (_, router) = with(&home, &vec![setting(&["jobs", "chat"], &model)]).unwrap();
                let price = router.price(Job::Chat).unwrap();
                assert!(price.is_some_and(|it| it.cached > Some(0.0) && it.cached < Some(it.input)), "{model}");
            }
        }
    }
}
