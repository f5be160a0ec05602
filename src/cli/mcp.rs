//! `crab mcp`: an MCP server on standard input and output, through which other assistants use the owner's memory.

use anyhow::Result;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool, ToolAnnotations,
};
use rmcp::service::{RequestContext, RoleServer};
use rmcp::{ErrorData, ServerHandler, ServiceExt};
use serde_json::{Value, json};

use crate::api::{self, Client};
use crate::tool::Guest;

struct Memory(Client);

pub async fn run(client: &Client) -> Result<()> {
    Memory(client.clone()).serve(rmcp::transport::stdio()).await?.waiting().await?;
    Ok(())
}

fn tool(name: &'static str, description: &'static str, required: &str, properties: Value) -> Tool {
    let schema = json!({ "type": "object", "properties": properties, "required": [required] });
    Tool::new(name, description, schema.as_object().cloned().unwrap_or_default())
}

impl ServerHandler for Memory {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("crab", env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let search = tool(
            "search_memory",
            "Search the owner's notes, journal and past conversations. Each result has its date and origin.",
            "query",
            json!({ "query": { "type": "string" }, "limit": { "type": "integer", "minimum": 1, "maximum": 50 } }),
        );
        let propose = tool(
            "propose_note",
            "Propose one statement for the owner's memory. It is not used until the owner accepts it.",
            "text",
            json!({ "text": { "type": "string" }, "kind": { "enum": ["fact", "decision", "goal", "task"] } }),
        );
        Ok(ListToolsResult::with_all_items(vec![
            search.annotate(ToolAnnotations::new().read_only(true)),
            propose.annotate(ToolAnnotations::new().destructive(false)),
        ]))
    }

    async fn call_tool(
        &self,
        call: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let answer = async {
            let guest: Guest = serde_json::from_value(json!({ "name": call.name, "arguments": call.arguments }))?;
            self.0.ask_quietly(api::AskAsGuest(guest)).await
        };
        Ok(match answer.await {
            Ok(text) => CallToolResult::success(vec![ContentBlock::text(text)]).into(),
            Err(error) => CallToolResult::error(vec![ContentBlock::text(format!("{error:#}"))]).into(),
        })
    }
}
