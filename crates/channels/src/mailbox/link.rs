//! A connection to the mailbox: its folders, searching one, and fetching from it.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use async_imap::imap_proto::{MailboxDatum, NameAttribute, Response, Status};
use async_imap::types::{Fetch, Name};
use crab_store::text::is_among;
use futures_util::TryStreamExt;
use secrecy::SecretString;
use sha2::{Digest, Sha256};

use crate::email::MailServer;
use crate::email::imap::{Connection, log_in, within};

const ANSWER_TIME: Duration = Duration::from_mins(2);
const MOST_FOLDERS: usize = 60;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Use {
    Inbox,
    Sent,
    /// Gmail's view of every other folder.
    All,
    Other,
    Drafts,
    Waste,
}

#[derive(Clone)]
pub struct Folder {
    name: String,
    pub usage: Use,
    /// The server says what it is for.
    is_marked: bool,
}

/// A part of a search. Text is sent so that the server cannot take it for anything else.
#[derive(Clone)]
pub enum Term {
    Key(String),
    Text(String),
}

pub struct Link {
    session: Connection,
    pub(super) own_address: String,
    /// The inbox first.
    pub(super) folders: Vec<Folder>,
    /// Gmail files what is sent by itself.
    is_gmail: bool,
    /// The open folder's name, its number of mails, and its `UIDVALIDITY`.
    open: (String, u32, u32),
}

impl Folder {
    /// A server that marks no folder's use has the usual names.
    fn of(listed: &Name) -> Option<Self> {
        let marked = listed.attributes().iter().find_map(|attribute| match attribute {
            NameAttribute::Sent => Some(Use::Sent),
            NameAttribute::All => Some(Use::All),
            NameAttribute::Drafts => Some(Use::Drafts),
            NameAttribute::Junk | NameAttribute::Trash | NameAttribute::Flagged => Some(Use::Waste),
            _ => None,
        });
        let name = listed.name().to_lowercase().replace(' ', "-");
        let last = name.strip_prefix("inbox.").or(name.strip_prefix("inbox/")).unwrap_or(&name);
        let usage = match marked {
            _ if listed.name().eq_ignore_ascii_case("INBOX") => Use::Inbox,
            Some(usage) => usage,
            None if is_among(last, "sent sent-items sent-messages sent-mail") => Use::Sent,
            None if is_among(last, "drafts draft") => Use::Drafts,
            None if is_among(last, "trash junk spam deleted-items deleted-messages") => Use::Waste,
            None => Use::Other,
        };
        (!listed.attributes().contains(&NameAttribute::NoSelect)).then(|| Self {
            name: listed.name().into(),
            usage,
            is_marked: marked.is_some(),
        })
    }

    fn mark(&self) -> String {
        hex::encode(&Sha256::digest(&self.name)[..3])
    }
}

impl Link {
    pub(super) async fn open(server: &MailServer, password: &SecretString, own_address: &str) -> Result<Self> {
        let open = async {
            let (mut session, capabilities) = log_in(server, password).await?;
            let listed: Vec<Name> =
                within(ANSWER_TIME, async { Ok(session.list(None, Some("*")).await?.try_collect().await?) }).await?;
            let mut folders: Vec<Folder> = listed.iter().filter_map(Folder::of).collect();
            folders.sort_by_key(|folder| (folder.usage, !folder.is_marked));
            ensure!(folders.first().is_some_and(|first| first.usage == Use::Inbox), "it lists no inbox");
            let is_gmail = capabilities.has_str("X-GM-EXT-1");
            Ok(Self { session, own_address: own_address.into(), folders, is_gmail, open: Default::default() })
        };
        open.await.with_context(|| format!("cannot read mail at {server}"))
    }

    /// Those that a search covers, and whether any are left out for their number.
    pub(super) fn searched(&self) -> (Vec<Folder>, bool) {
        let has_all = self.is_gmail && self.folders.iter().any(|folder| folder.usage == Use::All);
        let is_searched =
            |it: &&Folder| if has_all { it.usage == Use::All } else { it.usage <= Use::Other && it.usage != Use::All };
        let all: Vec<Folder> = self.folders.iter().filter(is_searched).cloned().collect();
        (all.iter().take(MOST_FOLDERS).cloned().collect(), all.len() > MOST_FOLDERS)
    }

    /// Opens a folder for reading. Returns how many mails it has.
    pub(super) async fn examine(&mut self, folder: &Folder) -> Result<u32> {
        if self.open.0 != folder.name {
            let found = within(ANSWER_TIME, async { Ok(self.session.examine(&folder.name).await?) }).await?;
            self.open = (folder.name.clone(), found.exists, found.uid_validity.unwrap_or_default());
        }
        Ok(self.open.1)
    }

