//! The commands that look after a home. Each opens only what it needs, so they work where the others cannot.

mod backup;
mod choose_meaning;
mod choose_models;
mod choose_vault;
mod connect;
mod doctor;
mod keychain;
mod onboard;
mod pick_models;
mod prompts;
mod service;
mod update;

use anyhow::Result;
use crab_store::config::Home;
use inquire::InquireError;

use super::screen::Format;
use crate::api::Interrupted;
use crate::setup::settings;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Set up the workspace, the models, a phone and the service. May be run again
    Onboard(onboard::Args),
    /// Check the settings, models, channels and notes, and say what to do about each fault
    Doctor(Format),
    /// Write the workspace, the settings and the secrets to one encrypted file
    Backup(backup::BackupArgs),
    /// Unpack a backup into a home that has not been used, or has lost its workspace
    Restore(backup::RestoreArgs),
    /// Install a newer crab, after a backup and a trial, and go back if it does not work
    Update(update::Args),
    /// Keep secrets in the system's keychain
    #[command(subcommand)]
    Keychain(keychain::Command),
    /// Run the gateway as a service, under systemd or launchd
    #[command(subcommand)]
    Service(service::Command),
    /// See the settings
    #[command(subcommand)]
    Config(ConfigCommand),
}

#[derive(clap::Subcommand)]
pub enum ConfigCommand {
    /// Print the settings in effect, defaults included, and no secret
    Show(Format),
}

pub fn run(command: Command, runtime: tokio::runtime::Runtime) -> Result<()> {
    let home = Home::from_environment;
    let result = match command {
        Command::Onboard(args) => runtime.block_on(onboard::run(args, &home()?)),
        Command::Doctor(format) => runtime.block_on(doctor::run(format, home())),
        Command::Backup(args) => backup::backup(args, home()?),
        Command::Restore(args) => runtime.block_on(backup::restore(args, home()?)),
        Command::Update(args) => runtime.block_on(async { update::run(args, &home()?) }),
        Command::Keychain(command) => keychain::run(command),
        Command::Service(service::Command::Install(args)) => service::install(args, &home()?),
        Command::Config(ConfigCommand::Show(format)) => show_settings(format, &home()?),
    };
    runtime.shutdown_background();
    result.map_err(|error| match error.downcast_ref() {
        Some(InquireError::OperationCanceled | InquireError::OperationInterrupted) => Interrupted.into(),
        _ => error,
    })
}

fn show_settings(format: Format, home: &Home) -> Result<()> {
    let settings = settings::effective(home, &settings::load(home)?)?;
    let yaml = serde_saphyr::to_string(&settings)?;
    format.print(&settings, || yaml.trim_end().into())
}
