//! Having a channel listened to while `crab pair` waits for its code.

use std::time::Duration;

use anyhow::{Result, ensure};
use tokio_util::sync::CancellationToken;

use super::client::{Client, Writer};
use super::control::Pair;
use super::gateway::Gateway;
use crate::runtime::other_home;

/// How often a gateway is asked again, since it may stop or be restarted.
const POLL: Duration = Duration::from_millis(500);

/// Lasts until `stop`. `ready` is told, each time that the channel is listened to, whether a gateway does that.
pub async fn listen_for_pairing(
    client: &Client,
    name: &str,
    stop: &CancellationToken,
    mut ready: impl FnMut(bool) -> Result<()>,
) -> Result<()> {
    while let Some(writer) = stop.run_until_cancelled(Writer::reach(&client.store.home)).await {
        if let Writer::Here(lock) = writer? {
            ensure!(
                other_home(&client.store.workspace)?.is_none(),
                "another home serves this workspace: run `crab pair` there, or start `crab gateway` here first"
            );
            let channel = crab_channels::for_pairing(&client.store, name)?;
            ready(false)?;
            // Only one channel runs, and not for long, so schedules are left alone.
            return Gateway::start(client, lock, vec![channel], false, stop)?.wait().await;
        }
        client.ask_quietly(Pair(name.into())).await?;
        ready(true)?;
        stop.run_until_cancelled(tokio::time::sleep(POLL)).await;
    }
    Ok(())
}
