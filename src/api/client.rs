//! How a command gets its work done: by the running gateway, or else by itself under the writer's lock.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use crab_model::{Progress, Router};
use crab_store::Store;
use crab_store::config::Home;
use tokio::net::UnixStream;
use tokio_util::sync::CancellationToken;

use super::request::{Caller, Request, handle, unless_stopped};
use super::{remote, socket};
use crate::notebook::{self, Memory};
use crate::runtime::{Duty, Listener, LogCache, Runtime, Serving, Sessions, Unheard, Update, WriterLock, dispatch};

const POLL: Duration = Duration::from_millis(50);

pub(super) enum Writer {
    Gateway(UnixStream),
    Here(WriterLock),
}

impl Writer {
    /// Nothing while another command is at work.
    async fn try_reach(home: &Home) -> Result<Option<Self>> {
        match socket::connect(home).await {
            Some(stream) => Ok(Some(Self::Gateway(stream))),
            None => Ok(WriterLock::try_take(home)?.map(Self::Here)),
        }
    }

    pub async fn reach(home: &Home) -> Result<Self> {
        loop {
            match Self::try_reach(home).await? {
                Some(writer) => return Ok(writer),
                None => tokio::time::sleep(POLL).await,
            }
        }
    }
}

/// A command reads through the public fields, and changes things by asking.
#[derive(Clone)]
pub struct Client {
    pub store: Arc<Store>,
    pub memory: Arc<Memory>,
    pub router: Arc<Router>,
    logs: LogCache,
}

impl Client {
    pub fn new(store: Store, on_reindex: notebook::Progress) -> Result<Self> {
        let Store { config, home, workspace, clock, .. } = &store;
        crate::schedule::follow_owner(workspace, clock)?;
        let router = Arc::new(Router::new(config, home, workspace, clock, home.program.clone()));
        let store = Arc::new(store);
        Ok(Self {
            memory: Arc::new(Memory::open(store.clone(), router.clone(), on_reindex)?),
            store,
            router,
            logs: LogCache::default(),
        })
    }

    pub async fn has_gateway(&self) -> bool {
        socket::connect(&self.store.home).await.is_some()
    }

    /// For a request that has no progress worth showing.
    pub async fn ask_quietly<R: Request>(&self, request: R) -> Result<R::Answer> {
        self.ask(request, &mut Unheard, &CancellationToken::new()).await
    }

    pub async fn ask<R: Request>(
        &self,
        request: R,
        listener: &mut dyn Listener,
        stop: &CancellationToken,
    ) -> Result<R::Answer> {
        let home = &self.store.home;
        let writer = match socket::connect(home).await {
            Some(stream) => Writer::Gateway(stream),
            None => match unless_stopped(stop, request.read(&self.memory, &self.router)).await? {
                Some(answer) => return Ok(answer),
                None => unless_stopped(stop, self.wait_for_writer(listener)).await?,
            },
        };
        let caller = Caller { listener, stop };
        match writer {
            Writer::Gateway(stream) => {
                let answer = remote::ask(home, stream, R::PATH, serde_json::to_string(&request)?, caller).await?;
                Ok(serde_json::from_value(answer)?)
            }
            Writer::Here(lock) => {
                let (runtime, done) =
                    (self.runtime(self.sessions(lock), Serving::default())?, CancellationToken::new());
                let answering = async {
                    let _done = done.clone().drop_guard();
                    handle(request, &runtime, caller).await
                };
                let working = dispatch(runtime.clone(), Duty::Wishes, crate::commands::obey, done.clone());
                let (answer, worked) = tokio::join!(answering, working);
                worked.and(answer)
            }
        }
    }

    async fn wait_for_writer(&self, listener: &mut dyn Listener) -> Result<Writer> {
        if let Some(writer) = Writer::try_reach(&self.store.home).await? {
            return Ok(writer);
        }
        listener.hear(Update::Progress(Progress::Status("waiting for another crab command".into()))).await?;
        Writer::reach(&self.store.home).await
    }

    pub(super) fn sessions(&self, lock: WriterLock) -> Sessions {
        Sessions::open(self.store.clone(), self.memory.index.clone(), self.logs.clone(), lock)
    }

    pub(super) fn runtime(&self, sessions: Sessions, serving: Serving) -> Result<Arc<Runtime>> {
        Runtime::open(self.memory.clone(), self.router.clone(), sessions, serving)
    }
}
