//! The owner's MCP servers. Each starts when it is first needed, and its tools are named `server/tool`.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use crab_channels::attachment::{self, File};
use crab_model::ToolSpec;
use crab_store::Store;
use crab_store::mutex::lock;
use crab_store::session::{Attachment, Incoming, new_id};
use rmcp::model::{CallToolRequestParams, JsonObject};

use super::browser::menu;
use super::connection::Connection;

/// Of one result.
const MOST_IMAGES: usize = 4;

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
        let is_browsers = config.preset.is_some();
        let remote = |tool: &rmcp::model::Tool| Remote {
            is_browsers,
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
        let all = slot.insert(connection.clone()).tools.iter().map(remote);
        Ok(all
            .filter_map(|it| match is_browsers {
                true => Some(Remote { spec: menu::offered(&it.own_name, it.spec)?, ..it }),
                false => Some(it),
            })
            .collect())
    }
}

pub struct Remote {
    pub spec: ToolSpec,
    pub is_allowed: bool,
    pub says_it_destroys: bool,
    pub is_browsers: bool,
    pub own_name: String,
    connection: Arc<Connection>,
}

/// What a server's tool returned.
pub struct Returned {
    pub text: String,
    pub is_error: bool,
    /// They are kept in `files/`.
    pub images: Vec<Attachment>,
}

impl Remote {
    /// Calls this tool, or another of its server's.
    pub async fn call(&self, store: &Store, name: &str, arguments: JsonObject) -> Result<Returned> {
        let request = CallToolRequestParams::new(name.to_owned()).with_arguments(arguments);
        let result = self.connection.call(store, request).await?;
        let (mut parts, mut kept) = (Vec::new(), Incoming::new(&new_id(), ""));
        for block in &result.content {
            let block = serde_json::to_value(block)?;
            let media_type = block["mimeType"].as_str().filter(|it| it.starts_with("image/")).map(String::from);
            let bytes = block["data"].as_str().and_then(|data| BASE64_STANDARD.decode(data).ok());
            match bytes.filter(|_| media_type.is_some() && kept.attachments.len() < MOST_IMAGES) {
                Some(bytes) => {
                    attachment::attach(store, &mut kept, File { media_type, bytes, ..File::default() }).await
                }
                None => parts.push(words(&block)),
            }
        }
        parts.extend(kept.attachments.iter().map(|image| format!("A picture, kept as {}", image.path)));
        parts.extend(kept.left_out);
        parts.extend(result.structured_content.filter(|_| parts.is_empty()).map(|value| value.to_string()));
        Ok(Returned { text: parts.join("\n"), is_error: result.is_error == Some(true), images: kept.attachments })
    }
}

fn words(block: &serde_json::Value) -> String {
    let text = [&block["text"], &block["resource"]["text"], &block["uri"]].into_iter().find_map(|text| text.as_str());
    text.map_or_else(|| format!("(content of type {}, left out)", block["type"]), String::from)
}
