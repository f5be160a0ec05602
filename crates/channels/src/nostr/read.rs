//! Reading one relay: the owners' lists, whether it serves messages, what was missed, then whatever comes.

use std::ops::RangeInclusive;
use std::time::Duration;

use anyhow::{Result, bail};
use nostr::prelude::{ClientMessage, Event, Filter, Kind, PublicKey, RelayUrl, Timestamp};
use tokio::time::Instant;

use super::envelope::{BACKDATING, Protocol, seconds};
use super::intake::{Found, Intake};
use super::link::{Declined, Link, Oversized, SignedIn, Silent};
use super::proof::Verdict;
use super::relays::{LIST_KINDS, Lists, Role};
use super::{Account, Entry, Phase};

const PAGE: usize = 500;
/// As the last second of a span, it stands for no end.
const OPEN_END: u64 = u32::MAX as u64;
/// A connection is made afresh this often, which moves its cursors and revives a forgotten subscription.
const REFRESH: Duration = Duration::from_hours(24);
/// The same, for a relay that refuses or withholds something.
const RETRY: Duration = Duration::from_mins(5);
const DIRECTORY_REFRESH: Duration = Duration::from_hours(6);
/// A connection that ends sooner than this has not shown that the relay works.
const STEADY: Duration = Duration::from_secs(2);

pub struct Reader<'a> {
    pub account: &'a Account,
    pub intake: &'a Intake,
    pub owners: Vec<PublicKey>,
    pub url: RelayUrl,
    pub role: Role,
    /// The relay holds an event that ends every connection that it is sent on.
    pub has_oversized: bool,
}

