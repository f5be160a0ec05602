//! Logging in, and crab's inbox, opened for reading only. Every exchange has a time limit, since links die silently.

use std::fmt::Debug;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use async_imap::imap_proto::{Response, Status};
use async_imap::types::{Capabilities, Fetch, UnsolicitedResponse};
use async_imap::{Client, Session};
use futures_util::TryStreamExt;
use jiff::Timestamp;
use rustls_platform_verifier::ConfigVerifierExt;
use secrecy::{ExposeSecret, SecretString};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_rustls::{TlsConnector, client::TlsStream};

use super::MailServer;
use super::imap_errors::in_words;

const ANSWER_TIME: Duration = Duration::from_secs(30);
const FETCH_TIME: Duration = Duration::from_mins(10);
/// IDLE is renewed this often, which also shows whether the link is alive.
const IDLE_TIME: Duration = Duration::from_mins(4);
/// For a server without IDLE.
const POLL_TIME: Duration = Duration::from_secs(30);

pub type Connection = Session<TlsStream<TcpStream>>;

pub struct Inbox {
    session: Connection,
    can_idle: bool,
    pub validity: u32,
    /// The UID that the next mail would get when the inbox was opened.
    pub next: u32,
    /// The server did not say, so `next` follows the last mail, and falls when that is deleted.
    is_next_guessed: bool,
}

/// A mail without its body.
pub struct Head {
    pub raw: Vec<u8>,
    /// Of the whole mail.
    pub bytes: usize,
    pub received: Option<Timestamp>,
}

pub async fn within<T>(limit: Duration, exchange: impl Future<Output = Result<T>>) -> Result<T> {
    let ended = tokio::time::timeout(limit, exchange).await;
    ended.map_err(|_| anyhow!("the IMAP server stopped answering"))?.map_err(|error| anyhow!(in_words(&error)))
}

async fn hear_greeting<T: AsyncRead + AsyncWrite + Unpin + Debug + Send>(client: &mut Client<T>) -> Result<()> {
    let greeting = client.read_response().await?.context("the server closed the connection")?;
    if let Response::Data { status: Status::Bye | Status::No, outcome } = greeting.parsed() {
        bail!("the server says: {}", outcome.information.as_deref().unwrap_or("no"));
    }
    Ok(())
}

pub async fn log_in(server: &MailServer, password: &SecretString) -> Result<(Connection, Capabilities)> {
    let log_in = async {
        let mut stream = TcpStream::connect((server.host.as_str(), server.port)).await?;
        if server.starttls {
            let mut clear = Client::new(stream);
            hear_greeting(&mut clear).await?;
            clear.run_command_and_check_ok("STARTTLS", None).await.context("it offers no STARTTLS")?;
            stream = clear.into_inner();
        }
        let tls = TlsConnector::from(Arc::new(rustls::ClientConfig::with_platform_verifier()?));
        let mut client = Client::new(tls.connect(server.host.clone().try_into()?, stream).await?);
        if !server.starttls {
            hear_greeting(&mut client).await?;
        }
        let login = client.login(&server.user, password.expose_secret()).await;
        let mut session = login.map_err(|(error, _)| {
            let words = in_words(&error.into()).replace(password.expose_secret(), crab_store::secret::MASK);
            anyhow!("the login as {} failed (most providers want an app password): {words}", server.user)
        })?;
        let capabilities = session.capabilities().await?;
        // NetEase opens no mailbox to a program that has not given its name.
        if capabilities.has_str("ID") {
            session.id([("name", Some("crab")), ("version", Some(env!("CARGO_PKG_VERSION")))]).await?;
        }
        Ok((session, capabilities))
    };
    within(ANSWER_TIME, log_in).await
}

