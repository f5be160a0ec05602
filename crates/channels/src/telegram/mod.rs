//! A Telegram bot, in private chats.

mod api;
mod bursts;
mod content;
mod kinds;
mod read;
pub mod render;
mod rich;
mod updates;

use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use crab_store::Store;
use crab_store::config::{UsageError, lenient};
use crab_store::mutex::lock;
use crab_store::secret::SecretSource;
use crab_store::session::{Incoming, Outgoing};
use crab_store::workspace::StateLog;
use secrecy::ExposeSecret;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use teloxide_core::payloads::GetMe;
use teloxide_core::requests::Requester;
use teloxide_core::types::{BotCommand, CallbackQueryId, ChatAction, ChatId, InlineKeyboardButton, MessageId};
use tokio::sync::watch;

use self::api::{Api, PACE, POLL_SECONDS, SendDraft};
use crate::enclosure::Enclosure;
use crate::kind::{Kind, Links, Pairing, Section, SetUp, lower_case};
use crate::owners::Owners;
use crate::{Accept, Channel, Menu, Part};

const VARIABLE: &str = "TELEGRAM_BOT_TOKEN";

pub const KIND: Kind = Kind {
    name: "telegram",
    links: Links::Inert,
    pairing: Some(Pairing {
        app: "Telegram",
        set_up: SetUp::Token { question: "The token from @BotFather:", usual: VARIABLE },
    }),
    proof: "the login works",
    canonical: lower_case,
    display: str::to_owned,
};

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    token: SecretSource,
    /// User ids, which are also the ids of their private chats.
    #[serde(deserialize_with = "lenient::list")]
    owners: Vec<String>,
    url: String,
}

impl Default for Settings {
    fn default() -> Self {
        let token = SecretSource::Env(VARIABLE.into());
        Self { token, owners: Vec::new(), url: "https://api.telegram.org".into() }
    }
}

impl Section for Settings {
    fn secret(&self) -> (&'static str, SecretSource) {
        ("token", self.token.clone())
    }

    fn defaults(&self) -> Value {
        json!({"url": self.url})
    }

    fn open(&self, store: &Arc<Store>) -> Result<Arc<dyn Channel>> {
        Ok(Arc::new(Telegram::new(store, self)?))
    }
}

/// "Typing" is shown for five seconds at most.
const TYPING: Duration = Duration::from_secs(4);

/// Telegram has taken this many parts of a long reply.
#[derive(Serialize, Deserialize)]
struct Confirmed {
    reply: String,
    parts: usize,
}

struct Telegram {
    store: Arc<Store>,
    api: Api,
    /// The public half of the token. Message ids count from 1 with each bot.
    bot_id: u64,
    owners: Owners,
    menu: OnceLock<Menu>,
    /// The bot's name, while Telegram is being listened to.
    listening_as: Mutex<Option<String>>,
}

