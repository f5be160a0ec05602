//! Sending a message on the page's or a program's behalf, and reading a conversation off its log.

use anyhow::{Result, anyhow, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use crab_channels::attachment::{self, File};
use crab_model::Progress;
use crab_store::Store;
use crab_store::session::{Conversation, Incoming, Log, OPEN_FOLDER};
use crab_store::workspace::{Workspace, stem};
use serde::Deserialize;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use super::fault::Fault;
use crate::api::{Client, Talk};
use crate::runtime::{Listener, Update, check_size};

/// Of a request that may hold files. One of the largest size fits.
pub const MAX_UPLOAD_BYTES: usize = 32 << 20;
const MOST_FILES: usize = 10;

#[derive(Deserialize)]
pub struct Upload {
    pub name: Option<String>,
    /// A `data:` address.
    pub data: String,
    /// The page has just recorded it.
    #[serde(default)]
    pub is_spoken: bool,
}

impl Upload {
    /// Its media type and its bytes, or why there are none.
    pub fn read(&self) -> Result<(String, Vec<u8>), &'static str> {
        let parts = self.data.strip_prefix("data:").and_then(|rest| rest.split_once(";base64,"));
        let (media_type, data) = parts.ok_or("it came as an address, and I do not fetch those")?;
        Ok((media_type.into(), BASE64_STANDARD.decode(data).or(Err("it is not valid Base64"))?))
    }
}

/// Saves the files, as any channel does.
pub async fn compose(store: &Store, id: &str, text: &str, uploads: Vec<Upload>) -> Result<Incoming> {
    check_size(text.len())?;
    ensure!(!text.trim().is_empty() || !uploads.is_empty(), Fault::malformed("The message is empty."));
    ensure!(uploads.len() <= MOST_FILES, Fault::malformed(format!("A message can have {MOST_FILES} files at most.")));
    let mut message = Incoming::new(id, text.trim());
    for upload in uploads {
        match upload.read() {
            Ok((media_type, bytes)) => {
                let file =
                    File { name: upload.name, media_type: Some(media_type), bytes, is_own_voice: upload.is_spoken };
                attachment::attach(store, &mut message, file).await
            }
            Err(cause) => attachment::leave_out(&mut message, upload.name.as_deref(), cause),
        }
    }
    Ok(message)
}

/// The turn of a message that is on disk. It goes on if this is dropped.
pub struct Talking {
    updates: UnboundedReceiver<Update>,
    end: JoinHandle<Result<Option<String>>>,
}

struct Passing(UnboundedSender<Update>);

#[async_trait::async_trait]
impl Listener for Passing {
    async fn hear(&mut self, update: Update) -> Result<()> {
        let _ = self.0.send(update);
        Ok(())
    }
}

impl Talking {
    /// Returns once the message is logged. One that has come before is not logged again.
    pub async fn start(client: &Client, conversation: Conversation, message: Incoming) -> Result<Self> {
        let (client, (sender, mut updates)) = (client.clone(), unbounded_channel());
        let end = tokio::spawn(async move {
            client.ask(Talk(conversation, message), &mut Passing(sender), &CancellationToken::new()).await
        });
        while let Some(update) = updates.recv().await {
            if matches!(update, Update::Logged) {
                return Ok(Self { updates, end });
            }
        }
        Err(end.await?.err().unwrap_or(anyhow!("the message was not logged")))
    }

    /// Nothing once the turn is over.
    pub async fn progress(&mut self) -> Option<Progress> {
        loop {
            if let Update::Progress(progress) = self.updates.recv().await? {
                return Some(progress);
            }
        }
    }

    /// Its session's id. It fails if no model can answer for now.
    pub async fn end(self) -> Result<Option<String>> {
        self.end.await?
    }
}

/// This home's current session in a conversation, or else its last.
pub fn latest(store: &Store, conversation: &Conversation) -> Option<Log> {
    let is_own = |log: &Log| log.header.conversation == *conversation && log.home() == store.home.id();
    let channel = format!("-{}-", conversation.channel);
    let ids = store.workspace.files_in(OPEN_FOLDER, "jsonl").map(|path| stem(&path)).filter(|id| id.contains(&channel));
    let open = ids.filter_map(|id| crate::notebook::source_of(&store.workspace, &id));
    let current = open.filter(|log| is_own(log) && log.closed().is_none()).max_by_key(|log| log.header.time);
    current.or_else(|| last_ended(&store.workspace, Log::new(&store.workspace, conversation.clone(), &store.clock)))
}

fn last_ended(workspace: &Workspace, next: Log) -> Option<Log> {
    let last = next.previous(workspace).filter(|last| last.closed().is_some())?;
    crate::notebook::source_of(workspace, last.id())
}