impl Inbox {
    pub async fn open(server: &MailServer, password: &SecretString) -> Result<Self> {
        let open = async {
            let (mut session, capabilities) = log_in(server, password).await?;
            let mailbox = session.examine("INBOX").await?;
            let validity = mailbox.uid_validity.context("it does not number its mail")?;
            let (next, is_next_guessed) = (mailbox.uid_next.unwrap_or(1), mailbox.uid_next.is_none());
            let mut inbox = Self { session, can_idle: capabilities.has_str("IDLE"), validity, next, is_next_guessed };
            if is_next_guessed && mailbox.exists > 0 {
                inbox.next = inbox.list(1).await?.last().context("the server did not list its mail")?.saturating_add(1);
            }
            Ok(inbox)
        };
        within(ANSWER_TIME, open).await.with_context(|| format!("cannot read mail at {server}"))
    }

    /// Whether the server now numbers its mail from below a UID that it had reached.
    pub fn is_below(&self, reached: u32) -> bool {
        !self.is_next_guessed && self.next < reached
    }

    async fn fetch(&mut self, uids: String, items: &str) -> Result<Vec<Fetch>> {
        within(FETCH_TIME, async { Ok(self.session.uid_fetch(uids, items).await?.try_collect().await?) }).await
    }

    /// The UIDs from `first` on, oldest first. Nothing else is asked for, which one damaged mail could make fail.
    pub async fn list(&mut self, first: u32) -> Result<Vec<u32>> {
        while self.session.unsolicited_responses.try_recv().is_ok() {}
        let fetched = self.fetch(format!("{first}:*"), "(UID)").await?;
        // `n:*` gives the last mail even if that is below n.
        let mut uids: Vec<u32> = fetched.iter().filter_map(|mail| mail.uid).filter(|uid| *uid >= first).collect();
        uids.sort_unstable();
        uids.dedup();
        Ok(uids)
    }

    /// A refused fetch looks like an empty one, so both are errors. A deleted mail is not listed again.
    pub async fn head(&mut self, uid: u32) -> Result<Head> {
        let fetched = self.fetch(uid.to_string(), "(RFC822.SIZE INTERNALDATE BODY.PEEK[HEADER])").await?;
        let received = fetched.iter().find_map(Fetch::internal_date);
        Ok(Head {
            raw: fetched.iter().find_map(Fetch::header).context("the server did not give a mail's header")?.into(),
            bytes: fetched.iter().find_map(|mail| mail.size).unwrap_or_default() as usize,
            received: received.and_then(|date| Timestamp::from_second(date.timestamp()).ok()),
        })
    }

    pub async fn whole(&mut self, uid: u32) -> Result<Vec<u8>> {
        let fetched = self.fetch(uid.to_string(), "BODY.PEEK[]").await?;
        Ok(fetched.iter().find_map(Fetch::body).context("the server did not give a mail")?.into())
    }

    /// Returns when there may be more mail than was last listed.
    pub async fn wait(mut self) -> Result<Self> {
        if !self.can_idle {
            tokio::time::sleep(POLL_TIME).await;
            within(ANSWER_TIME, async { Ok(self.session.noop().await?) }).await?;
            return Ok(self);
        }
        let notices = self.session.unsolicited_responses.clone();
        let mut idle = self.session.idle();
        within(ANSWER_TIME, async { Ok(idle.init().await?) }).await?;
        // A mail that came since the listing was announced then, and will not be again.
        let mut announced = std::iter::from_fn(|| notices.try_recv().ok());
        if !announced.any(|notice| matches!(notice, UnsolicitedResponse::Exists(_))) {
            let (news, _interrupt) = idle.wait();
            if let Ok(news) = tokio::time::timeout(IDLE_TIME, news).await {
                let news = news.map_err(|error| anyhow!(in_words(&error.into())))?;
                let is_closed = matches!(news, async_imap::extensions::idle::IdleResponse::ManualInterrupt);
                ensure!(!is_closed, "the IMAP server closed the connection");
            }
        }
        self.session = within(ANSWER_TIME, async { Ok(idle.done().await?) }).await?;
        Ok(self)
    }
}
