//! How a command gets its work done: by the running gateway, or else by itself under the writer's lock.

use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use anyhow::Result;
use crab_model::{Progress, Router};
use crab_store::Store;
use crab_store::config::Home;
use crab_store::mutex::lock;
use tokio::net::UnixStream;
use tokio::task::JoinHandle;
use tokio_util::sync::{CancellationToken, DropGuard};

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

/// The runtime in this process. Requests that overlap share it, and it holds the lock until the last has ended.
struct Local {
    runtime: Arc<Runtime>,
    dispatcher: JoinHandle<Result<()>>,
    done: DropGuard,
}

enum Answerer {
    Gateway(UnixStream),
    Here(Arc<Local>),
}

/// A command reads through the public fields, and changes things by asking.
#[derive(Clone)]
pub struct Client {
    pub store: Arc<Store>,
    pub memory: Arc<Memory>,
    pub router: Arc<Router>,
    logs: LogCache,
    local: Arc<Mutex<Weak<Local>>>,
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
            local: Arc::default(),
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
        let answerer = match socket::connect(home).await {
            Some(stream) => Answerer::Gateway(stream),
            None => match unless_stopped(stop, request.read(&self.memory, &self.router)).await? {
                Some(answer) => return Ok(answer),
                None => unless_stopped(stop, self.wait_for_answerer(listener)).await?,
            },
        };
        let caller = Caller { listener, stop };
        match answerer {
            Answerer::Gateway(stream) => {
                let answer = remote::ask(home, stream, R::PATH, serde_json::to_string(&request)?, caller).await?;
                Ok(serde_json::from_value(answer)?)
            }
            Answerer::Here(local) => {
                let answer = handle(request, &local.runtime, caller).await;
                let Some(Local { dispatcher, done, runtime: _runtime }) = Arc::into_inner(local) else { return answer };
                drop(done);
                dispatcher.await?.and(answer)
            }
        }
    }

    async fn wait_for_answerer(&self, listener: &mut dyn Listener) -> Result<Answerer> {
        let mut waiting = Some(Update::Progress(Progress::Status("waiting for another crab command".into())));
        loop {
            let running = lock(&self.local).upgrade();
            if let Some(local) = running {
                return Ok(Answerer::Here(local));
            }
            match Writer::try_reach(&self.store.home).await? {
                Some(Writer::Gateway(stream)) => return Ok(Answerer::Gateway(stream)),
                Some(Writer::Here(writer)) => return self.start(writer).map(Answerer::Here),
                None if let Some(update) = waiting.take() => listener.hear(update).await?,
                None => tokio::time::sleep(POLL).await,
            }
        }
    }

    fn start(&self, writer: WriterLock) -> Result<Arc<Local>> {
        let (runtime, done) = (self.runtime(self.sessions(writer), Serving::default())?, CancellationToken::new());
        let dispatcher = tokio::spawn(dispatch(runtime.clone(), Duty::Wishes, crate::commands::obey, done.clone()));
        let local = Arc::new(Local { runtime, dispatcher, done: done.drop_guard() });
        *lock(&self.local) = Arc::downgrade(&local);
        Ok(local)
    }

    pub(super) fn sessions(&self, lock: WriterLock) -> Sessions {
        Sessions::open(self.store.clone(), self.memory.index.clone(), self.logs.clone(), lock)
    }

    pub(super) fn runtime(&self, sessions: Sessions, serving: Serving) -> Result<Arc<Runtime>> {
        Runtime::open(self.memory.clone(), self.router.clone(), sessions, serving)
    }
}
