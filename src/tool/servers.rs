//! The owner's MCP servers. Each starts when it is first needed, and its tools are named `server/tool`.

use std::collections::BTreeMap;
use std::process::Stdio;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, anyhow};
use crab_model::ToolSpec;
use crab_store::Store;
use crab_store::config::McpServer;
use crab_store::mutex::lock;
use crab_store::secret::SecretSource;
use rmcp::model::{CallToolRequestParams, ContentBlock, JsonObject, ProtocolVersion};
use rmcp::service::{ClientLifecycleMode, ClientServiceExt, RoleClient, RunningService};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use secrecy::ExposeSecret;

use crate::sandbox::Group;

/// All that a server gets of crab's environment.
const PASSED_ON: [&str; 6] = ["PATH", "HOME", "USER", "LANG", "TMPDIR", "TZ"];

struct Connection {
    client: RunningService<RoleClient, ()>,
    tools: Vec<rmcp::model::Tool>,
    _process: Option<Group>,
}

/// Held while its server starts, so that there is one child for each.
type Slot = Arc<tokio::sync::Mutex<Option<Arc<Connection>>>>;

#[derive(Default)]
pub struct Servers(Mutex<BTreeMap<String, Slot>>);

impl Servers {
    pub fn stop(&self) {
        lock(&self.0).clear();
    }

    /// Every server's tools, and a line for each server that cannot be reached.
    pub async fn all(&self, store: &Store) -> (Vec<Remote>, Vec<String>) {
        let (mut tools, mut faults) = (Vec::new(), Vec::new());
        let each = store.config.tools.mcp.keys().map(|name| self.of(store, name));
        for listed in futures_util::future::join_all(each).await {
            match listed {
                Ok(listed) => tools.extend(listed),
                Err(fault) => faults.push(format!("{fault:#}")),
            }
        }
        (tools, faults)
    }

    /// One server's tools.
    pub async fn of(&self, store: &Store, server: &str) -> Result<Vec<Remote>> {
        let config = store.config.tools.mcp.get(server).with_context(|| format!("there is no server {server}"))?;
        let slot = lock(&self.0).entry(server.into()).or_default().clone();
        let mut slot = slot.lock().await;
        let connection = match slot.take().filter(|connection| !connection.client.is_transport_closed()) {
            Some(connection) => connection,
            None => {
                let started = in_time(store, connect(store, config)).await;
                Arc::new(started.with_context(|| format!("the MCP server {server} cannot be used"))?)
            }
        };
        let remote = |tool: &rmcp::model::Tool| Remote {
            spec: ToolSpec {
                name: format!("{server}/{}", tool.name),
                description: tool.description.as_deref().unwrap_or_default().into(),
                parameters: tool.schema_as_json_value(),
            },
            is_allowed: config.allow.iter().any(|allowed| *allowed == tool.name),
            says_it_destroys: tool.annotations.as_ref().is_some_and(|hints| hints.destructive_hint == Some(true)),
            own_name: tool.name.to_string(),
            connection: connection.clone(),
        };
        Ok(slot.insert(connection.clone()).tools.iter().map(remote).collect())
    }
}

async fn in_time<T>(store: &Store, work: impl Future<Output = Result<T>>) -> Result<T> {
    let limit = store.config.tools.timeout;
    tokio::select! {
        done = work => done,
        () = store.clock.reach(store.clock.now() + limit) => Err(anyhow!("no answer came in {} seconds", limit.as_secs())),
    }
}

async fn connect(store: &Store, config: &McpServer) -> Result<Connection> {
    let secret = |source: &SecretSource| anyhow::Ok(source.read(store.home.path())?.expose_secret().to_owned());
    let lifecycle =
        ClientLifecycleMode::Auto { preferred_versions: vec![ProtocolVersion::LATEST], legacy_version: None };
    let (client, process) = match &config.command {
        Some(program) => {
            let mut command = tokio::process::Command::new(crab_store::config::expand_tilde(program.as_ref())?);
            command.args(&config.args).env_clear();
            command.envs(PASSED_ON.into_iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
            for (name, value) in &config.env {
                command.env(name, SecretSource::try_from(value.clone()).map_or(Ok(value.clone()), |it| secret(&it))?);
            }
            // A model can write in `files/`, and launchers such as npx run what they find in their folder.
            command.current_dir("/").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
            let mut group = Group::start(&mut command).with_context(|| format!("cannot start {program}"))?;
            let pipes = group.child.stdout.take().zip(group.child.stdin.take()).context("it has no pipes")?;
            (().serve_with_lifecycle(pipes, lifecycle).await?, Some(group))
        }
        None => {
            crab_store::tls::install();
            let mut settings = StreamableHttpClientTransportConfig::with_uri(config.url.clone().unwrap_or_default());
            if let Some(key) = &config.key {
                settings = settings.auth_header(secret(key)?);
            }
            (().serve_with_lifecycle(StreamableHttpClientTransport::from_config(settings), lifecycle).await?, None)
        }
    };
    Ok(Connection { tools: client.list_all_tools().await?, client, _process: process })
}

pub struct Remote {
    pub spec: ToolSpec,
    pub is_allowed: bool,
    pub says_it_destroys: bool,
    own_name: String,
    connection: Arc<Connection>,
}

impl Remote {
    /// The result as text, and whether it is an error.
    pub async fn call(&self, store: &Store, arguments: JsonObject) -> Result<(String, bool)> {
        let request = CallToolRequestParams::new(self.own_name.clone()).with_arguments(arguments);
        let result = in_time(store, async { Ok(self.connection.client.call_tool(request).await?) }).await?;
        let mut parts: Vec<String> = result.content.iter().map(words).collect();
        parts.extend(result.structured_content.filter(|_| parts.is_empty()).map(|value| value.to_string()));
        Ok((parts.join("\n"), result.is_error == Some(true)))
    }
}

fn words(block: &ContentBlock) -> String {
    let block = serde_json::to_value(block).unwrap_or_default();
    let text = [&block["text"], &block["resource"]["text"], &block["uri"]].into_iter().find_map(|text| text.as_str());
    text.map_or_else(|| format!("(content of type {}, left out)", block["type"]), String::from)
}
