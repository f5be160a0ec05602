//! `crab gateway`.

use anyhow::Result;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::channel;
use crate::gateway::{self, Client};

#[derive(clap::Args)]
pub struct Args {
    /// Serve this workspace again, after another home took it over
    #[arg(long)]
    take_over: bool,
}

pub async fn run(args: Args, client: &Client) -> Result<()> {
    let shutdown = CancellationToken::new();
    for kind in [SignalKind::terminate(), SignalKind::interrupt()] {
        let (mut signals, shutdown) = (signal(kind)?, shutdown.clone());
        tokio::spawn(async move {
            signals.recv().await;
            shutdown.cancel();
        });
    }
    let channels = channel::configured(&client.services)?;
    gateway::serve(client.services.clone(), channels, args.take_over, shutdown).await
}
