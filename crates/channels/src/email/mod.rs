//! Email, read over IMAP and sent over SMTP. A chat is an owner's address.

pub(crate) mod imap;
mod imap_errors;
mod marks;
pub(crate) mod markup;
pub(crate) mod quotes;
pub(crate) mod read;
mod settings;
pub(crate) mod smtp;
pub(crate) mod thread;
pub mod verify;
mod words;
mod write;

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use crab_store::Store;
use crab_store::mutex::lock;
use crab_store::secret::SecretSource;
use crab_store::session::{Incoming, Outgoing};
use crab_store::workspace::StateLog;
use jiff::Timestamp;
use lettre::Address;
use lettre::address::Envelope;
use mail_parser::MessageParser;
use secrecy::SecretString;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};

use self::imap::{Head, Inbox};
pub(crate) use self::settings::Login;
pub use self::settings::{MailAccount, MailServer, Settings};
use self::thread::{Thread, references};
pub use self::words::Words;
use crate::enclosure::Enclosure;
use crate::kind::{Kind, Links, Section, lower_case};
use crate::owners::Owners;
use crate::{Accept, Channel, Part, Refused};

pub const KIND: Kind = Kind {
    name: "email",
    links: Links::Made,
    pairing: None,
    proof: "the login works",
    canonical: lower_case,
    display: str::to_owned,
};

impl Section for Settings {
    fn secret(&self) -> (&'static str, SecretSource) {
        ("password", self.password_source())
    }

    fn open(&self, store: &Arc<Store>) -> Result<Arc<dyn Channel>> {
        Ok(Arc::new(Email::new(store, self)?))
    }
}

const MAX_MAIL_BYTES: usize = 40 << 20;
/// Ends a loop with a robot that does not mark its mail as automatic.
const MAILS_PER_HOUR: usize = 60;
/// A mail that the server has failed to give this often is set aside, so that those after it are read.
const FETCHES: usize = 3;
const ASIDE_TIME: Duration = Duration::from_mins(30);

/// The inbox has been read up to UID `next`.
#[derive(Clone, Serialize, Deserialize)]
struct Cursor {
    address: String,
    validity: u32,
    next: u32,
    /// Earlier mails that the server has not given yet.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    aside: Vec<u32>,
}

#[derive(Debug, thiserror::Error)]
#[error("cannot fetch a mail")]
struct Unfetched;

struct Email {
    store: Arc<Store>,
    address: Address,
    account: MailAccount,
    password: SecretString,
    owners: Owners,
    /// When each owner's mails of the last hour were received, by UID.
    recent: Mutex<HashMap<String, HashMap<u32, Timestamp>>>,
    /// For each UID, how often fetching it has failed, and when it last did.
    failures: Mutex<HashMap<u32, (usize, Instant)>>,
    is_connected: AtomicBool,
    /// The last mail in an owner's name that was not answered, and why.
    ignored: Mutex<Option<String>>,
}

impl Email {
    fn new(store: &Arc<Store>, config: &Settings) -> Result<Self> {
        let account = config.account()?;
        let address = |key: &str, text: &str| {
            let parsed = text.trim().to_lowercase().parse::<Address>();
            parsed.map_err(|_| Settings::fault(key, format!("`{text}` is not a bare address such as me@example.org")))
        };
        let own = address("address", &config.address)?;
        for owner in &config.owners {
            ensure!(address("owners", owner)? != own, Settings::fault("owners", "crab needs an address of its own"));
        }
        let password = config.password_source().read(store.home.path());
        crab_store::net::install_tls();
        Ok(Self {
            store: store.clone(),
            address: own,
            account,
            password: password.map_err(|error| Settings::fault("password", format!("{error:#}")))?,
            owners: Owners::new(store, &KIND, config.owners.clone()),
            recent: Mutex::default(),
            failures: Mutex::default(),
            is_connected: AtomicBool::default(),
            ignored: Mutex::default(),
        })
    }

