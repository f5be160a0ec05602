//! `crab onboard`. Each answer is saved as it is given, and what is set already is the default.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use crab_channels::SetUp;
use crab_store::config::{Config, Home, edit, expand_tilde};
use crab_store::secret::SecretSource;
use crab_store::{vault, workspace};
use inquire::{Confirm, Select, Text, validator::Validation};
use jiff::tz::TimeZone;

use super::prompts::{ensure_terminal, secret_prompt};
use super::{choose_meaning, choose_models, choose_vault, connect, keychain, service};
use crate::api::Interrupted;
use crate::cli::asking::open;
use crate::cli::pair;
use crate::cli::screen::{Reported, tell};
use crate::setup::{make_folder, secrets, settings};

const QUIET_HOURS: &str = "22:00-08:00";

#[derive(clap::Args)]
pub struct Args {
    /// Ask nothing: keep what is set, take a model server of your own or the built-in model, and nothing in the cloud
    #[arg(short, long)]
    yes: bool,
    /// Where the notes go
    #[arg(long, value_name = "FOLDER")]
    workspace: Option<String>,
    /// Your own notes, which crab may then read, or `off`
    #[arg(long, value_name = "FOLDER")]
    vault: Option<String>,
}

pub async fn run(Args { yes, workspace, vault }: Args, home: &Home) -> Result<()> {
    let config = settings::load(home)?;
    if !yes {
        ensure_terminal("`crab onboard --yes` asks nothing")?;
        tell("Enter takes the suggestion. Ctrl-C stops, and keeps your answers so far.");
    }
    vault.iter().try_for_each(|typed| choose_vault::take(home, typed))?;
    let asks_of_vault = !yes && vault.is_none();
    match workspace {
        Some(typed) => place_workspace(home, &config, &typed).await?,
        None if yes => {}
        None => place_workspace(home, &config, ask_workspace(home, &config)?.trim()).await?,
    }
    asks_of_vault.then(|| choose_vault::hold_back(home)).transpose()?;
    set_time(home, &config, yes)?;
    let models_answer = choose_models::run(home, yes).await?;
    choose_meaning::run(home, yes)?;
    asks_of_vault.then(|| choose_vault::ask(home, &config.vault)).transpose()?;
    if !yes {
        // No failure undoes the rest.
        tolerate(connect::run(home).await)?;
        tolerate(offer_pairing(home).await)?;
        tolerate(keychain::offer(home))?;
        tolerate(offer_service(home))?;
    }
    let client = open(home)?;
    tell(&format!("\nSettings: {}", home.config_path().display()));
    let root = client.store.workspace.root();
    let how = if vault::around(root).is_some() { "" } else { " (in Obsidian, \"Open folder as vault\")" };
    tell(&format!("Notes: {}{how}", root.display()));
    // Or the first message would wait for it.
    if client.store.workspace.vault().is_some() {
        client.memory.current_index().await?;
    }
    vault::standing(&client.store).inspect(|vault| tell(&format!("Vault: {}", vault.says)));
    (!asks_of_vault).then(|| choose_vault::explain(home)).transpose()?;
    if client.has_gateway().await {
        tell("The gateway is running. It reads its settings when it starts, so restart it after any change.");
    }
    tell("Say hello with `crab agent`, or in a browser with `crab web`. `crab doctor` checks everything.");
    ensure!(models_answer, Reported);
    Ok(())
}

fn tolerate(outcome: Result<()>) -> Result<()> {
    match outcome {
        Err(error) if error.is::<Interrupted>() || error.is::<inquire::InquireError>() => return Err(error),
        Err(error) => tell(&format!("That did not work: {error:#}")),
        Ok(()) => {}
    }
    Ok(())
}

/// File pickers do not show a folder whose name starts with a dot.
fn ask_workspace(home: &Home, config: &Config) -> Result<String> {
    let present = home.workspace_path(config)?;
    let is_hidden = present.iter().any(|part| part.to_string_lossy().starts_with('.'));
    let suggestion = if config.workspace.is_none() && is_hidden {
        let name = home.path().file_name().unwrap_or_default().to_string_lossy();
        let folder = if expand_tilde(Path::new("~/Documents"))?.is_dir() { "~/Documents" } else { "~" };
        let folder =
            <[_; 1]>::try_from(choose_vault::known()).map_or(folder.into(), |[only]| only.display().to_string());
        format!("{folder}/{}", if name.starts_with(".crab") { name.trim_start_matches('.') } else { "crab" })
    } else {
        config.workspace.as_deref().unwrap_or(&present).display().to_string()
    };
    let question = Text::new("Where should crab keep its notes?").with_default(&suggestion);
    Ok(question.with_help_message("a folder of Markdown files, which Obsidian can open").prompt()?)
}

