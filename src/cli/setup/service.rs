//! `crab service install`.

use anyhow::{Context, Result, ensure};
use crab_store::config::{Config, Home, UsageError};

use crate::cli::screen::tell;
use crate::setup::secrets;
use crate::setup::unit::{self, Unit, systemctl};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Write the unit for this home and this binary. The home ~/.crab-NAME gets crab@NAME.service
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
    ensure!(cfg!(target_os = "linux"), UsageError("the service needs systemd; run `crab gateway` instead".into()));
    let config = Config::load(&home.config_path(), crab_channels::sections)?;
    let Unit { name, path } = unit::install(home, &std::env::current_exe()?)?;
    tell(&format!("Wrote {}.", path.display()));
    for variable in secrets::variables(&config, &crab_store::text::read(&home.config_path())?) {
        tell(&format!(
            "The service will not see {variable}. Put that secret in a file under {}, and name it in config.yaml as file:secrets/NAME.",
            home.path().join("secrets").display()
        ));
    }
    tell("A user's services stop at logout. To keep crab running, and start it at boot: loginctl enable-linger");
    match systemctl(&["daemon-reload"]) {
        Err(error) if !enable && !start => tell(&format!("systemd has not read the unit yet: {error:#}")),
        reloaded => {
            reloaded.context("this needs a login of this user's own (not su or sudo) on a machine with systemd")?
        }
    }
    if enable {
        systemctl(&["enable", &name])?;
    }
    let log = format!("journalctl --user -u {name}");
    if start {
        systemctl(&["restart", &name]).with_context(|| format!("it did not start, and `{log}` says why"))?;
        tell(&format!("{name} is running. Its log: {log}"));
    } else {
        tell(&format!("To start it: systemctl --user {} {name}", if enable { "start" } else { "enable --now" }));
    }
    Ok(())
}
