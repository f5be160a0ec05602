//! The mails that seem to await the owner's answer.

use std::collections::HashSet;

use anyhow::Result;
use jiff::civil::Date;

use super::head::{Head, heads};
use super::link::{Folder, Link, Use};
use super::parts::content;
use super::search::{key, since};

/// Of a folder's latest mails.
const MOST_LOOKED_AT: usize = 300;
const MOST_READ: usize = 30;
const READ_BYTES: usize = 2000;

async fn recent(link: &mut Link, folder: &Folder, first_day: Date, only: &str) -> Result<Vec<Head>> {
    link.examine(folder).await?;
    let uids = link.search(&[since(first_day), key(only)]).await?;
    heads(link, folder, &uids[uids.len().saturating_sub(MOST_LOOKED_AT)..], " LIST-UNSUBSCRIBE").await
}

/// A question mark in an address is none.
fn asks(text: &str) -> bool {
    text.split_whitespace().any(|word| word.contains(['?', '？', '؟']) && !word.contains("://"))
}

/// Newest first: a person's mails to the owner, each the last of its thread, that are unread, flagged or ask something.
pub async fn awaiting(link: &mut Link, first_day: Date) -> Result<Vec<Head>> {
    let (mut mails, mut own_addresses) = (Vec::new(), HashSet::from([link.own_address.clone()]));
    let mut answered = HashSet::new();
    for folder in link.folders.clone() {
        let found = match folder.usage {
            Use::Inbox => recent(link, &folder, first_day, "UNANSWERED UNDELETED").await?,
            Use::Sent => recent(link, &folder, first_day, "UNDELETED").await?,
            _ => continue,
        };
        answered.extend(found.iter().flat_map(|mail| mail.references.iter().rev().skip(1).cloned()));
        own_addresses.extend(found.iter().filter(|mail| mail.is_own).map(|mail| mail.from.address.clone()));
        mails.extend(found.into_iter().filter(|mail| !mail.is_own && !mail.is_bulk));
    }
    mails.retain(|mail| {
        mail.to.iter().any(|to| own_addresses.contains(&to.address))
            && !own_addresses.contains(&mail.from.address)
            && mail.references.last().is_none_or(|id| !answered.contains(id))
    });
    mails.sort_by_key(|mail| std::cmp::Reverse(mail.time));
    let mut waiting = Vec::new();
    for (at, mail) in mails.into_iter().enumerate() {
        let is_plain = mail.is_unread || mail.is_flagged || asks(&mail.subject) && mail.references.len() < 2;
        if is_plain || at < MOST_READ && content(link, &mail.id, READ_BYTES).await.is_ok_and(|it| asks(&it.news)) {
            waiting.push(mail);
        }
    }
    Ok(waiting)
}
