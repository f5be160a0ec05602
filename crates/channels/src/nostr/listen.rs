//! Reads all relays at once, and passes the owners' messages on in the order written.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use crab_store::session::Conversation;
use futures_util::{StreamExt, stream::FuturesUnordered};
use nostr::prelude::RelayUrl;
use tokio::sync::mpsc;
use tokio::time::Instant;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::envelope::{self, Letter};
use super::intake::{Found, Intake};
use super::read::Reader;
use super::shape::Shape;
use super::{Account, Entry, Phase, Role, message};
use crate::{Accept, Part};

/// How often `config.yaml` is looked at for owners that were added or removed by hand.
const OWNERS_CHECK: Duration = Duration::from_secs(20);

pub async fn read_all(account: &Account, channel: &str, accept: Accept<'_>) -> Result<()> {
    let (found, queue) = mpsc::unbounded_channel();
    let intake = Intake::new(found);
    tokio::select! {
        () = keep_reading(account, &intake) => Ok(()),
        failed = pass_on(account, channel, queue, accept) => failed,
    }
}

async fn keep_reading(account: &Account, intake: &Intake) {
    let mut running: BTreeMap<RelayUrl, (Role, DropGuard)> = BTreeMap::new();
    let mut readers = FuturesUnordered::new();
    loop {
        let owners = account.owner_keys();
        let plan = account.plan(&owners);
        {
            let mut board = account.board();
            running.retain(|url, (role, _)| board.owners == owners && plan.get(url) == Some(role));
            board.relays.retain(|url, _| running.contains_key(url));
            for (url, role) in plan {
                running.entry(url.clone()).or_insert_with(|| {
                    board.relays.insert(url.clone(), (Phase::Asking, Instant::now()));
                    let reader = Reader { account, intake, owners: owners.clone(), url, role, has_oversized: false };
                    let stop = CancellationToken::new();
                    readers.push(stop.clone().run_until_cancelled_owned(Box::pin(reader.run())));
                    (role, stop.drop_guard())
                });
            }
            board.owners = owners;
        }
        tokio::select! {
            () = intake.replan.notified() => {}
            () = tokio::time::sleep(OWNERS_CHECK) => {}
            _ = readers.next() => {}
        }
    }
}

async fn pass_on(
    account: &Account,
    channel: &str,
    mut queue: mpsc::UnboundedReceiver<Found>,
    accept: Accept<'_>,
) -> Result<()> {
    while let Some(first) = queue.recv().await {
        // Another relay, or a later page, may hold something that was written earlier.
        account.wait_out(&[Phase::Asking, Phase::CatchingUp]).await;
        let (mut letters, mut cursors) = (Vec::new(), Vec::new());
        for found in std::iter::once(first).chain(std::iter::from_fn(|| queue.try_recv().ok())) {
            match found {
                Found::Letter(letter) => letters.push(letter),
                Found::Cursor(cursor) => cursors.push(cursor),
                Found::Fault(fault) => return Err(fault),
            }
        }
        envelope::sort_as_written(&mut letters);
        for letter in letters {
            hand_over(account, channel, letter, accept).await?;
            tokio::task::yield_now().await;
        }
        cursors.into_iter().try_for_each(|cursor| account.ledger().record(cursor))?;
    }
    Ok(())
}

async fn hand_over(account: &Account, channel: &str, letter: Letter, accept: Accept<'_>) -> Result<()> {
    let (owner, protocol) = (letter.author, letter.protocol);
    {
        let mut ledger = account.ledger();
        let is_early = ledger.is_early(owner, letter.written);
        if is_early || ledger.fetched.contains(&letter.id) || !account.owners.contains(&owner.to_hex()) {
            return Ok(());
        }
        account.note_time(&mut ledger, &letter);
        let peer = ledger.peer(owner);
        if Some(protocol) > peer.protocol && Some(letter.written) >= peer.paired {
            ledger.record(Entry::Wrote { owner, protocol })?;
        }
    }
    let chat = owner.to_hex();
    if let Some(message) = message::of(&account.store, Conversation::new(channel, &chat), &letter).await {
        accept(&chat, Part::alone(message))?;
    }
    let is_plain = matches!(&letter.shape, Shape::Message { uploads, .. } if uploads.is_empty());
    if matches!(letter.shape, Shape::Signal) || (is_plain && letter.target().is_none()) {
        return Ok(());
    }
    account.ledger().record(Entry::Fetched { message: letter.id })
}
