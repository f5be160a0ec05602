//! `crab keychain set`, and onboarding's offer to move the secrets there.

use std::io::IsTerminal;

use anyhow::{Result, ensure};
use crab_store::config::{Home, UsageError, edit};
use crab_store::secret::{SecretSource, keychain};
use crab_store::text;
use crab_store::workspace::files;
use inquire::Confirm;
use secrecy::{ExposeSecret, SecretString};

use super::prompts::secret_prompt;
use crate::cli::screen::{print, tell};
use crate::setup::{secrets, service};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Keep a secret, which config.yaml can then name as keychain:NAME. It is asked for, or read from standard input
    Set {
        name: String,
        /// Overwrite another secret of this name
        #[arg(long)]
        replace: bool,
    },
}

pub fn run(Command::Set { name, replace }: Command) -> Result<()> {
    let (name, held) = (name.trim(), keychain::get(name.trim())?);
    ensure!(!name.is_empty(), UsageError("the name is empty".into()));
    ensure!(replace || held.is_none(), "the keychain has {name} already; add --replace to overwrite it");
    let secret = match std::io::stdin().is_terminal() {
        true => secret_prompt("The secret:").without_confirmation().prompt()?,
        false => std::io::read_to_string(std::io::stdin())?,
    };
    ensure!(!secret.trim().is_empty(), UsageError("the secret is empty".into()));
    keychain::set(name, &secret.trim().into())?;
    print(&format!("Kept it. Name it in config.yaml as keychain:{name}."))
}

pub fn offer(home: &Home) -> Result<()> {
    let mut movable = secrets::named(&text::read(&home.config_path())?);
    // A channel may have a key of its own that the file does not name.
    movable.extend(crab_channels::read(home)?.iter().map(|(name, section)| {
        let (key, source) = section.secret();
        (["channels", name, key].map(String::from).into(), source)
    }));
    let movable = movable.into_iter().filter_map(|(keys, source)| match &source {
        SecretSource::File(path) if path.starts_with("secrets") => {
            Some((keys, path.clone(), source.read(home.path()).ok()?))
        }
        _ => None,
    });
    let movable: Vec<_> = movable.collect();
    if movable.is_empty() || !service::reaches_keychain() {
        return Ok(());
    }
    let question = Confirm::new("Move crab's secrets from files to this system's keychain?").with_default(false);
    if !question.with_help_message("crab then runs only while you are logged in to the desktop").prompt()? {
        return Ok(());
    }
    for (keys, path, secret) in &movable {
        let name = format!("{}-{}", path.file_name().unwrap_or_default().to_string_lossy(), home.id());
        let is_same = |held: SecretString| held.expose_secret() == secret.expose_secret();
        ensure!(keychain::get(&name)?.is_none_or(is_same), "the keychain has another secret named {name}");
        keychain::set(&name, secret)?;
        let keys = Vec::from_iter(keys.iter().map(String::as_str));
        edit::set(&home.config_path(), &keys, &SecretSource::Keychain(name).to_string())?;
    }
    // Only now, since two settings may name one file.
    let paths = movable.iter().map(|(_, path, _)| home.path().join(path));
    paths.filter(|path| path.exists()).try_for_each(|path| files::remove(&path))?;
    tell("They are in the keychain now. `crab backup` still includes them.");
    Ok(())
}
