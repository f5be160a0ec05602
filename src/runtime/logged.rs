//! The page and the HTTP API as channels. Each reads a reply off the log, so one that is logged has arrived.

use anyhow::Result;
use crab_channels::{Accept, Channel};
use crab_store::session::{API_CHANNEL, Conversation, Outgoing};
use serde_json::Value;

pub struct ReadsLog(&'static str);

pub const READERS: [ReadsLog; 2] = [ReadsLog("web"), ReadsLog(API_CHANNEL)];

pub fn reads_log(conversation: &Conversation) -> bool {
    READERS.iter().any(|reader| reader.0 == conversation.channel)
}

#[async_trait::async_trait]
impl Channel for ReadsLog {
    fn name(&self) -> &'static str {
        self.0
    }

    fn is_remote(&self) -> bool {
        false
    }

    async fn prepare(&self, _: &str, _: &Outgoing) -> Result<Value> {
        Ok(Value::Null)
    }

    async fn send(&self, _: &str, _: &Value) -> Result<()> {
        Ok(())
    }

    async fn listen(&self, _: Accept<'_>) -> Result<()> {
        std::future::pending().await
    }

    fn owner_chats(&self) -> Vec<String> {
        Vec::new()
    }

    fn health(&self) -> String {
        "ready".into()
    }

    async fn check(&self) -> Result<Vec<String>> {
        Ok(Vec::new())
    }
}
