//! The Bot API, with errors that hold no token.

use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use futures_util::StreamExt;
use secrecy::{ExposeSecret, SecretString};
use serde::Serialize;
use serde_json::Value;
use teloxide_core::net::{Download, default_reqwest_settings};
use teloxide_core::payloads::SendMessage;
use teloxide_core::requests::{JsonRequest, Payload, Requester};
use teloxide_core::types::FileId;
use teloxide_core::{ApiError, Bot, RequestError};

use crate::attachment;

pub const POLL_SECONDS: u32 = 50;
/// Telegram takes about one message a second in a chat.
pub const PACE: Duration = Duration::from_secs(1);
/// Telegram is asked again this often when it says to wait.
const WAITS: usize = 5;

/// The one request that teloxide lacks.
#[derive(Serialize)]
pub struct SendDraft(pub Value);

impl Payload for SendDraft {
    type Output = bool;
    const NAME: &'static str = "sendMessageDraft";
}

/// A request whose answer is left as JSON. teloxide's types follow an older API, and fail on a whole message for one
/// kind of entity that they do not know.
#[derive(Serialize)]
struct Untyped<P>(P);

impl<P: Payload> Payload for Untyped<P> {
    type Output = Value;
    const NAME: &'static str = P::NAME;
}

pub struct Api {
    pub bot: Bot,
}

impl Api {
    pub fn new(token: &SecretString, url: reqwest::Url) -> Result<Self> {
        crab_store::tls::install();
        let client = default_reqwest_settings().timeout(Duration::from_secs(u64::from(POLL_SECONDS) + 40)).build()?;
        Ok(Self { bot: Bot::with_client(token.expose_secret(), client).set_api_url(url) })
    }

    pub async fn call(&self, payload: impl Payload + Serialize + Send + 'static) -> Result<Value, RequestError> {
        JsonRequest::new(self.bot.clone(), Untyped(payload)).await
    }

    pub async fn send_message(&self, message: &SendMessage) -> Result<(), RequestError> {
        for _ in 0..WAITS {
            match self.call(message.clone()).await {
                Err(RequestError::RetryAfter(wait)) => tokio::time::sleep(wait.duration()).await,
                sent => return sent.map(drop),
            }
        }
        self.call(message.clone()).await.map(drop)
    }

    pub async fn download(&self, file_id: &str) -> Result<Vec<u8>> {
        let file = self.bot.get_file(FileId(file_id.into())).await.map_err(|error| self.explain(error))?;
        let (mut chunks, mut bytes) = (self.bot.download_file_stream(&file.path), Vec::new());
        while let Some(chunk) = chunks.next().await {
            bytes.extend(chunk.map_err(|error| anyhow!("{}", error.without_url()))?);
            ensure!(bytes.len() <= attachment::MAX_BYTES, attachment::too_large());
        }
        Ok(bytes)
    }

    /// Only words are kept: the errors behind them hold URLs, and every URL holds the token.
    pub fn explain(&self, error: RequestError) -> anyhow::Error {
        let words = match error {
            RequestError::Api(ApiError::InvalidToken) => "Telegram refused the token; get one from @BotFather".into(),
            RequestError::Api(ApiError::TerminatedByOtherGetUpdates) => {
                "another program is reading this bot's messages; stop it, or give crab a bot of its own".into()
            }
            RequestError::Api(ApiError::Unknown(words)) => words,
            RequestError::Api(known) => known.to_string(),
            RequestError::InvalidJson { .. } => "the answer is not the Bot API's; check channels.telegram.url".into(),
            RequestError::Network(_) => format!("cannot reach Telegram: {}", anyhow::Error::new(error).root_cause()),
            other => other.to_string(),
        };
        anyhow!(words.replace(self.bot.token(), crab_store::secret::MASK))
    }
}
