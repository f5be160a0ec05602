//! `crab gateway`: listens on the channels and the socket, beside the dispatcher and the timetable.

use std::collections::BTreeSet;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use futures_util::FutureExt;
use tokio::net::UnixListener;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::client::Writer;
use super::core::Core;
use super::dispatcher::{Dispatcher, backoff};
use super::socket;
use crate::services::Services;
use crab_channels::{Channel, code, owners::Owners};
use crab_store::session::{Conversation, Incoming};

/// Runs until `shutdown`. Work that is under way then is dropped, and stays owed in its log.
pub async fn serve(
    services: Arc<Services>,
    channels: Vec<Arc<dyn Channel>>,
    take_over: bool,
    shutdown: CancellationToken,
) -> Result<()> {
    let home = services.store.home.clone();
    let lock = match shutdown.run_until_cancelled(Writer::reach(&home)).await.transpose()? {
        Some(Writer::Here(lock)) => lock,
        Some(Writer::Gateway(_)) => bail!("a gateway is already running for {}", home.path().display()),
        None => return Ok(()),
    };
    serve_with(Core::open(services, lock)?, channels, Purpose::Serving { take_over }, &shutdown).await
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    Serving {
        take_over: bool,
    },
    /// Only one channel runs, and not for long, so schedules are left alone.
    Pairing,
}

pub(super) async fn serve_with(
    mut core: Core,
    channels: Vec<Arc<dyn Channel>>,
    purpose: Purpose,
    shutdown: &CancellationToken,
) -> Result<()> {
    (core.is_gateway, core.tools) = (true, crate::tool::Tools::new(true));
    channels.into_iter().for_each(|channel| core.channels.add(channel));
    core.claim(purpose == Purpose::Serving { take_over: true })?;
    core.services.memory.index.watch()?;
    let core = Arc::new(core);
    let listener = socket::bind(&core.services.store.home)?;
    tracing::info!("serving {}", core.services.store.workspace.root().display());

    let (mut listeners, mut commands) = (JoinSet::new(), JoinSet::new());
    let mut dispatcher = Dispatcher::new(core.clone());
    let result = tokio::select! {
        () = shutdown.cancelled() => Ok(()),
        () = keep_listening(&core, &mut listeners) => Ok(()),
        result = attend(&core, listener, &mut commands) => result,
        result = dispatcher.run() => result,
        result = core.keep_time(), if purpose != Purpose::Pairing => result,
    };
    socket::remove(&core.services.store.home);
    listeners.shutdown().await;
    commands.shutdown().await;
    dispatcher.shutdown().await;
    tracing::info!("stopped");
    result
}

async fn attend(core: &Arc<Core>, listener: UnixListener, tasks: &mut JoinSet<()>) -> Result<()> {
    loop {
        tokio::select! {
            accepted = listener.accept() => {
                let (core, (stream, _)) = (core.clone(), accepted?);
                tasks.spawn(async move { drop(socket::attend(&core, stream).await) });
            }
            Some(_) = tasks.join_next() => {}
        }
    }
}

/// Starts each channel, also one that pairing adds later.
async fn keep_listening(core: &Arc<Core>, listeners: &mut JoinSet<()>) {
    let mut started = BTreeSet::new();
    loop {
        for channel in core.channels.all().into_iter().filter(|channel| started.insert(channel.name())) {
            listeners.spawn(listen(core.clone(), channel));
        }
        core.tend_pairing().await;
    }
}

/// A channel that fails is started again, and takes no other with it.
async fn listen(core: Arc<Core>, channel: Arc<dyn Channel>) {
    channel.offer_commands(super::COMMANDS);
    let accept = |chat: &str, message: Incoming| {
        core.ensure_serving()?;
        // From someone who is an owner already, or a repeat of the one that made them so. It is never logged.
        if code::is_code(&message.text) {
            return Owners::read(&core.services.store, channel.name()).try_pair(chat, &message.text).map(drop);
        }
        core.accept(&Conversation::new(channel.name(), chat), message).map(drop)
    };
    let (longest, mut failures) = (Duration::from_mins(1), 0);
    loop {
        let start = tokio::time::Instant::now();
        match AssertUnwindSafe(channel.listen(&accept)).catch_unwind().await {
            Ok(Ok(())) => {}
            Ok(Err(error)) => {
                tracing::warn!("{}: {}", channel.name(), core.services.store.masker.mask(&format!("{error:#}")))
            }
            Err(_) => tracing::warn!("{}: it panicked, and is started again", channel.name()),
        }
        failures = if start.elapsed() > longest { 0 } else { failures + 1 };
        tokio::time::sleep(backoff(Duration::from_millis(500), longest, failures)).await;
    }
}
