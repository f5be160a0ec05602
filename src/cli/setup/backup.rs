//! `crab backup` and `crab restore`.

use std::path::PathBuf;

use anyhow::Result;
use secrecy::SecretString;

use super::doctor::{tell_models, waiting};
use crate::cli::{open, print, screen::tell};
use crate::config::Home;
use crate::setup::{backup, doctor, restore};
use crate::text::count;

const PASSPHRASE: &str = "CRAB_BACKUP_PASSPHRASE";

#[derive(clap::Args)]
pub struct BackupArgs {
    /// The ZIP file to make. The passphrase is asked for, or read from CRAB_BACKUP_PASSPHRASE
    file: PathBuf,
}

#[derive(clap::Args)]
pub struct RestoreArgs {
    /// What `crab backup` made. The passphrase is asked for, or read from CRAB_BACKUP_PASSPHRASE
    file: PathBuf,
    /// Put the workspace here, rather than where it was
    #[arg(long, value_name = "FOLDER")]
    workspace: Option<PathBuf>,
}

pub fn backup(BackupArgs { file }: BackupArgs, home: Home) -> Result<()> {
    let report = backup::write(&open(home)?.services, &file, || passphrase(true))?;
    report.remarks.iter().for_each(|remark| tell(remark));
    print(&format!(
        "Wrote {}. The settings and {} are encrypted; the workspace's {} are not.",
        file.display(),
        count(report.secrets, "secret"),
        count(report.files, "file")
    ))
}

pub async fn restore(RestoreArgs { file, workspace }: RestoreArgs, home: Home) -> Result<()> {
    let report = restore::run(&home, &file, workspace.as_deref(), || passphrase(false))?;
    report.remarks.iter().for_each(|remark| tell(remark));
    let services = open(home)?.services;
    print(&format!(
        "Restored the settings, {} and {}. The workspace is {}.",
        count(report.secrets, "secret"),
        count(report.files, "file"),
        services.workspace.root().display()
    ))?;
    if !tell_models(&waiting("trying the models", doctor::models(services.config.jobs.all(), &services.router)).await) {
        tell("The restore is complete, but not every job's model can run here.");
    }
    tell("Stop the old machine's gateway before you start one here, or both will answer.");
    Ok(())
}

fn passphrase(is_new: bool) -> Result<SecretString> {
    if let Some(given) = std::env::var(PASSPHRASE).ok().filter(|given| !given.is_empty()) {
        return Ok(given.into());
    }
    super::ensure_terminal(&format!("put the passphrase in {PASSPHRASE}"))?;
    let prompt = super::secret_prompt("Passphrase:").with_custom_confirmation_message("Once more:");
    Ok(if is_new { prompt } else { prompt.without_confirmation() }.prompt()?.into())
}