impl Telegram {
    fn new(store: &Arc<Store>, config: &Settings) -> Result<Self> {
        let wrong = |key: &str, cause: &str| UsageError(format!("channels.telegram.{key}: {cause}"));
        let token = config.token.read(store.home.path()).map_err(|error| wrong("token", &format!("{error:#}")))?;
        let bot_id = token.expose_secret().split_once(':').and_then(|(id, _)| id.parse().ok());
        let bot_id = bot_id.ok_or_else(|| wrong("token", "it is not a bot token, which looks like 123456:ABC…"))?;
        let url = reqwest::Url::parse(&config.url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or_else(|| wrong("url", "it must be a whole address, such as https://api.telegram.org"))?;
        for owner in &config.owners {
            let cause = format!("`{owner}` is not a numeric user id; `crab pair` finds yours");
            ensure!(owner.trim().parse::<u64>().is_ok(), wrong("owners", &cause));
        }
        Ok(Self {
            store: store.clone(),
            api: Api::new(&token, url)?,
            bot_id,
            owners: Owners::new(store, &KIND, config.owners.clone()),
            menu: OnceLock::new(),
            listening_as: Mutex::default(),
        })
    }

    async fn poll(&self, accept: Accept<'_>) -> Result<()> {
        let me = self.api.call(GetMe::new()).await.map_err(|error| self.api.explain(error))?;
        if let Some(menu) = self.menu.get() {
            let commands = menu.iter().map(|(name, does)| BotCommand::new(name.trim_start_matches('/'), *does));
            if let Err(error) = self.api.bot.set_my_commands(commands.collect::<Vec<_>>()).await {
                tracing::warn!("telegram: the command menu was not set: {}", self.api.explain(error));
            }
        }
        let name = me["username"].as_str().unwrap_or_default();
        *lock(&self.listening_as) = Some(name.into());
        tracing::info!("telegram: listening as @{name}");

        // An offset confirms all that came before it, so it moves only past what is on disk.
        let mut offset = 0;
        loop {
            let updates = self.gather(offset).await?;
            let mut by_chat: Vec<_> = updates.iter().filter_map(|update| Some((sender(update)?, update))).collect();
            by_chat.sort_by(|one, other| one.0.cmp(&other.0));
            let together = by_chat.chunk_by(|one, next| one.0 == next.0 && bursts::are_together(one.1, next.1));
            for burst in together.collect::<Vec<_>>() {
                let (sender, first) = &burst[0];
                match &first["callback_query"] {
                    Value::Null => self.take(sender, burst.iter().map(|it| &it.1["message"]).collect(), accept).await?,
                    press => self.take_press(sender, press, accept).await?,
                }
            }
            // After a quiet week ids start anywhere, so only the latest batch counts.
            let last = updates.iter().rev().find_map(|last| i32::deserialize(&last["update_id"]).ok());
            offset = last.map_or(0, |id| id.saturating_add(1));
        }
    }

    /// The next updates, once the owner has paused. Nothing is confirmed meanwhile, so Telegram keeps them all.
    async fn gather(&self, offset: i32) -> Result<Vec<Value>> {
        let mut updates = self.api.updates(offset, POLL_SECONDS).await?;
        let (start, mut known) = (Instant::now(), 0);
        let is_owners = |update: &&Value| sender(update).is_some_and(|sender| self.owners.contains(&sender));
        while start.elapsed() < bursts::LONGEST_WAIT
            && let Some(patience) = updates[known..].iter().rfind(is_owners).and_then(bursts::patience)
        {
            tokio::time::sleep(patience).await;
            known = updates.len();
            let again = self.api.updates(offset, 0).await?;
            if again.len() > known {
                updates = again;
            }
        }
        Ok(updates)
    }

    /// For messages that came together.
    async fn take(&self, sender: &str, messages: Vec<&Value>, accept: Accept<'_>) -> Result<()> {
        let (mut parts, mut before) = (Vec::new(), &Value::Null);
        for message in messages {
            let text = message["text"].as_str().unwrap_or_default();
            if !self.owners.try_pair(sender, text.trim_start_matches("/start"))? && self.owners.contains(sender) {
                let id = format!("telegram-{}-{sender}-{}", self.bot_id, message["message_id"]);
                parts.extend(read::read(&self.store, &self.api, id, message, before).await);
                before = message;
            }
        }
        if parts.is_empty() { Ok(()) } else { accept(sender, parts) }
    }

    /// A button stands for the command that it carries.
    async fn take_press(&self, sender: &str, press: &Value, accept: Accept<'_>) -> Result<()> {
        if !self.owners.contains(sender) {
            return Ok(());
        }
        let (press_id, text) = (press["id"].as_str().unwrap_or_default(), press["data"].as_str().unwrap_or_default());
        let id = format!("telegram-{}-press-{press_id}", self.bot_id);
        accept(sender, Part::alone(Incoming { id, text: text.into(), ..Incoming::default() }))?;
        // These only stop the button's spinner and take the buttons away.
        let _ = self.api.bot.answer_callback_query(CallbackQueryId(press_id.into())).await;
        if let (Ok(chat), Ok(message)) = (sender.parse(), i32::deserialize(&press["message"]["message_id"])) {
            let _ = self.api.bot.edit_message_reply_markup(ChatId(chat), MessageId(message)).await;
        }
        Ok(())
    }

    /// Returns whether Telegram took it. Only whole words are shown, since half a secret is not recognised.
    async fn show_draft(&self, chat: i64, id: u32, draft: &str) -> Option<bool> {
        let words = self.store.masker.mask(draft.rsplit_once(char::is_whitespace)?.0);
        let mut part = render::parts(&words).pop()?;
        (part["chat_id"], part["draft_id"]) = (chat.into(), id.into());
        Some(self.api.call(SendDraft(part)).await.is_ok())
    }
}

/// Who wrote or pressed a button, if that was in their private chat.
fn sender(update: &Value) -> Option<String> {
    let press = update.get("callback_query").filter(|press| press.is_object());
    let (user, chat) = match press {
        Some(press) => (&press["from"]["id"], &press["message"]["chat"]),
        None => (&update["message"]["from"]["id"], &update["message"]["chat"]),
    };
    (chat["id"] == *user && (press.is_some() || chat["type"] == "private")).then_some(user.as_i64()?.to_string())
}

#[async_trait::async_trait]
impl Channel for Telegram {
    fn name(&self) -> &'static str {
        KIND.name
    }

