//! The owner's MCP servers. Each starts when it is first needed, and its tools are named `server/tool`.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use crab_model::ToolSpec;
use crab_store::Store;
use crab_store::mutex::lock;
use rmcp::model::{CallToolRequestParams, ContentBlock, JsonObject};

use super::connection::Connection;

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
        let connection = match slot.take().filter(|connection| connection.is_open()) {
            Some(connection) => connection,
            None => {
                let started = Connection::open(store, server, config).await;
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
        let result = self.connection.call(store, request).await?;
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
