//! `crab gateway`: the runtime, kept running, with its channels and the API.

use std::sync::Arc;

use anyhow::{Result, bail};
use crab_channels::Channel;
use crab_store::Store;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::client::{Client, Writer};
use super::{routes, server, socket};
use crate::runtime::{self, Duty, Runtime, Serving, WriterLock};

/// Runs until `shutdown`. Work that is under way then is dropped, and stays owed in its log.
pub async fn serve(
    client: &Client,
    channels: Vec<Arc<dyn Channel>>,
    take_over: bool,
    shutdown: &CancellationToken,
) -> Result<()> {
    let home = &client.store.home;
    let lock = match shutdown.run_until_cancelled(Writer::reach(home)).await.transpose()? {
        Some(Writer::Here(lock)) => lock,
        Some(Writer::Gateway(_)) => bail!("a gateway is already running for {}", home.path().display()),
        None => return Ok(()),
    };
    let mut gateway = Gateway::start(client, lock, channels, take_over, shutdown)?;
    gateway.keep(|runtime| async move { runtime.timetable.keep(&runtime.serving).await });
    gateway.wait().await
}

/// Each task ends at `stop`, and the first that ends stops the others.
pub(super) struct Gateway {
    runtime: Arc<Runtime>,
    tasks: JoinSet<Result<()>>,
    stop: CancellationToken,
}

impl Gateway {
    /// Starts all but the timetable.
    pub fn start(
        client: &Client,
        lock: WriterLock,
        channels: Vec<Arc<dyn Channel>>,
        take_over: bool,
        shutdown: &CancellationToken,
    ) -> Result<Self> {
        let (Store { home, workspace, clock, .. }, sessions) = (&*client.store, client.sessions(lock));
        let serving = Serving::claim(workspace, clock, &sessions, take_over)?;
        let (runtime, stop) = (client.runtime(sessions, serving)?, shutdown.child_token());
        channels.into_iter().for_each(|channel| runtime.channels.add(channel));
        client.memory.index.watch()?;
        let socket = socket::bind(home)?;
        tracing::info!("serving {}", workspace.root().display());

        // A step of a plan that was cancelled meanwhile must not be taken up again.
        if let Err(error) = runtime::plans::tend(&runtime.plans) {
            tracing::warn!("plans are held up: {}", error.root_cause());
        }
        let mut tasks = JoinSet::new();
        tasks.spawn(server::serve(socket, routes::all(), runtime.clone(), stop.clone()));
        tasks.spawn(runtime::dispatch(runtime.clone(), Duty::Everything, crate::commands::obey, stop.clone()));
        let mut gateway = Self { runtime, tasks, stop };
        gateway.keep(|it| async move { runtime::listen(&it.inbox, &it.outbox).await });
        gateway.keep(|it| async move { runtime::look_around(&it.serving, &it.sessions, &it.channels).await });
        gateway.keep(|it| async move { runtime::finish_changes(&it.keeper, &it.learner).await });
        gateway.keep(|it| async move { it.memory.diary.keep().await });
        gateway.keep(|it| async move {
            let tell = |notice: &str| tracing::info!("{notice}");
            let failed = |fault: &str| tracing::warn!("indexing by meaning waits: {fault}");
            crate::meaning::keep_up(&it.memory.meaning.models, tell, failed).await;
            Ok(())
        });
        Ok(gateway)
    }

    fn keep<Task: Future<Output = Result<()>> + Send + 'static>(&mut self, task: impl FnOnce(Arc<Runtime>) -> Task) {
        let task = self.stop.clone().run_until_cancelled_owned(task(self.runtime.clone()));
        self.tasks.spawn(async { task.await.unwrap_or(Ok(())) });
    }

    pub async fn wait(mut self) -> Result<()> {
        let first = self.tasks.join_next().await;
        socket::remove(&self.runtime.store.home);
        self.stop.cancel();
        while self.tasks.join_next().await.is_some() {}
        tracing::info!("stopped");
        first.unwrap_or(Ok(Ok(())))?
    }
}

/// A child that is just being started holds the listener for a moment, and would pass for a running gateway.
impl Drop for Gateway {
    fn drop(&mut self) {
        socket::remove(&self.runtime.store.home);
    }
}
