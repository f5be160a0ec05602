//! Telling the owner of an event shortly before it. Each is known by its start, so one that moves is told of again.

use std::time::Duration;

use anyhow::Result;
use crab_calendar::{Agenda, Entry as Event};
use crab_store::session::Recipient;
use crab_store::{Store, text};
use jiff::{SignedDuration, Timestamp};

use crate::diary::naming::{Fit, Name};
use crate::diary::{Diary, GLANCE, KEPT, listing};
use crate::runtime::{HeldLedger, Outbox};
use crate::schedule::{self, Alert, Entry, Reminded, Reminder};

/// The calendars may change at any time.
const LOOK: SignedDuration = SignedDuration::from_mins(1);
/// An event is told of from a copy that is no older, if its server answers.
const FRESH: Duration = Duration::from_secs(10);
const MOST_AT_ONCE: usize = 10;

fn key(alert: &Alert, event: &Event) -> String {
    let ahead = alert.ahead.as_secs();
    format!("event:{:016x}-{}-{ahead}", crab_recall::digest(&event.event.uid), event.start.as_second())
}

/// Those that start from now until the next look after their alert.
fn coming(diary: &Diary, alert: &Alert, now: Timestamp) -> Agenda {
    let mut agenda = diary.calendars.between(now, now + alert.ahead + LOOK);
    let name = alert.event.as_deref().map(Name::new);
    agenda.entries.retain(|it| match &name {
        _ if it.start <= now || it.is_declined() => false,
        Some(name) => name.fit(it.details()) >= Some(Fit::Title),
        None => !it.is_whole_day(),
    });
    agenda
}

/// Goes by a `now` from before the calendars are read, so that no copy is older than it seems. Returns when to look again.
pub async fn tell(
    store: &Store,
    diary: &Diary,
    ledger: &HeldLedger,
    outbox: &Outbox,
    now: Timestamp,
) -> Result<Timestamp> {
    let (clock, mut next) = (&store.clock, Timestamp::MAX);
    let all = if store.config.calendars.is_empty() {
        Vec::new()
    } else {
        schedule::read_all(&store.workspace, &clock.zone()).0
    };
    for (Reminder { to, .. }, alert) in all.iter().filter_map(|it| Some((it, it.alert.as_ref()?))) {
        let day = |event: &Event| event.start.to_zoned_datetime(jiff::tz::TimeZone::UTC).date();
        let is_told = |event: &Event| ledger.with(|ledger| Ok(ledger.has_nudged(&key(alert, event), day(event))));
        let is_due = |event: &Event| event.start - alert.ahead <= now && is_told(event).is_ok_and(|is_told| !is_told);
        let age = if coming(diary, alert, now).entries.iter().any(is_due) { FRESH } else { KEPT };
        let _ = tokio::time::timeout(GLANCE, diary.calendars.refresh(age)).await;

        let agenda = coming(diary, alert, now);
        let later = agenda.entries.iter().map(|event| event.start - alert.ahead).filter(|time| *time > now);
        next = later.fold(next.min(now + LOOK), Timestamp::min);
        let Some(contact) = outbox.reach(&Recipient { channel: to.clone(), chat: None })? else { continue };
        // The same event may be on two calendars, so each is looked up when its turn comes.
        for event in agenda.entries.iter().filter(|event| is_due(event)).take(MOST_AT_ONCE) {
            let minutes = (event.start.duration_since(now).as_secs() as usize).div_ceil(60);
            let lead =
                if minutes < 120 { format!("In {}", text::count(minutes, "minute")) } else { "Coming up".into() };
            let troubles = agenda.troubles.iter().filter(|it| it.source == event.source());
            let stale: String = troubles.map(|it| format!("\n{}", listing::trouble(clock, it))).collect();
            let line = store.masker.mask(&listing::line(clock, event, Some(clock.today())));
            let (key, outside) = (key(alert, event), event.is_outside());
            let (id, words) = (key.replace(':', "-"), format!("{lead}: {line}{stale}"));
            let reminded = Reminded::new(&id, &contact.conversation, line, Vec::new(), outside);
            outbox.remind(&contact, &id, &words, &reminded)?;
            ledger.with(|ledger| {
                ledger.record(now, [Entry::Nudged { key, day: day(event) }, Entry::Reminded(reminded)])
            })?;
        }
    }
    Ok(next)
}