    fn offer_commands(&self, menu: Menu) {
        self.menu.get_or_init(|| menu);
    }

    async fn listen(&self, accept: Accept<'_>) -> Result<()> {
        let ended = self.poll(accept).await;
        lock(&self.listening_as).take();
        ended
    }

    async fn prepare(&self, _chat: &str, reply: &Outgoing) -> Result<Value> {
        let mut parts = render::parts(&reply.text);
        if let Some(last) = parts.last_mut().filter(|_| !reply.choices.is_empty()) {
            let buttons = reply.choices.iter().map(|it| json!(InlineKeyboardButton::callback(&it.label, &it.says)));
            last["buttons"] = buttons.collect();
        }
        if let Some(path) = &reply.file {
            Enclosure::read(&self.store, path).await?;
            parts.push(json!({"file": path}));
        }
        Ok(json!({"reply": reply.id, "parts": parts}))
    }

    async fn send(&self, chat: &str, payload: &Value) -> Result<()> {
        let parts = payload["parts"].as_array().map_or(&[][..], Vec::as_slice);
        let reply = payload["reply"].as_str().unwrap_or_default();
        let confirmed: StateLog<Confirmed> = StateLog::new(&self.store.workspace, "telegram");
        let month_ago = self.store.clock.now() - Duration::from_hours(31 * 24);
        let recent = if parts.len() > 1 { confirmed.lately(month_ago)? } else { Vec::new() };
        let earlier = recent.into_iter().rfind(|record| record.value.reply == reply);
        for (at, part) in parts.iter().enumerate().skip(earlier.map_or(0, |record| record.value.parts)) {
            match part["file"].as_str() {
                Some(path) => self.api.send_file(chat.parse()?, Enclosure::read(&self.store, path).await?).await?,
                None => self.api.send_part(chat.parse()?, part).await?,
            }
            if at + 1 < parts.len() {
                confirmed.append(self.store.clock.now(), Confirmed { reply: reply.into(), parts: at + 1 })?;
                tokio::time::sleep(PACE).await;
            }
        }
        Ok(())
    }

    async fn show_activity(&self, chat: &str, _message: &Incoming, mut draft: watch::Receiver<String>) {
        let Ok(chat) = chat.parse() else { return };
        let (id, mut takes_drafts) = (fastrand::u32(1..1 << 31), true);
        loop {
            let text = draft.borrow_and_update().clone();
            let shown = if takes_drafts { self.show_draft(chat, id, &text).await } else { None };
            takes_drafts &= shown != Some(false);
            if shown != Some(true) {
                let _ = self.api.bot.send_chat_action(ChatId(chat), ChatAction::Typing).await;
            }
            tokio::time::sleep(PACE).await;
            tokio::select! {
                Ok(()) = draft.changed(), if takes_drafts => {}
                () = tokio::time::sleep(TYPING - PACE) => {}
            }
        }
    }

    fn owner_chats(&self) -> Vec<String> {
        self.owners.all()
    }

    async fn check(&self) -> Result<Vec<String>> {
        self.api.call(GetMe::new()).await.map(|_| Vec::new()).map_err(|error| self.api.explain(error))
    }

    fn is_connected(&self) -> bool {
        lock(&self.listening_as).is_some()
    }

    fn health(&self) -> String {
        let name = lock(&self.listening_as);
        name.as_ref().map_or("not connected".into(), |name| format!("connected, as @{name}"))
    }
}
