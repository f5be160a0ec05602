//! `crab service install`.

use anyhow::{Context, Result};
use crab_store::config::Home;

use crate::cli::screen::tell;
use crate::setup::service::{Definition, Manager, Service};
use crate::setup::{secrets, settings};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Write the service for this home and this binary. The home ~/.crab-NAME gets one of its own, such as crab@NAME
    Install(Args),
}

#[derive(clap::Args)]
pub struct Args {
    /// Also have it start by itself from now on
    #[arg(long)]
    pub enable: bool,
    /// Also start it now, or restart it
    #[arg(long)]
    pub start: bool,
}

pub fn install(Args { enable, start }: Args, home: &Home) -> Result<()> {
    let config = settings::load(home)?;
    let service = Service::of(Manager::HERE, home.path(), &home.program)?;
    let Definition { name, path, log, .. } = &service.file;
    service.file.write()?;
    tell(&format!("Wrote {}.", path.display()));
    for variable in secrets::variables(&config, &crab_store::text::read(&home.config_path())?) {
        tell(&format!(
            "The service will not see {variable}. Put that secret in a file under {}, and name it in config.yaml as file:secrets/NAME.",
            home.path().join("secrets").display()
        ));
    }
    tell(match Manager::HERE {
        Manager::Launchd => "It starts whenever you log in, and stops at logout.",
        _ if !secrets::in_keychain(&config).is_empty() => {
            "The service can read the keychain only while that is unlocked. To run it without a login, give it those \
             secrets as systemd credentials."
        }
        _ => "A user's services stop at logout. To keep crab running, and start it at boot: loginctl enable-linger",
    });
    match service.reload() {
        Err(error) if !enable && !start => tell(&format!("systemd has not read the unit yet: {error:#}")),
        reloaded => {
            reloaded.context("this needs a login of this user's own (not su or sudo) on a machine with systemd")?
        }
    }
    enable.then(|| service.enable()).transpose()?;
    if start {
        service.restart().with_context(|| format!("it did not start, and `{log}` says why"))?;
        tell(&format!("{name} is running. Its log: {log}"));
    } else if Manager::HERE == Manager::Systemd {
        tell(&format!("To start it: systemctl --user {} {name}", if enable { "start" } else { "enable --now" }));
    } else {
        tell("To start it now: crab service install --start");
    }
    Ok(())
}
