//! The gateway's side of the API.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use anyhow::{Result, bail};
use axum::Json;
use axum::body::Body;
use axum::extract::{DefaultBodyLimit, Path, State};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use crab_store::mutex::lock;
use futures_util::future::BoxFuture;
use serde_json::Value;
use tokio::net::UnixListener;
use tokio::sync::{Semaphore, mpsc};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::request::{Caller, Request, handle};
use super::wire::{CALL_HEADER, Line, needs_receipt};
use crate::runtime::{Listener, Runtime, Update};

/// A command that is suspended, or whose pipe is full, has the reply in its socket and must not hold up others.
const RECEIPT_WAIT: Duration = Duration::from_secs(5);

pub type Routes = axum::Router<Arc<Server>>;

pub struct Server {
    runtime: Arc<Runtime>,
    calls: Mutex<HashMap<String, Weak<Call>>>,
    tasks: TaskTracker,
    shutdown: CancellationToken,
}

/// A request under way.
struct Call {
    lines: mpsc::UnboundedSender<Line>,
    stop: CancellationToken,
    /// A permit for each reply that the caller has shown.
    receipts: Semaphore,
}

/// Runs until `shutdown`, which drops the requests under way.
pub async fn serve(
    socket: UnixListener,
    routes: Routes,
    runtime: Arc<Runtime>,
    shutdown: CancellationToken,
) -> Result<()> {
    let tasks = TaskTracker::new();
    let server = Server { runtime, calls: Mutex::default(), tasks: tasks.clone(), shutdown: shutdown.clone() };
    let routes = routes
        .route("/calls/{id}/stop", post(async |state, id| signal(state, id, |call| call.stop.cancel())))
        .route("/calls/{id}/shown", post(async |state, id| signal(state, id, |call| call.receipts.add_permits(1))))
        // Only the owner can open the socket, and an import is large.
        .layer(DefaultBodyLimit::disable());
    let served =
        shutdown.run_until_cancelled(axum::serve(socket, routes.with_state(Arc::new(server))).into_future()).await;
    tasks.close();
    tasks.wait().await;
    Ok(served.unwrap_or(Ok(()))?)
}

fn signal(State(server): State<Arc<Server>>, Path(id): Path<String>, act: fn(&Call)) {
    lock(&server.calls).get(&id).and_then(Weak::upgrade).inspect(|call| act(call));
}

pub async fn take<R: Request>(State(server): State<Arc<Server>>, Json(request): Json<R>) -> Response {
    server.start(Box::new(|runtime, caller| {
        Box::pin(async move { Ok(serde_json::to_value(handle(request, runtime, caller).await?)?) })
    }))
}

type Answering = Box<dyn for<'a> FnOnce(&'a Runtime, Caller<'a>) -> BoxFuture<'a, Result<Value>> + Send>;

impl Server {
    fn start(&self, answering: Answering) -> Response {
        let (lines, mut sent) = mpsc::unbounded_channel();
        let call = Arc::new(Call { lines, stop: CancellationToken::new(), receipts: Semaphore::new(0) });
        let id = crab_store::text::random_id(12);
        let mut calls = lock(&self.calls);
        calls.retain(|_, call| call.strong_count() > 0);
        calls.insert(id.clone(), Arc::downgrade(&call));
        let runtime = self.runtime.clone();
        self.tasks.spawn(self.shutdown.clone().run_until_cancelled_owned(async move {
            let answer = answering(&runtime, Caller { listener: &mut &*call, stop: &call.stop }).await;
            let _ = call.lines.send(answer.into());
        }));
        let encode = |line: Line| serde_json::to_string(&line).map(|line| line + "\n");
        let body = futures_util::stream::poll_fn(move |context| sent.poll_recv(context).map(|line| line.map(encode)));
        ([(CALL_HEADER, id.as_str()), ("content-type", "application/x-ndjson")], Body::from_stream(body))
            .into_response()
    }
}

#[async_trait::async_trait]
impl Listener for &Call {
    async fn hear(&mut self, update: Update) -> Result<()> {
        const GONE: &str = "the command has gone";
        let needs_receipt = needs_receipt(&update);
        anyhow::ensure!(self.lines.send(Line::Update(update)).is_ok(), GONE);
        if needs_receipt {
            tokio::select! {
                biased;
                receipt = self.receipts.acquire() => receipt?.forget(),
                () = self.lines.closed() => bail!(GONE),
                () = tokio::time::sleep(RECEIPT_WAIT) => {}
            }
        }
        Ok(())
    }
}
