//! `crab backup` and `crab restore`.

use std::io::IsTerminal;
use std::path::PathBuf;

use anyhow::Result;
use crab_store::config::Home;
use crab_store::text::count;
use secrecy::SecretString;

use super::doctor::{tell_models, waiting};
use super::prompts::{ensure_terminal, secret_prompt};
use crate::cli::asking::open;
use crate::cli::screen::{print, tell};
use crate::setup::backup::{self, Protection};
use crate::setup::{doctor, restore};

const PASSPHRASE: &str = "CRAB_BACKUP_PASSPHRASE";

#[derive(clap::Args)]
pub struct BackupArgs {
    /// The file to make. The passphrase is asked for, or read from CRAB_BACKUP_PASSPHRASE
    file: PathBuf,
    /// Make a ZIP file in which anyone can read the notes and chats. The settings and secrets stay encrypted
    #[arg(long)]
    plain: bool,
}

#[derive(clap::Args)]
pub struct RestoreArgs {
    /// What `crab backup` made. The passphrase is asked for, or read from CRAB_BACKUP_PASSPHRASE
    file: PathBuf,
    /// Put the workspace here, rather than where it was
    #[arg(long, value_name = "FOLDER")]
    workspace: Option<PathBuf>,
}

pub fn backup(BackupArgs { file, plain }: BackupArgs, home: Home) -> Result<()> {
    let protection = || match plain {
        false => passphrase(true).map(Protection::Everything),
        true if given_passphrase().is_none() && !std::io::stdin().is_terminal() => Ok(Protection::Secrets(None)),
        true => passphrase(true).map(Some).map(Protection::Secrets),
    };
    let report = backup::write(&open(&home)?.store, &file, protection)?;
    report.remarks.iter().for_each(|remark| tell(remark));
    let files = count(report.files, "file");
    let contents = match report.secrets.map(|secrets| count(secrets, "secret")) {
        Some(secrets) if plain => format!("The settings and {secrets} are encrypted; the workspace's {files} are not"),
        Some(secrets) => format!("The settings, {secrets} and the workspace's {files} are encrypted"),
        None => format!(
            "The workspace's {files} are not encrypted. The settings and secrets are left out, since {PASSPHRASE} is not set"
        ),
    };
    print(&format!("Wrote {}. {contents}.", file.display()))
}

pub async fn restore(RestoreArgs { file, workspace }: RestoreArgs, home: Home) -> Result<()> {
    let report = restore::run(&home, &file, workspace.as_deref(), || passphrase(false))?;
    report.remarks.iter().for_each(|remark| tell(remark));
    let client = open(&home)?;
    print(&format!(
        "Restored {}{}. The workspace is {}.",
        report.secrets.map(|secrets| format!("the settings, {} and ", count(secrets, "secret"))).unwrap_or_default(),
        count(report.files, "file"),
        client.store.workspace.root().display()
    ))?;
    if !tell_models(&waiting("trying the models", doctor::models(client.store.config.jobs.all(), &client.router)).await)
    {
        tell("The restore is complete, but not every job's model can run here.");
    }
    tell("Stop the old machine's gateway before you start one here, or both will answer.");
    Ok(())
}

fn given_passphrase() -> Option<SecretString> {
    std::env::var(PASSPHRASE).ok().filter(|given| !given.is_empty()).map(SecretString::from)
}

fn passphrase(is_new: bool) -> Result<SecretString> {
    if let Some(given) = given_passphrase() {
        return Ok(given);
    }
    ensure_terminal(&format!("put the passphrase in {PASSPHRASE}"))?;
    let prompt = secret_prompt("Passphrase:").with_custom_confirmation_message("Once more:");
    Ok(if is_new { prompt } else { prompt.without_confirmation() }.prompt()?.into())
}