impl Reader<'_> {
    /// Never ends: a relay that fails is tried again, ever less often.
    pub async fn run(mut self) {
        let (mut failures, mut told) = (0u32, String::new());
        loop {
            if failures == 0 {
                self.enter(Phase::Asking);
            }
            let mut live_since = None;
            let Err(error) = self.connect(&mut live_since).await else {
                failures = 0;
                continue;
            };
            self.has_oversized |= error.is::<Oversized>();
            let was_steady = live_since.is_some_and(|since: Instant| since.elapsed() >= STEADY);
            failures = if was_steady { 1 } else { failures.saturating_add(1) };
            let cause = format!("{error:#}");
            // That it withholds has been told already.
            if (was_steady || cause != told) && self.account.counts(&self.url) {
                tracing::warn!("nostr: {}: {cause}", self.url);
            }
            told.clone_from(&cause);
            self.enter(Phase::Failed(cause));
            let longest = if self.role == Role::Directory { 1800 } else { 60 };
            tokio::time::sleep(Duration::from_millis(250 << failures.min(13)).min(Duration::from_secs(longest))).await;
        }
    }

    fn enter(&self, phase: Phase) {
        self.account.board().relays.insert(self.url.clone(), (phase, Instant::now()));
    }

    /// `Ok` means that it is time to connect again.
    async fn connect(&self, live_since: &mut Option<Instant>) -> Result<()> {
        let mut link = Link::open(&self.url, &self.account.keys).await?;
        let lists = loop {
            let attended = match self.role {
                Role::Messages => self.attend(&mut link, live_since).await.map(|()| None),
                Role::Directory => self.visit(&mut link).await.map(Some),
            };
            match attended {
                Err(error) if error.is::<SignedIn>() => link.close_subscriptions().await?,
                ended => break ended?,
            }
        };
        drop(link);
        if lists.is_some() {
            let _ = tokio::time::timeout(DIRECTORY_REFRESH, self.account.next_lists(lists)).await;
        }
        Ok(())
    }

    /// Returns the lists that the directory was given.
    async fn visit(&self, link: &mut Link) -> Result<Lists> {
        self.read_lists(link, false).await?;
        self.enter(Phase::Resting);
        let lists = self.account.next_lists(None).await;
        self.publish_lists(link, &lists).await.map(|()| lists)
    }

    async fn attend(&self, link: &mut Link, live_since: &mut Option<Instant>) -> Result<()> {
        let (account, url) = (self.account, &self.url);
        self.read_lists(link, false).await?;
        let is_own = |protocol: &Protocol| account.relays.offered(*protocol).contains(url);
        let mut is_sound = true;
        for protocol in Protocol::BOTH.into_iter().filter(is_own) {
            self.enter(Phase::CatchingUp);
            is_sound &= account.judge(link, url, protocol, self.has_oversized).await? == Verdict::Carries;
        }
        is_sound &= self.read_lists(link, true).await?;
        self.enter(Phase::CatchingUp);
        // A relay may carry only some kinds. Each has a request of its own, so that the others are served.
        let mut refusals = Vec::new();
        for protocol in Protocol::BOTH {
            match self.catch_up(link, protocol).await {
                Err(error) if error.is::<Declined>() || (error.is::<Silent>() && account.withholds(url, protocol)) => {
                    account.note(url, protocol, Some(Verdict::declined(&error)));
                    refusals.push(error);
                }
                Err(error) => return Err(error),
                Ok(()) if is_own(&protocol) => {}
                Ok(()) => account.note(url, protocol, None),
            }
        }
        if let [refusal, _] = &refusals[..] {
            let cause = format!("it serves no private messages: {refusal}");
            self.enter(Phase::Failed(cause.clone()));
            // A phone may still look here for where to write instead.
            self.publish_lists(link, &account.next_lists(None).await).await?;
            bail!(cause);
        }
        self.enter(Phase::Live);
        live_since.replace(Instant::now());
        self.follow(link, if is_sound && refusals.is_empty() { REFRESH } else { RETRY }).await
    }

    /// Takes what comes for this long, and keeps the relay's copy of crab's lists up to date.
    async fn follow(&self, link: &mut Link, time: Duration) -> Result<()> {
        let account = self.account;
        let (end, timer) = (account.store.clock.now() + time, Instant::now() + time);
        let (mut next_lists, mut is_announced) = (Box::pin(account.next_lists(None)), false);
        loop {
            tokio::select! {
                event = link.follow() => self.intake.take(account, &self.owners, &event?)?,
                lists = &mut next_lists => {
                    self.publish_lists(link, &lists).await?;
                    next_lists = Box::pin(account.next_lists(Some(lists)));
                    if !std::mem::replace(&mut is_announced, true) && account.counts(&self.url) {
                        tracing::info!("nostr: listening on {}", self.url);
                    }
                }
                () = account.store.clock.reach(end) => return Ok(()),
                // In case the clock was set back.
                () = tokio::time::sleep_until(timer) => return Ok(()),
            }
        }
    }

    /// Takes in the owners' relay lists. False if the relay declines, which is no reason not to read messages.
    async fn read_lists(&self, link: &mut Link, follow: bool) -> Result<bool> {
        // crab's own key keeps the authors from being none, which would mean everyone.
        let filter =
            Filter::new().kinds(LIST_KINDS).authors(self.owners.clone()).author(self.account.keys.public_key());
        unless_declined(
            link.read(&filter, follow, &mut |event| self.intake.take(self.account, &self.owners, event)).await,
        )
    }

    /// Gives the relay crab's profile and lists, unless it has them.
    async fn publish_lists(&self, link: &mut Link, lists: &Lists) -> Result<()> {
        let (account, me) = (self.account, self.account.keys.public_key());
        let mut held = Vec::new();
        let mut take = |event: &Event| {
            if event.pubkey == me && held.len() < PAGE && event.verify().is_ok() {
                held.push(event.clone());
            }
            self.intake.take(account, &self.owners, event)
        };
        let filter = Filter::new().kinds(LIST_KINDS).kind(Kind::Metadata).author(me);
        if !unless_declined(link.read(&filter, false, &mut take).await)? {
            return Ok(());
        }
        let (started, now) = (seconds(account.started()), seconds(account.store.clock.now()));
        let events = lists.to_publish(&account.keys, &held, started, now)?;
        if events.is_empty() {
            return Ok(());
        }
        for event in events {
            link.send(ClientMessage::event(event)).await?;
        }
        // A refusal is no reason not to read. One more answer shows that the relay has had them.
        self.read_lists(link, false).await.map(drop)
    }

    /// Follows a protocol's messages, and reads back to where the relay was last read. What is followed names no time,
    /// and a cursor counts only if the relay's newest event bears it out, so a wrong clock hides nothing.
    async fn catch_up(&self, link: &mut Link, protocol: Protocol) -> Result<()> {
        let account = self.account;
        let mut filter = Filter::new().kind(protocol.kind()).pubkey(account.keys.public_key());
        let followed = filter.clone().limit(usize::from(!self.has_oversized));
        if protocol == Protocol::Nip04 && !account.owners.is_pairing() {
            // Here the sender is public, so strangers' backlog need not be read.
            // crab's own key keeps the list from being empty, which would mean everyone.
            filter = filter.authors(self.owners.iter().copied().chain([account.keys.public_key()]));
        }
        let newest = link.read(&followed, true, &mut |event| self.take(event)).await?;
        let now = account.store.clock.now();
        let newest = newest.and_then(|second| jiff::Timestamp::from_second(second.try_into().ok()?).ok());
        let horizon = newest.map_or(now, |newest| newest.min(now));
        let (cursor, latest) = {
            let ledger = account.ledger();
            (ledger.cursor(&self.url, protocol, horizon), ledger.cursor(&self.url, protocol, jiff::Timestamp::MAX))
        };
        let span = seconds(cursor.unwrap_or(account.started()).min(horizon) - BACKDATING).as_secs()..=OPEN_END;
        match self.has_oversized {
            true => self.read_around_oversized(&filter, span).await?,
            false => self.page_back(link, &filter, &span).await?,
        }
        if latest.is_none_or(|latest| now.duration_since(latest).as_hours() != 0) {
            self.intake.queue(Found::Cursor(Entry::Read { relay: self.url.clone(), protocol, until: now }));
        }
        Ok(())
    }

    fn take(&self, event: &Event) -> Result<()> {
        self.enter(Phase::CatchingUp);
        self.intake.take(self.account, &self.owners, event)
    }

    /// Relays cut pages short unasked and differ on whether `until` is included, so only an empty page is the end.
    async fn page_back(&self, link: &mut Link, filter: &Filter, span: &RangeInclusive<u64>) -> Result<()> {
        let (since, mut until) = (*span.start(), *span.end());
        loop {
            let mut page = filter.clone().since(Timestamp::from_secs(since)).limit(PAGE);
            page.until = (until < OPEN_END).then_some(Timestamp::from_secs(until));
            match link.read(&page, false, &mut |event| self.take(event)).await? {
                Some(oldest) if until > since => until = oldest.saturating_add(1).min(until - 1),
                _ => return Ok(()),
            }
        }
    }

    /// Halves each span that holds such an event, on connections of its own, until only its second is left out.
    async fn read_around_oversized(&self, filter: &Filter, span: RangeInclusive<u64>) -> Result<()> {
        let (mut spans, mut kept) = (vec![span], None);
        while let Some(span) = spans.pop() {
            let mut link = match kept.take() {
                Some(link) => link,
                None => Link::open(&self.url, &self.account.keys).await?,
            };
            match self.page_back(&mut link, filter, &span).await {
                Ok(()) => kept = Some(link),
                Err(error) if error.is::<SignedIn>() => {
                    kept.insert(link).close_subscriptions().await?;
                    spans.push(span);
                }
                Err(error) if !error.is::<Oversized>() => return Err(error),
                Err(error) if span.start() == span.end() => {
                    tracing::warn!("nostr: {}: {error}, which is passed over", self.url)
                }
                Err(_) => {
                    let middle = span.start().midpoint(*span.end());
                    spans.extend([*span.start()..=middle, middle + 1..=*span.end()]);
                }
            }
        }
        Ok(())
    }
}

fn unless_declined<T>(result: Result<T>) -> Result<bool> {
    match result {
        Err(error) if error.is::<Declined>() => Ok(false),
        other => other.map(|_| true),
    }
}
