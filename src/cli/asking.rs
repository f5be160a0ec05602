//! How a command reaches the API.

use anyhow::Result;
use crab_store::config::{Config, Home};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use super::screen::{self, Screen};
use crate::api::{Client, Interrupted, Request};
use crate::setup::settings;

pub fn open(home: &Home) -> Result<Client> {
    open_with(home, settings::load(home)?)
}

pub fn open_with(home: &Home, config: Config) -> Result<Client> {
    Client::new(settings::open(home.clone(), config)?, screen::reindex_progress())
}

/// Has the writer do something, showing its progress, until it is done or Ctrl-C stops it.
pub async fn ask<R: Request>(client: &Client, request: R) -> Result<R::Answer> {
    ask_on(Screen::new(), client, request).await
}

pub async fn ask_on<R: Request>(mut screen: Screen, client: &Client, request: R) -> Result<R::Answer> {
    let stop = CancellationToken::new();
    let mut interrupts = signal(SignalKind::interrupt())?;
    let interrupted = async {
        interrupts.recv().await;
        stop.cancel();
        // A second Ctrl-C does not wait for the first to be heeded.
        interrupts.recv().await;
    };
    tokio::select! {
        result = client.ask(request, &mut screen, &stop) => result,
        () = interrupted => Err(Interrupted.into()),
    }
}

/// Is cancelled by the first of these signals.
pub fn stop_at(kinds: &[SignalKind]) -> Result<CancellationToken> {
    let stop = CancellationToken::new();
    for kind in kinds {
        let (mut signals, stop) = (signal(*kind)?, stop.clone());
        tokio::spawn(async move {
            signals.recv().await;
            stop.cancel();
        });
    }
    Ok(stop)
}
