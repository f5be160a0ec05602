//! The line to one MCP server: starting it, the handshake, and its last words when it fails.

use std::process::Stdio;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use crab_store::config::{McpServer, launcher};
use crab_store::group::Group;
use crab_store::mutex::lock;
use crab_store::workspace::files;
use crab_store::{Store, text};
use rmcp::model::{CallToolRequestParams, CallToolResult, ProtocolVersion};
use rmcp::service::{ClientInitializeError, ClientLifecycleMode, ClientServiceExt, RoleClient, RunningService};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use secrecy::ExposeSecret;
use tokio::io::AsyncReadExt;
use tokio::process::ChildStderr;
use tokio_util::task::TaskTracker;

use super::browser::Surroundings;

const KEPT_BYTES: usize = 8192;
const SHOWN_LINES: usize = 5;
const LINE_TOKENS: usize = 80;

type Client = RunningService<RoleClient, ()>;
type Process = (Group, Option<Surroundings>);

pub struct Connection {
    pub tools: Vec<rmcp::model::Tool>,
    client: Client,
    errors: Errors,
    _process: Option<Process>,
}

impl Connection {
    pub async fn open(store: &Store, name: &str, config: &McpServer) -> Result<Self> {
        let errors = Errors::default();
        let opening = async {
            let preferred_versions = vec![ProtocolVersion::LATEST];
            let probing = ClientLifecycleMode::Auto { preferred_versions, legacy_version: None };
            // Some older servers exit or hang at the probe. That can take ten seconds to find out, so it is noted.
            let note = store.home.cache().join("mcp-unprobed").join(hex::encode(name));
            let (first, second) = match note.exists() {
                true => (ClientLifecycleMode::Initialize, probing),
                false => (probing, ClientLifecycleMode::Initialize),
            };
            let (client, process) = match shake_hands(store, config, first, &errors).await {
                Err(error) if error.is::<ClientInitializeError>() => {
                    errors.take().await;
                    let shaken = shake_hands(store, config, second, &errors).await?;
                    let _ = if note.exists() { files::remove(&note) } else { files::create(&note, "").map(drop) };
                    shaken
                }
                shaken => shaken?,
            };
            Ok(Self { tools: client.list_all_tools().await?, client, errors: errors.clone(), _process: process })
        };
        errors.explain(store, opening).await
    }

    pub fn is_open(&self) -> bool {
        !self.client.is_transport_closed()
    }

    pub async fn call(&self, store: &Store, request: CallToolRequestParams) -> Result<CallToolResult> {
        lock(&self.errors.end).clear();
        self.errors.explain(store, async { Ok(self.client.call_tool(request).await?) }).await
    }
}

async fn shake_hands(
    store: &Store,
    config: &McpServer,
    lifecycle: ClientLifecycleMode,
    errors: &Errors,
) -> Result<(Client, Option<Process>)> {
    if let Some(url) = &config.url {
        crab_store::net::install_tls();
        let mut settings = StreamableHttpClientTransportConfig::with_uri(url.clone());
        if let Some(key) = &config.key {
            settings = settings.auth_header(key.read(store.home.path())?.expose_secret());
        }
        let transport = StreamableHttpClientTransport::from_config(settings);
        return Ok((().serve_with_lifecycle(transport, lifecycle).await?, None));
    }
    let program = config.command.as_deref().unwrap_or("npx");
    let mut command = launcher(&store.home, program, &config.env)?;
    // A model can write in `files/`, and launchers such as npx run what they find in their folder.
    command.args(config.command.iter().flat_map(|_| &config.args)).current_dir("/");
    let surroundings = config.preset.map(|_| Surroundings::give(&mut command, store, config)).transpose()?;
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut group = Group::start(&mut command).with_context(|| format!("cannot start {program}"))?;
    group.child.stderr.take().into_iter().for_each(|pipe| errors.follow(pipe));
    let pipes = group.child.stdout.take().zip(group.child.stdin.take()).context("it has no pipes")?;
    Ok((().serve_with_lifecycle(pipes, lifecycle).await?, Some((group, surroundings))))
}

/// The end of what a server has written to standard error.
#[derive(Clone, Default)]
struct Errors {
    end: Arc<Mutex<Vec<u8>>>,
    readers: TaskTracker,
}

impl Errors {
    fn follow(&self, mut pipe: ChildStderr) {
        let end = self.end.clone();
        self.readers.spawn(async move {
            let mut chunk = [0; KEPT_BYTES];
            while let Ok(length @ 1..) = pipe.read(&mut chunk).await {
                let mut end = lock(&end);
                end.extend(&chunk[..length]);
                let over = end.len().saturating_sub(KEPT_BYTES);
                end.drain(..over);
            }
        });
    }

    /// Gives a server that has just ended a moment to be read out.
    async fn take(&self) -> String {
        self.readers.close();
        let _ = tokio::time::timeout(Duration::from_millis(300), self.readers.wait()).await;
        String::from_utf8_lossy(&std::mem::take(&mut *lock(&self.end))).into_owned()
    }

    /// Holds `work` to the tools' time limit, and adds the server's last lines to its error.
    async fn explain<T>(&self, store: &Store, work: impl Future<Output = Result<T>>) -> Result<T> {
        let limit = store.config.tools.timeout;
        let error = tokio::select! {
            done = work => match done {
                Ok(value) => return Ok(value),
                Err(error) => error,
            },
            () = store.clock.reach(store.clock.now() + limit) => anyhow!("no answer came in {} seconds", limit.as_secs()),
        };
        let written = store.masker.mask(&self.take().await);
        let lines: Vec<&str> = written.lines().filter(|line| line.contains(char::is_alphanumeric)).collect();
        let last = lines[lines.len().saturating_sub(SHOWN_LINES)..].iter().map(|it| text::clip(it.trim(), LINE_TOKENS));
        Err(match last.reduce(|all, next| all + "\n" + &next) {
            Some(last) => anyhow!("{error:#}. It last wrote:\n{last}"),
            None => error,
        })
    }
}