    async fn follow(&self, accept: Accept<'_>) -> Result<()> {
        let mut inbox = Inbox::open(&self.account.imap, &self.password).await?;
        let cursors: StateLog<Cursor> = StateLog::new(&self.store.workspace, "email");
        let (address, aside) = (self.address.to_string(), Vec::new());
        let mut cursor = Cursor { address, validity: inbox.validity, next: inbox.next, aside };
        match cursors.last(|stored| stored.address == cursor.address)?.map(|stored| stored.value) {
            Some(stored) if stored.validity == cursor.validity && !inbox.is_below(stored.next) => cursor = stored,
            stored => {
                if stored.is_some() {
                    tracing::warn!("email: the inbox was renumbered; what is in it now is not answered");
                }
                cursors.append(self.store.clock.now(), cursor.clone())?;
            }
        }
        self.is_connected.store(true, Relaxed);
        tracing::info!("email: listening as {}", self.address);
        let keep = |cursor: &Cursor| cursors.append(self.store.clock.now(), cursor.clone());
        loop {
            let listed = inbox.list(cursor.next).await?;
            for &uid in &listed {
                let taken = self.take(&mut inbox, uid, accept).await;
                cursor.next = uid.saturating_add(1);
                if taken.as_ref().is_err_and(|error| error.is::<Unfetched>() && self.note_failure(uid) >= FETCHES) {
                    tracing::warn!("email: mail {uid} is set aside, since the server does not give it");
                    cursor.aside.push(uid);
                    keep(&cursor)?;
                }
                if taken? || listed.last() == Some(&uid) {
                    keep(&cursor)?;
                }
            }
            let mut has_retried = false;
            for uid in cursor.aside.clone() {
                if lock(&self.failures).get(&uid).is_some_and(|(_, last)| last.elapsed() < ASIDE_TIME) {
                    continue;
                }
                // Counted first, since a failure ends the connection.
                self.note_failure(uid);
                has_retried = true;
                if inbox.list(uid).await?.contains(&uid) {
                    self.take(&mut inbox, uid, accept).await?;
                }
                cursor.aside.retain(|other| *other != uid);
                keep(&cursor)?;
            }
            // One that was announced while those were listed is not announced again.
            if !has_retried {
                inbox = inbox.wait().await?;
            }
        }
    }

    /// Returns how many there have been.
    fn note_failure(&self, uid: u32) -> usize {
        let mut failures = lock(&self.failures);
        let count = failures.get(&uid).map_or(1, |(count, _)| count + 1);
        failures.insert(uid, (count, Instant::now()));
        count
    }

    /// Returns whether the mail was passed on. Of a stranger's mail only the header is fetched.
    async fn take(&self, inbox: &mut Inbox, uid: u32, accept: Accept<'_>) -> Result<bool> {
        let Head { raw, bytes, received } = inbox.head(uid).await.context(Unfetched)?;
        let Some(header) = MessageParser::new().parse_headers(&raw) else { return Ok(false) };
        let Some(sender) = verify::sender(&header).filter(|sender| self.owners.contains(sender)) else {
            return Ok(false);
        };
        let received = received.unwrap_or_else(|| self.store.clock.now());
        let objection = verify::objection(&header, &sender, self.address.as_ref(), &self.account.verified_by);
        let count = if objection.is_none() { self.count(&sender, uid, received) } else { 0 };
        let too_many = format!("more than {MAILS_PER_HOUR} mails came from that address within an hour");
        if let Some(cause) = objection.or((count > MAILS_PER_HOUR + 1).then(|| too_many.clone())) {
            let ignored = format!("ignored a mail from {sender}: {cause}");
            tracing::warn!("email: {ignored}");
            *lock(&self.ignored) = Some(ignored);
            return Ok(false);
        }

        let thread = Thread { validity: inbox.validity, uid, references: references(&header) };
        let dated = header.date().and_then(|date| Timestamp::from_second(date.to_timestamp()).ok());
        let identity = header.message_id().map_or_else(|| format!("{} {}", thread.validity, thread.uid), String::from);
        let mut incoming = Incoming {
            id: format!("email-{}", hex::encode(&Sha256::digest(format!("{sender} {identity}"))[..12])),
            // The sender's clock is believed only within reason.
            written: dated
                .filter(|date| (0..7 * 24 * 3600).contains(&received.duration_since(*date).as_secs()))
                .or(Some(received)),
            route: Some(serde_json::to_value(thread)?),
            ..Incoming::default()
        };
        if count > MAILS_PER_HOUR {
            read::refuse(&mut incoming, &format!("{too_many}, so I will read no more for now"));
        } else if bytes > MAX_MAIL_BYTES {
            read::refuse(&mut incoming, &format!("it is over {} MiB", MAX_MAIL_BYTES >> 20));
        } else {
            let raw = inbox.whole(uid).await.context(Unfetched)?;
            read::fill(&self.store, &mut incoming, raw, self.address.as_ref()).await;
        }
        accept(&sender, Part::alone(incoming)).map(|()| true)
    }

