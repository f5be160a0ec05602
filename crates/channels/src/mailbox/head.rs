//! What a list shows of a mail, from the few header lines that are fetched for it.

use anyhow::{Context, Result};
use async_imap::types::{Fetch, Flag};
use crab_store::text;
use jiff::Timestamp;
use mail_parser::{Address, MessageParser};

use super::link::{Folder, Link, Use};
use crate::email::thread::{is_reply, references};

const FIELDS: &str = "FROM TO CC REPLY-TO SUBJECT MESSAGE-ID IN-REPLY-TO REFERENCES LIST-ID PRECEDENCE AUTO-SUBMITTED";

#[derive(Clone, Debug, Default)]
pub struct Person {
    pub name: Option<String>,
    /// In lower case.
    pub address: String,
}

#[derive(Clone, Debug)]
pub struct Head {
    pub id: String,
    /// When the server got it.
    pub time: Timestamp,
    pub from: Person,
    pub to: Vec<Person>,
    pub cc: Vec<Person>,
    pub reply_to: Vec<Person>,
    pub subject: String,
    /// The ids of its thread, with its own last.
    pub references: Vec<String>,
    /// The owner wrote it.
    pub is_own: bool,
    pub is_unread: bool,
    pub is_flagged: bool,
    /// A list or a program sent it.
    pub is_bulk: bool,
}

impl std::fmt::Display for Person {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.name {
            Some(name) => write!(out, "{name} <{}>", self.address),
            None => out.write_str(&self.address),
        }
    }
}

fn people(header: Option<&Address<'_>>) -> Vec<Person> {
    let each = header.into_iter().flat_map(Address::iter).filter_map(|it| {
        let name = it.name().map(|name| text::label(name, 20)).filter(|name| !name.is_empty());
        Some(Person { name, address: text::label(&it.address()?.to_lowercase(), 100) })
    });
    each.collect()
}

impl Head {
    fn read(link: &Link, folder: &Folder, mail: &Fetch) -> Option<Self> {
        let header = MessageParser::new().parse_headers(mail.header()?).unwrap_or_default();
        let says = |name: &'static str| header.header_raw(name).map(|value| value.trim().to_lowercase());
        let from = people(header.from()).into_iter().next().unwrap_or_default();
        let has = |flag: Flag<'_>| mail.flags().any(|own| own == flag);
        let is_unanswerable = from
            .address
            .replace(['-', '_', '.'], "")
            .split('@')
            .next()
            .is_some_and(|name| ["noreply", "donotreply", "mailerdaemon"].iter().any(|mark| name.contains(mark)));
        Some(Self {
            id: link.id(folder, mail.uid?),
            time: Timestamp::from_second(mail.internal_date()?.timestamp()).ok()?,
            to: people(header.to()),
            cc: people(header.cc()),
            reply_to: people(header.reply_to()),
            subject: text::label(header.subject().unwrap_or("(no subject)"), 50),
            references: references(&header),
            // Anyone can put the owner's address on a mail that comes in.
            is_own: folder.usage == Use::Sent || (folder.usage != Use::Inbox && from.address == link.own_address),
            is_unread: !has(Flag::Seen),
            is_flagged: has(Flag::Flagged),
            is_bulk: is_unanswerable
                || says("List-Id").or(says("List-Unsubscribe")).is_some()
                || says("Precedence").is_some_and(|it| text::is_among(&it, "bulk list junk"))
                || says("Auto-Submitted").is_some_and(|it| it != "no"),
            from,
        })
    }

    /// To whom an answer goes, and under what subject. One to the owner's own mail follows it up.
    pub fn answer(&self) -> (Vec<String>, String) {
        let to = match () {
            () if self.is_own => &self.to[..],
            () if self.reply_to.is_empty() => std::slice::from_ref(&self.from),
            () => &self.reply_to,
        };
        let subject = if is_reply(&self.subject) { self.subject.clone() } else { format!("Re: {}", self.subject) };
        (to.iter().map(|person| person.address.clone()).collect(), subject)
    }

    pub async fn of(link: &mut Link, id: &str) -> Result<Self> {
        let (folder, uid) = link.find(id).await?;
        heads(link, &folder, &[uid], "").await?.pop().context("that mail has been moved or deleted; search again")
    }
}

/// `more` names further header lines, each after a space.
pub async fn heads(link: &mut Link, folder: &Folder, uids: &[u32], more: &str) -> Result<Vec<Head>> {
    link.examine(folder).await?;
    let fetched = link.fetch(uids, &format!("FLAGS INTERNALDATE BODY.PEEK[HEADER.FIELDS ({FIELDS}{more})]")).await?;
    Ok(fetched.iter().filter_map(|mail| Head::read(link, folder, mail)).collect())
}