    /// A name for a mail of the open `folder`, which lasts from one connection to the next.
    pub(super) fn id(&self, folder: &Folder, uid: u32) -> String {
        format!("{}{:04x}-{uid}", folder.mark(), self.open.2 as u16)
    }

    /// Opens the folder of the mail with this id. Returns it with the mail's UID.
    pub(super) async fn find(&mut self, id: &str) -> Result<(Folder, u32)> {
        let (id, gone) = (id.trim().trim_matches(['[', ']']), "no mail has that id; search again");
        let folder = self.folders.iter().find(|folder| id.starts_with(&folder.mark())).context(gone)?.clone();
        let uid = id.rsplit('-').next().and_then(|uid| uid.parse().ok()).context(gone)?;
        self.examine(&folder).await?;
        ensure!(self.id(&folder, uid) == id, gone);
        Ok((folder, uid))
    }

    /// The UIDs in the open folder, oldest first. The library would take a refusal for an empty result.
    pub(super) async fn search(&mut self, terms: &[Term]) -> Result<Vec<u32>> {
        let is_ascii = terms.iter().all(|term| !matches!(term, Term::Text(text) if !text.is_ascii()));
        let (mut lines, mut line) = (Vec::new(), format!("UID SEARCH{}", if is_ascii { "" } else { " CHARSET UTF-8" }));
        for (at, term) in terms.iter().enumerate() {
            let is_first_within = matches!(terms[..at].last(), Some(Term::Key(before)) if before == "(");
            match term {
                Term::Key(key) if key == ")" || is_first_within => line += key,
                Term::Key(key) => line += &format!(" {key}"),
                Term::Text(text) if text.chars().all(|it| matches!(it, ' '..='~')) => {
                    line += &format!(" \"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))
                }
                Term::Text(text) => {
                    lines.push(std::mem::replace(&mut line, text.clone()) + &format!(" {{{}}}", text.len()))
                }
            }
        }
        let mut lines = lines.into_iter().chain([line]);
        let exchange = async {
            let (id, mut uids) = (self.session.run_command(lines.next().unwrap_or_default()).await?, Vec::new());
            loop {
                let response = self.session.read_response().await?.context("the server closed the connection")?;
                match response.parsed() {
                    Response::Continue(_) => {
                        self.session.run_command_untagged(lines.next().unwrap_or_default()).await?
                    }
                    Response::MailboxData(MailboxDatum::Search(found)) => uids.extend(found),
                    Response::Done { tag, status: Status::Ok, .. } if *tag == id => return Ok(uids),
                    Response::Done { outcome, .. } => {
                        bail!("the server refuses the search: {}", outcome.information.as_deref().unwrap_or("no"))
                    }
                    _ => {}
                }
            }
        };
        let mut uids: Vec<u32> = within(ANSWER_TIME, exchange).await?;
        uids.sort_unstable();
        Ok(uids)
    }

    pub(super) async fn fetch(&mut self, uids: &[u32], items: &str) -> Result<Vec<Fetch>> {
        let Some(set) = uids.iter().map(u32::to_string).reduce(|all, uid| all + "," + &uid) else {
            return Ok(Vec::new());
        };
        let fetch = async { Ok(self.session.uid_fetch(set, format!("({items})")).await?.try_collect().await?) };
        let mut fetched: Vec<Fetch> = within(ANSWER_TIME, fetch).await?;
        // A server may tell of other mails' flags meanwhile.
        fetched.retain(|mail| mail.uid.is_some_and(|uid| uids.contains(&uid)));
        Ok(fetched)
    }

    /// Adds a mail of the owner's to their drafts, or to what they have sent.
    pub(super) async fn keep(&mut self, usage: Use, mail: &[u8]) -> Result<()> {
        if usage == Use::Sent && self.is_gmail {
            return Ok(());
        }
        let (usual, flags) = if usage == Use::Drafts { ("Drafts", r"(\Draft \Seen)") } else { ("Sent", r"(\Seen)") };
        let folder = self.folders.iter().find(|folder| folder.usage == usage).map(|folder| folder.name.clone());
        let append = async {
            if folder.is_none() {
                self.session.create(usual).await?;
                let _ = self.session.subscribe(usual).await;
            }
            Ok(self.session.append(folder.as_deref().unwrap_or(usual), Some(flags), None, mail).await?)
        };
        within(ANSWER_TIME, append).await
    }
}
