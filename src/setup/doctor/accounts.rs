//! Whether the owner's calendars, contacts and mailbox can be read.

use std::time::Duration;

use anyhow::{Result, bail};
use crab_channels::mailbox::Mailbox;
use crab_store::Store;
use crab_store::text::count;

use super::finding::{Finding, in_time};
use crate::diary::Diary;

const MOST_LISTED: usize = 20;

/// Says what is on the calendars of one source.
pub async fn calendar(diary: &Diary, name: &str) -> Result<String> {
    diary.calendars.sync(Duration::from_secs(1)).await;
    if let Some(trouble) = diary.calendars.troubles().into_iter().find(|it| it.source == name) {
        bail!("{}", trouble.cause);
    }
    let is_its = |own: &str| own.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'));
    let each = diary.calendars.count(|_| true).into_iter().filter(|(own, _)| is_its(own));
    let each = each.map(|(own, events)| format!("{own} has {}", count(events, "event")));
    Ok(each.reduce(|all, next| format!("{all}, {next}")).unwrap_or(format!("{name} has no calendar yet")))
}

pub async fn contacts(diary: &Diary) -> Result<String> {
    diary.contacts.refresh(Duration::ZERO).await;
    match diary.contacts.trouble() {
        Some(trouble) => bail!("{}", trouble.cause),
        None => Ok(format!("the address book has {}", count(diary.contacts.cards().len(), "card"))),
    }
}

pub async fn mailbox(store: &Store) -> Result<String> {
    let mailbox = Mailbox::configured(store)?;
    mailbox.open().await?;
    if !mailbox.can_send() {
        return Ok("the login works; without mailbox.smtp, crab saves drafts and sends nothing".into());
    }
    mailbox.check_sending().await.map(|()| "the login works, for reading and for sending".into())
}

pub(super) async fn check(store: &Store, diary: &Diary) -> Vec<Finding> {
    let finding = |check: &'static str, key: &str, outcome: Result<String>| match outcome {
        Ok(found) => Finding::ok(check, found),
        Err(error) => {
            let remedy = format!("Check the network, and the address and the login under {key} in config.yaml.");
            Finding::error(check, format!("{key}: {error:#}"), remedy)
        }
    };
    let (config, mut findings) = (&store.config, Vec::new());
    for name in config.calendars.keys() {
        findings.push(finding("calendars", &format!("calendars.{name}"), in_time(calendar(diary, name)).await));
    }
    let faults = diary.days(store.clock.today(), store.clock.today()).faults.into_iter().take(MOST_LISTED);
    findings.extend(faults.map(|it| Finding::warning("calendars", it.sentence, "Correct it in your calendar app.")));
    if config.contacts.is_some() {
        findings.push(finding("contacts", "contacts", in_time(contacts(diary)).await));
    }
    if config.mailbox.is_some() {
        findings.push(finding("mailbox", "mailbox", in_time(mailbox(store)).await));
    }
    findings
}
