//! The Bot API, with errors that hold no token.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use futures_util::StreamExt;
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use teloxide_core::net::{Download, default_reqwest_settings};
use teloxide_core::payloads::{GetUpdates, GetUpdatesSetters, SendMessage, SendMessageSetters};
use teloxide_core::requests::{JsonRequest, Payload, Requester};
use teloxide_core::types::{AllowedUpdate, ChatId, FileId, InlineKeyboardButton, InlineKeyboardMarkup, InputFile};
use teloxide_core::{ApiError, Bot, RequestError};

use super::updates::salvage;
use crate::enclosure::Enclosure;
use crate::{Refused, attachment};

pub const POLL_SECONDS: u32 = 50;
/// Telegram takes about one message a second in a chat.
pub const PACE: Duration = Duration::from_secs(1);
/// Telegram is asked again this often when it says to wait.
const WAITS: usize = 5;
const MAX_PHOTO_BYTES: usize = 10_000_000;
const UPLOAD_TIME: Duration = Duration::from_mins(10);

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
    /// The same with more patience.
    uploader: Bot,
}

fn says(error: &RequestError, words: &str) -> bool {
    matches!(error, RequestError::Api(it) if it.to_string().contains(words))
}

impl Api {
    pub fn new(token: &SecretString, url: reqwest::Url) -> Result<Self> {
        crab_store::net::install_tls();
        let bot = |time| {
            let client = default_reqwest_settings().timeout(time).build()?;
            anyhow::Ok(Bot::with_client(token.expose_secret(), client).set_api_url(url.clone()))
        };
        Ok(Self { bot: bot(Duration::from_secs(u64::from(POLL_SECONDS) + 40))?, uploader: bot(UPLOAD_TIME)? })
    }

    pub async fn call(&self, payload: impl Payload + Serialize + Send + 'static) -> Result<Value, RequestError> {
        JsonRequest::new(self.bot.clone(), Untyped(payload)).await
    }

    pub async fn updates(&self, offset: i32, timeout: u32) -> Result<Vec<Value>> {
        let kinds = [AllowedUpdate::Message, AllowedUpdate::CallbackQuery];
        let asked = GetUpdates::new().offset(offset).timeout(timeout).allowed_updates(kinds);
        loop {
            match self.call(asked.clone()).await {
                Ok(updates) => return serde_json::from_value(updates).context("the updates are not a list"),
                Err(RequestError::InvalidJson { raw, .. }) if let Some(sound) = salvage(&raw) => {
                    return Ok(sound);
                }
                Err(RequestError::RetryAfter(wait)) => tokio::time::sleep(wait.duration().max(PACE)).await,
                Err(RequestError::Api(error)) if error.to_string().contains("webhook is active") => {
                    tracing::warn!("telegram: removing the bot's webhook, which keeps its messages from crab");
                    self.bot.delete_webhook().await.map_err(|error| self.explain(error))?;
                    tokio::time::sleep(PACE).await;
                }
                Err(error) => return Err(self.explain(error)),
            }
        }
    }

    pub async fn send_part(&self, chat: i64, part: &Value) -> Result<()> {
        // A preview would have Telegram fetch whatever address a model wrote.
        let no_preview = serde_json::from_value(json!({"is_disabled": true}))?;
        let mut plain =
            SendMessage::new(ChatId(chat), String::deserialize(&part["text"])?).link_preview_options(no_preview);
        if let Some(buttons) = Option::<Vec<InlineKeyboardButton>>::deserialize(&part["buttons"])? {
            plain = plain.reply_markup(InlineKeyboardMarkup::new([buttons]));
        }
        let styled = plain.clone().entities(Vec::deserialize(&part["entities"])?);
        let sent = match self.send_message(&styled).await {
            Err(error) if says(&error, "Bad Request") => self.send_message(&plain).await,
            sent => sent,
        };
        sent.map_err(|error| self.refusal(error))
    }

    /// A picture that Telegram will not take as a photo, such as a very long one, goes as a document.
    pub async fn send_file(&self, chat: i64, Enclosure { name, media_type, bytes }: Enclosure) -> Result<()> {
        let is_photo = ["image/jpeg", "image/png"].contains(&media_type) && bytes.len() <= MAX_PHOTO_BYTES;
        let file = InputFile::memory(bytes).file_name(name);
        let as_photo = match is_photo {
            true => Some(self.uploader.send_photo(ChatId(chat), file.clone()).await),
            false => None,
        };
        match as_photo.filter(|sent| !sent.as_ref().is_err_and(|error| says(error, "Bad Request"))) {
            Some(sent) => sent,
            None => self.uploader.send_document(ChatId(chat), file).await,
        }
        .map(drop)
        // It has arrived, in a form that teloxide does not know.
        .or_else(|error| match &error {
            RequestError::InvalidJson { raw, .. }
                if serde_json::from_str::<Value>(raw).is_ok_and(|it| it["ok"] == true) =>
            {
                Ok(())
            }
            _ => Err(self.refusal(error)),
        })
    }

    fn refusal(&self, error: RequestError) -> anyhow::Error {
        let is_final = ["Bad Request", "Forbidden"].iter().any(|words| says(&error, words))
            || matches!(error, RequestError::Api(ApiError::CantInitiateConversation | ApiError::RequestEntityTooLarge));
        let error = self.explain(error);
        if is_final { Refused(error.to_string()).into() } else { error }
    }

    async fn send_message(&self, message: &SendMessage) -> Result<(), RequestError> {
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
