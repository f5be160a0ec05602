//! `crab gateway`, and what it tells a service manager.

use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use crab_store::config::Home;
use futures_util::future::OptionFuture;
use sd_notify::NotifyState;
use tokio::signal::unix::SignalKind;

use super::asking::{self, stop_at};
use super::screen::print;
use crate::api::{self, Client};
use crate::setup::{secrets, settings, update};
use crate::web::{self, Site};

const CHECK_TIME: Duration = Duration::from_secs(20);
const READY_POLL: Duration = Duration::from_millis(50);

#[derive(clap::Args)]
pub struct Args {
    /// Serve this workspace again, after another home took it over
    #[arg(long)]
    take_over: bool,
    /// Start nothing: exit with 0 if this home's gateway runs and takes messages, and otherwise with 1
    #[arg(long, conflicts_with = "take_over")]
    check: bool,
}

/// Opens the home as any command does, after seeing to an update that may be under way.
pub fn open(args: &Args, home: &Home) -> Result<Client> {
    if args.check {
        return asking::open(home);
    }
    update::go_back_if_abandoned(home)?;
    let open = || {
        // A secret that cannot be read now would never be masked.
        let config = settings::load(home)?;
        secrets::keychain_fault(home, &config).map_or_else(|| asking::open_with(home, config), Err)
    };
    open().map_err(|error| worth_a_restart(home, error))
}

/// No service is restarted after a fault in the settings. On probation it must be, so that it can go back.
fn worth_a_restart(home: &Home, error: anyhow::Error) -> anyhow::Error {
    if update::is_on_probation(home) { anyhow!("{error:#}") } else { error }
}

pub async fn run(args: Args, client: &Client) -> Result<()> {
    if args.check {
        let answer = tokio::time::timeout(CHECK_TIME, client.ask_quietly(api::Check)).await.ok();
        let process = answer.context("the gateway does not answer")??.context("no gateway is running")?;
        return print(&format!("The gateway is running as process {process}."));
    }
    serve(args.take_over, client).await.map_err(|error| worth_a_restart(&client.store.home, error))
}

async fn serve(take_over: bool, client: &Client) -> Result<()> {
    let shutdown = stop_at(&[SignalKind::terminate(), SignalKind::interrupt()])?;
    let channels = crab_channels::configured(&client.store)?;
    let site = client.store.config.web.as_ref().map(|_| Site::open(client)).transpose()?;
    let stopping = async {
        shutdown.cancelled().await;
        notify(NotifyState::Stopping);
    };
    let beside = async {
        while !answers(client).await {
            tokio::time::sleep(READY_POLL).await;
        }
        tokio::join!(stopping, keep_notifying(client), OptionFuture::from(site.map(web::keep_serving)));
        std::future::pending().await
    };
    tokio::select! {
        biased;
        never = beside => never,
        result = api::serve(client, channels, take_over, &shutdown) => result,
    }
}

/// Readiness and each sign of life rest on an answer through the gateway's own socket, so a stuck one is restarted.
async fn answers(client: &Client) -> bool {
    client.ask_quietly(api::Ping).await.is_ok_and(|process| process == Some(std::process::id()))
}

async fn keep_notifying(client: &Client) {
    notify(NotifyState::Ready);
    let Some(limit) = sd_notify::watchdog_enabled() else { return };
    loop {
        if answers(client).await {
            notify(NotifyState::Watchdog);
        }
        tokio::time::sleep(limit / 3).await;
    }
}

fn notify(state: NotifyState<'_>) {
    if let Err(error) = sd_notify::notify(&[state]) {
        tracing::warn!("cannot reach the service manager: {error}");
    }
}
