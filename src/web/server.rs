//! Serving the port, and doing meanwhile what no request waits for.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use axum::serve::ListenerExt;
use crab_store::session::{Log, OPEN_FOLDER};
use crab_store::workspace::FolderWatch;
use tokio::net::TcpListener;

use super::port::{Port, local_url};
use super::routes;
use super::site::Site;
use crate::api::{Attend, CatchUp};

const RETRY: Duration = Duration::from_secs(2);
const LOOK_EVERY: Duration = Duration::from_secs(5);
/// After work that failed, such as for want of a model.
const REST: Duration = Duration::from_mins(1);

/// For a gateway, whose channels must not wait for a port. `crab web` may have it for now.
pub async fn keep_serving(site: Arc<Site>) {
    let mut fault = String::new();
    loop {
        let served = async {
            let Some(port) = Port::claim(site.store(), false)? else { return Ok(()) };
            tracing::info!("the page is at {}; `crab web` signs you in", local_url(port.address)?);
            serve(site.clone(), port).await
        };
        if let Err(error) = served.await
            && std::mem::replace(&mut fault, format!("{error:#}")) != fault
        {
            tracing::warn!("the page is not served: {fault}");
        }
        tokio::time::sleep(RETRY).await;
    }
}

/// Runs until it is dropped.
pub async fn serve(site: Arc<Site>, Port { address, listener, mark: _mark }: Port) -> Result<()> {
    let chat = site.live.chat.clone();
    let mut logs = FolderWatch::start(site.store().workspace.root(), [OPEN_FOLDER], move |_| {
        chat.send_modify(|chat| chat.version += 1)
    })?;
    let listener = TcpListener::from_std(listener)?.tap_io(|stream| drop(stream.set_nodelay(true)));
    let routes = routes::all(&site, address).into_make_service_with_connect_info::<SocketAddr>();
    let watching = async {
        loop {
            tokio::time::sleep(LOOK_EVERY).await;
            logs.renew();
        }
    };
    tokio::select! {
        result = axum::serve(listener, routes).into_future() => Ok(result?),
        never = watching => never,
        never = attend(&site) => never,
    }
}

/// Without a gateway, this answers what is owed, runs hooks, fires reminders and learns sessions that have ended.
async fn attend<T>(site: &Site) -> T {
    loop {
        let (client, is_watched) = (&site.client, site.live.chat.receiver_count() > 0);
        let is_owed = Log::open_paths(&site.store().workspace).next().is_some();
        let mut wait = LOOK_EVERY;
        if is_watched || (is_owed && !client.has_gateway().await) {
            let attending = async {
                let is_done = client.ask_quietly(Attend { is_watched }).await?;
                client.ask_quietly(CatchUp).await.map(|_| is_done)
            };
            if !attending.await.inspect_err(|error| tracing::warn!("{error:#}")).unwrap_or_default() {
                wait = REST;
            }
        }
        let _ = tokio::time::timeout(wait, site.has_work.notified()).await;
    }
}
