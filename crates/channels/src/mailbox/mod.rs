//! The owner's own mailbox. It is no channel: nothing in it is a message to crab.
//!
//! Folders are only ever examined, so reading changes no flag. Nothing is kept of what is read.

mod awaiting;
mod head;
mod letter;
mod link;
mod parts;
mod search;

use anyhow::{Context, Result};
use crab_store::Store;
use crab_store::config::UsageError;
use secrecy::SecretString;

pub use awaiting::awaiting;
pub use head::{Head, Person};
pub use letter::Letter;
pub use link::Link;
pub use parts::{Content, attachment, content};
pub use search::{Found, Search, search, thread};

use crate::email::{Login, MailServer, smtp};

pub struct Mailbox {
    own: Person,
    imap: MailServer,
    /// Only sending needs it.
    smtp: Result<MailServer, UsageError>,
    password: SecretString,
}

impl Mailbox {
    pub fn configured(store: &Store) -> Result<Self> {
        let config = store.config.mailbox.as_ref().context("no mailbox is connected; `crab onboard` connects one")?;
        let login = Login::new("mailbox", &config.address, &config.user, &config.preset)?;
        crab_store::net::install_tls();
        Ok(Self {
            own: Person { name: config.name.clone(), address: config.address.trim().to_lowercase() },
            imap: login.imap(&config.imap)?,
            smtp: login.smtp(&config.smtp),
            password: config.password.as_ref().context("mailbox.password is not set")?.read(store.home.path())?,
        })
    }

    pub async fn open(&self) -> Result<Link> {
        Link::open(&self.imap, &self.password, &self.own.address).await
    }

    pub fn can_send(&self) -> bool {
        self.smtp.is_ok()
    }

    fn smtp(&self) -> Result<&MailServer> {
        self.smtp.as_ref().map_err(|fault| anyhow::anyhow!("{fault}"))
    }

    pub async fn check_sending(&self) -> Result<()> {
        smtp::check(self.smtp()?, &self.password).await
    }

    pub async fn save_draft(&self, letter: &Letter) -> Result<()> {
        self.open().await?.keep(link::Use::Drafts, &letter.written(&self.own)?.formatted()).await
    }

    /// Once it is sent, a failure to file it under Sent is only a remark, which is returned.
    pub async fn send(&self, letter: &Letter) -> Result<Option<String>> {
        let (server, mail) = (self.smtp()?, letter.written(&self.own)?);
        let raw = mail.formatted();
        let sent = smtp::send(server, &self.password, mail.envelope(), &raw).await;
        let sent = sent.context("it is not known whether the mail was sent")?;
        sent.map_err(|error| anyhow::anyhow!("cannot send mail at {server}: {error}"))?;
        let filed = async { self.open().await?.keep(link::Use::Sent, &raw).await };
        Ok(filed.await.err().map(|error| format!("No copy of it is among your sent mail: {error:#}.")))
    }
}

/// Whether crab knows the servers of this address's provider.
pub fn has_preset(address: &str) -> bool {
    Login::new("mailbox", address, &None, &None).is_ok_and(|login| login.imap(&None).is_ok())
}
