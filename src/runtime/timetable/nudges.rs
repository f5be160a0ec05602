//! Telling the owner of the dates in their notes.

use anyhow::Result;
use crab_store::session::Recipient;
use jiff::Timestamp;

use crate::notebook::Memory;
use crate::runtime::{HeldLedger, Outbox};
use crate::schedule::{self, Entry, Reminded};

const MOST_NUDGES: usize = 20;

/// Brings up due tasks, birthdays and follow-ups, in one message.
pub async fn nudge(memory: &Memory, ledger: &HeldLedger, outbox: &Outbox, now: Timestamp) -> Result<()> {
    let (store, clock) = (&memory.store, &memory.store.clock);
    let today = clock.local(now).date();
    if !store.config.schedule.nudges.hold(clock.local(now).time()) || outbox.is_quiet(now) {
        return Ok(());
    }
    let notes = [crate::notebook::listing::open_tasks(memory).await?, memory.vault_people()].concat();
    let mut nudges = schedule::nudges(&store.workspace, &notes, today, today);
    ledger.with(|ledger| {
        ledger.follow_clock(now)?;
        nudges.retain(|nudge| !ledger.has_nudged(&nudge.key, nudge.day));
        if nudges.is_empty() {
            return Ok(());
        }
        let Some(contact) = outbox.reach(&Recipient::default())? else { return Ok(()) };
        for nudge in nudges.iter().filter(|nudge| nudge.day < today) {
            ledger.note_due(now, nudge.day.to_zoned_datetime(clock.zone())?.timestamp(), nudge.saved)?;
        }
        let more =
            (nudges.len() > MOST_NUDGES).then(|| format!("and {} more: /tasks lists them", nudges.len() - MOST_NUDGES));
        let lines: Vec<String> = nudges.iter().rev().take(MOST_NUDGES).map(|it| it.line.clone()).chain(more).collect();
        let text = store.masker.mask(&lines.join("\n"));
        let outside = nudges.iter().any(|nudge| nudge.outside);
        let id = format!("nudge-{today}-{}", ledger.nudge_count());
        let tasks = nudges.iter().filter_map(|nudge| nudge.task.clone()).collect();
        let marks = nudges.iter().map(|nudge| Entry::Nudged { key: nudge.key.clone(), day: nudge.day });
        let reminded = Reminded::new(&id, &contact.conversation, text, tasks, outside);
        outbox.remind(&contact, &id, &reminded.text, &reminded)?;
        ledger.record(now, marks.chain([Entry::Reminded(reminded)]))
    })
}