    /// Counts by the time of receipt, so that catching up on a week's mail is no flood.
    fn count(&self, sender: &str, uid: u32, received: Timestamp) -> usize {
        let mut recent = lock(&self.recent);
        let times = recent.entry(sender.into()).or_default();
        times.retain(|_, time| received.duration_since(*time).as_secs().abs() < 3600);
        times.insert(uid, received);
        times.len()
    }

    async fn subject(&self, thread: &Thread) -> Result<String> {
        let mut inbox = Inbox::open(&self.account.imap, &self.password).await?;
        ensure!(inbox.validity == thread.validity, "the inbox was renumbered");
        let raw = inbox.head(thread.uid).await?.raw;
        let header = MessageParser::new().parse_headers(&raw).context("the mail has no header")?;
        Ok(self.store.masker.mask(header.subject().context("the mail has no subject")?))
    }
}

#[async_trait::async_trait]
impl Channel for Email {
    fn name(&self) -> &'static str {
        KIND.name
    }

    async fn listen(&self, accept: Accept<'_>) -> Result<()> {
        let ended = self.follow(accept).await;
        self.is_connected.store(false, Relaxed);
        ended
    }

    async fn prepare(&self, chat: &str, reply: &Outgoing) -> Result<Value> {
        // An unprompted message starts a thread of its own.
        let thread =
            reply.route.as_ref().filter(|_| reply.answers.is_some()).and_then(|route| Thread::deserialize(route).ok());
        let subject = match &thread {
            Some(thread) => self.subject(thread).await.ok(),
            None => None,
        };
        let file = match &reply.file {
            Some(path) => Some(Enclosure::read(&self.store, path).await?),
            None => None,
        };
        let letter = write::Letter {
            from: &self.address,
            to: chat.parse()?,
            time: self.store.clock.now(),
            markdown: &reply.text,
            subject,
            references: &thread.unwrap_or_default().references,
            is_answer: reply.answers.is_some(),
            file: file.as_ref(),
        };
        let mail = letter.write()?;
        Ok(if file.is_some() { serde_json::json!({ "mail": mail, "file": reply.file }) } else { mail.into() })
    }

    async fn send(&self, chat: &str, payload: &Value) -> Result<()> {
        let server = &self.account.smtp;
        let envelope = Envelope::new(Some(self.address.clone()), vec![chat.parse()?])?;
        let mail = payload.as_str().or(payload["mail"].as_str()).context("the stored mail is not text")?;
        let mail = match payload["file"].as_str() {
            Some(path) => write::with_content(mail, Enclosure::read(&self.store, path).await?)?,
            None => mail.into(),
        };
        smtp::send(server, &self.password, &envelope, &mail).await?.map_err(|error| {
            let words = self.store.masker.mask(&format!("cannot send mail at {server}: {error}"));
            // A refused login (53x) can be put right, and a daily quota (5.4.5) passes.
            let is_final =
                error.status().is_some_and(|code| code.to_string().starts_with("55")) && !words.contains("5.4.5");
            if is_final { Refused(words).into() } else { anyhow!(words) }
        })
    }

    fn owner_chats(&self) -> Vec<String> {
        self.owners.all()
    }

    async fn check(&self) -> Result<Vec<String>> {
        Inbox::open(&self.account.imap, &self.password).await?;
        smtp::check(&self.account.smtp, &self.password).await?;
        Ok(Vec::new())
    }

    fn is_connected(&self) -> bool {
        self.is_connected.load(Relaxed)
    }

    fn health(&self) -> String {
        let state = if self.is_connected() { "connected" } else { "not connected" };
        let ignored = lock(&self.ignored);
        format!("{state}, as {}{}", self.address, ignored.as_ref().map(|last| format!("; {last}")).unwrap_or_default())
    }
}