/// What crab knows moves along, unless the new folder has files of its own.
async fn place_workspace(home: &Home, config: &Config, typed: &str) -> Result<()> {
    let old = home.workspace_path(config)?;
    let new = std::path::absolute(expand_tilde(Path::new(typed))?)?;
    let real = |path: &Path| path.canonicalize().unwrap_or(path.into());
    if real(&new) == real(&old) || config.workspace.as_deref() == Some(Path::new(typed)) {
        return Ok(());
    }
    // In the owner's vault, crab keeps to one folder of its own.
    if vault::is_vault(&new) && !workspace::is_workspace(&new) {
        return Box::pin(place_workspace(home, config, &Path::new(typed).join("crab").to_string_lossy())).await;
    }
    let value = if Path::new(typed).starts_with("~") { typed.into() } else { new.to_string_lossy() };
    // Tried first, so that a file which cannot be changed is not left naming a folder that has gone.
    edit::with_value(&crab_store::text::read(&home.config_path())?, &["workspace"], &value)?;
    if old.exists() {
        ensure!(!open(home)?.has_gateway().await, "stop the gateway before moving the workspace");
    }
    make_folder(&new)?;
    if old.exists() && new.read_dir()?.next().is_none() {
        let by_hand =
            || format!("cannot move {} to {}; move it yourself, then run this again", old.display(), new.display());
        std::fs::rename(&old, &new).with_context(by_hand)?;
        // It has left the shelter of the home. A file system that has no modes refuses this.
        let _ = std::fs::set_permissions(&new, PermissionsExt::from_mode(0o700));
        tell(&format!("Moved the workspace from {}.", old.display()));
    } else if old.exists() {
        tell(&format!(
            "That folder has files, so crab uses it as it is. The old workspace stays in {}.",
            old.display()
        ));
    }
    edit::set(&home.config_path(), &["workspace"], &value)
}

fn set_time(home: &Home, config: &Config, yes: bool) -> Result<()> {
    let (path, mut zone) = (home.config_path(), config.zone());
    if !yes {
        let known = |name: &str| match TimeZone::get(name.trim()) {
            Ok(_) => Ok(Validation::Valid),
            Err(_) => Ok(Validation::Invalid("Give a name such as Europe/Lisbon or America/New_York.".into())),
        };
        let question = Text::new("Your time zone?").with_default(zone.iana_name().unwrap_or("UTC"));
        zone = TimeZone::get(question.with_validator(known).prompt()?.trim())?;
    }
    match zone.iana_name() {
        Some(name) => edit::set(&path, &["timezone"], name)?,
        None => tell("This machine's time zone has no name; set `timezone` in config.yaml."),
    }
    let keys = ["schedule", "quiet"];
    if !yes && edit::list(&crab_store::text::read(&path)?, &keys)?.is_empty() {
        let question = format!("Keep quiet hours, {QUIET_HOURS}?");
        if Confirm::new(&question).with_default(true).prompt()? {
            edit::set(&path, &keys, QUIET_HOURS)?;
        }
    }
    Ok(())
}

async fn offer_pairing(home: &Home) -> Result<()> {
    let (mut kinds, mut options, mut is_paired) = (Vec::new(), Vec::new(), false);
    for (kind, pairing) in crab_channels::pairable() {
        let owners = edit::list(&crab_store::text::read(&home.config_path())?, &["channels", kind.name, "owners"])?;
        is_paired |= !owners.is_empty();
        options.push(format!("Yes, with {}", pairing.app));
        kinds.push((kind, &pairing.set_up));
    }
    options.push("Not now".into());
    let question = Select::new("Pair a phone?", options).with_starting_cursor(if is_paired { kinds.len() } else { 0 });
    let Some((kind, set_up)) = kinds.get(question.raw_prompt()?.index) else { return Ok(()) };
    if let SetUp::Token { question, usual } = set_up {
        let section = crab_channels::read(home)?.into_iter().find(|(name, _)| *name == kind.name);
        let source = section.map_or_else(|| SecretSource::Env((*usual).into()), |(_, section)| section.secret().1);
        let token = match source.read(home.path()) {
            Ok(token) if Confirm::new("Use the bot token that is set already?").with_default(true).prompt()? => token,
            _ => secret_prompt(question).without_confirmation().prompt()?.trim().into(),
        };
        let source = secrets::keep(home, &format!("{}.token", kind.name), &token, Some(source))?;
        edit::set(&home.config_path(), &["channels", kind.name, "token"], &source.to_string())?;
    }
    pair::pair(&open(home)?, kind, &[]).await
}

fn offer_service(home: &Home) -> Result<()> {
    if crate::setup::service::Manager::HERE.is_running()
        && Confirm::new("Run crab in the background, as a service?").with_default(true).prompt()?
    {
        service::install(service::Args { enable: true, start: true }, home)?;
    }
    Ok(())
}
