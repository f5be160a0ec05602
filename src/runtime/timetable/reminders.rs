//! Firing reminders. Each that is due is logged in a session first and marked as run second, under an id that
//! makes the first step safe to repeat.

use std::collections::{HashMap, HashSet, VecDeque};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use crab_store::Store;
use crab_store::config::Job;
use crab_store::session::{Conversation, Errand, Incoming, Recipient, new_id};
use crab_store::text;
use jiff::Timestamp;

use super::briefs::Briefs;
use super::under_way::UnderWay;
use crate::runtime::contacts::Contact;
use crate::runtime::{Errands, HeldLedger, Outbox, Pause, Sessions, other_home};
use crate::schedule::{self, Does, Due, Entry, Ledger, Mark, Reminded, Reminder, Unreadable, shown};

pub const RETRY: Duration = Duration::from_secs(20);
const LATE: Duration = Duration::from_mins(1);
/// A file that was saved this recently may still be being typed.
const SETTLING: Duration = Duration::from_secs(5);
const DRAFTING: Duration = Duration::from_hours(1);
/// So many are marked in one write.
const BATCH: usize = 50;

pub struct Reminders {
    pub store: Arc<Store>,
    pub sessions: Arc<Sessions>,
    pub pause: Arc<Pause>,
    pub ledger: Arc<HeldLedger>,
    pub outbox: Arc<Outbox>,
    pub errands: Arc<Errands>,
    pub briefs: Arc<Briefs>,
}

impl Reminders {
    /// For a timetable that has been kept from `since` on. Returns when the next reminder is due.
    pub async fn fire_all(&self, since: Timestamp, now: Timestamp) -> Result<Timestamp> {
        let mut round = Round::plan(self, Some(since), now)?;
        self.briefs
            .keep_only(|run| round.steps.iter().any(|(.., step)| matches!(step, Step::Fire { id, .. } if id == run)));
        while round.advance()? {
            tokio::task::yield_now().await;
        }
        Ok(round.next)
    }

    /// While nobody keeps the timetable: no jobs, and only the reminders that can be delivered from here.
    pub fn fire_plain(&self) -> Result<()> {
        let workspace = &self.store.workspace;
        let has_any = workspace.files_in(schedule::FOLDER, "md").next().is_some() || Ledger::exists(workspace);
        if !has_any || other_home(workspace)?.is_some() {
            return Ok(());
        }
        loop {
            let mut round = Round::plan(self, None, self.store.clock.now())?;
            while round.advance()? {}
            // One that had been shown before a crash is finished by the next round.
            if round.next > round.now {
                return Ok(());
            }
        }
    }
}

enum Step {
    Fire { id: String, due: Due },
    Finish,
}

/// One look at all reminders.
struct Round<'a> {
    parts: &'a Reminders,
    /// Since when the timetable has been kept, if it is.
    kept_since: Option<Timestamp>,
    now: Timestamp,
    steps: VecDeque<(Reminder, Mark, Step)>,
    /// By the channel that a reminder names.
    contacts: HashMap<Option<String>, Option<Contact>>,
    /// When to look again.
    next: Timestamp,
}

impl<'a> Round<'a> {
    fn plan(parts: &'a Reminders, kept_since: Option<Timestamp>, now: Timestamp) -> Result<Self> {
        let Store { clock, workspace, .. } = &*parts.store;
        let (steps, contacts) = (VecDeque::new(), HashMap::new());
        let mut round = Self { parts, kept_since, now, steps, contacts, next: Timestamp::MAX };
        parts.ledger.with(|ledger| {
            ledger.follow_clock(now)?;
            let (mut all, unreadable) = schedule::read_all(workspace, &clock.zone());
            all.retain(|reminder| reminder.alert.is_none());
            let marks = ledger.marks(&all, now);
            let mut tended = Vec::new();
            for (reminder, mark) in all.iter().zip(marks) {
                if kept_since.is_some() || (reminder.does == Does::Remind && round.contact(reminder)?.is_some()) {
                    let due = mark.due(reminder, now);
                    due.iter().try_for_each(|due| ledger.note_due(now, due.first, reminder.saved))?;
                    tended.push((reminder, mark, due));
                }
            }
            ledger.keep(now, tended.iter().map(|(_, mark, _)| mark))?;
            let paths = all.iter().map(|it| &*it.path).chain(unreadable.iter().map(|it| &*it.path));
            ledger.retire(now, &paths.collect())?;
            let under_way = UnderWay::of(&parts.sessions);
            for (reminder, mark, due) in tended {
                let step = match due {
                    Some(due) => round.firing(reminder, &mark, due, &under_way, ledger.returns),
                    None => round.finishing(reminder, &mark, &under_way),
                };
                round.steps.extend(step.map(|step| (reminder.clone(), mark, step)));
            }
            if kept_since.is_some() { round.report_unreadable(ledger, &unreadable) } else { Ok(()) }
        })?;
        Ok(round)
    }

    fn firing(&self, it: &Reminder, mark: &Mark, due: Due, under_way: &UnderWay, returns: usize) -> Option<Step> {
        // A run that came too early has used its id up.
        let again = if returns > 0 { format!("-{returns}") } else { String::new() };
        let (parts, id) = (self.parts, format!("{}-{}{again}", mark.serial, due.first.as_second()));
        // Runs that come due behind one that has not arrived are sent together, after it.
        let is_behind = under_way.has(&mark.serial) && !under_way.has(&id);
        let is_held = (parts.outbox.is_quiet(self.now) && !parts.outbox.is_quiet(due.time))
            || (it.does != Does::Remind && parts.pause.is_on());
        (!is_behind && !is_held).then_some(Step::Fire { id, due })
    }

    fn finishing(&mut self, reminder: &Reminder, mark: &Mark, under_way: &UnderWay) -> Option<Step> {
        let next = reminder.rule.after(mark.through);
        self.next = self.next.min(next.unwrap_or(self.next));
        // One that was past when it was saved may be half typed, and must not vanish under the editor.
        // A file can be dated far ahead, by a device whose clock is wrong.
        let is_fresh = self.now.duration_since(reminder.saved).unsigned_abs() < DRAFTING;
        let is_draft = reminder.rule.start() < Some(reminder.saved) && is_fresh;
        (next.is_none() && !is_draft && !under_way.has(&mark.serial)).then_some(Step::Finish)
    }

    /// Takes a batch of steps. Returns whether more are left.
    fn advance(&mut self) -> Result<bool> {
        let (parts, now) = (self.parts, self.now);
        // The ledger is held throughout, so that `/snooze` and `/done` find a reminder as soon as it has been sent.
        parts.ledger.with(|ledger| {
            let entries = self.take_batch();
            if entries.is_empty() { Ok(()) } else { ledger.record(now, entries) }
        })?;
        Ok(!self.steps.is_empty())
    }

    fn take_batch(&mut self) -> Vec<Entry> {
        let mut entries = Vec::new();
        for (reminder, mark, step) in self.steps.drain(..self.steps.len().min(BATCH)).collect::<Vec<_>>() {
            let taken = match step {
                Step::Fire { id, due } => self.fire(&reminder, mark, &id, &due),
                // The owner may have just given it a new time.
                Step::Finish if reminder.is_outdated(&self.parts.store.workspace) => continue,
                // Retired at once, or a new file with the same time would pass for this one, renamed.
                Step::Finish => reminder.finish(&self.parts.store.workspace, "done").map(|path| {
                    vec![Entry::Finished { serial: mark.serial.clone(), path }, Entry::Mark(mark.retired())]
                }),
            };
            entries.extend(taken.unwrap_or_else(|error| {
                tracing::warn!("a reminder is held up: {}", error.root_cause());
                self.next = self.next.min(self.now + RETRY);
                Vec::new()
            }));
        }
        entries
    }

    fn fire(&mut self, reminder: &Reminder, mark: Mark, id: &str, due: &Due) -> Result<Vec<Entry>> {
        let (parts, outside, mut entries) = (self.parts, reminder.outside, Vec::new());
        if reminder.does == Does::Job {
            let errand = Errand { job: Job::Chat, report_to: recipient(reminder), outside, ..Errand::default() };
            parts.errands.start(
                &Conversation::new(schedule::CHANNEL, &mark.serial),
                errand,
                Incoming::new(id, &reminder.text),
            )?;
        } else if reminder.does == Does::Brief {
            let Some(contact) = self.contact(reminder)? else { return Ok(entries) };
            let Some(brief) = parts.briefs.take(id) else { return Ok(entries) };
            parts.outbox.announce(&contact, id, &brief.to_string(), brief.is_outside())?;
            entries.extend(brief.nudges.into_iter().map(|nudge| Entry::Nudged { key: nudge.key, day: nudge.day }));
        } else if let Some(contact) = self.contact(reminder)? {
            let reminded =
                Reminded::new(id, &contact.conversation, parts.store.masker.mask(&reminder.text), Vec::new(), outside);
            let words = format!("Reminder{}: {}", self.lateness(due), reminder.text);
            parts.outbox.remind(&contact, id, &words, &reminded)?;
            entries.push(Entry::Reminded(reminded));
        }
        entries.push(Entry::Mark(Mark { through: due.time, ..mark }));
        // The next round finds its next run, or finishes it.
        self.next = self.now;
        Ok(entries)
    }

    fn contact(&mut self, reminder: &Reminder) -> Result<Option<Contact>> {
        if !self.contacts.contains_key(&reminder.to) {
            self.contacts.insert(reminder.to.clone(), self.parts.outbox.reach(&recipient(reminder))?);
        }
        Ok(self.contacts[&reminder.to].clone())
    }

    fn lateness(&self, due: &Due) -> String {
        let clock = &self.parts.store.clock;
        let was_down = self.kept_since.is_some_and(|since| due.time < since && since <= self.now);
        match due.earlier {
            0 if !was_down && self.now < due.time + LATE => String::new(),
            0 => format!(" (late, due {})", shown(clock, due.time)),
            earlier => format!(" (late, {} missed since {})", text::count(earlier + 1, "run"), shown(clock, due.first)),
        }
    }

    /// Tells the owner once of each file, until it has been mended.
    fn report_unreadable(&mut self, ledger: &mut Ledger, unreadable: &[Unreadable]) -> Result<()> {
        let (parts, now) = (self.parts, self.now);
        let broken: HashSet<&Path> = unreadable.iter().map(|it| &*it.path).collect();
        let mended = ledger.broken.iter().filter(|path| !broken.contains(path.as_path()));
        let mended: Vec<Entry> = mended.map(|path| Entry::Reported { path: path.clone(), is_broken: false }).collect();
        ledger.record(now, mended)?;
        for Unreadable { path, cause } in unreadable.iter().filter(|_| !parts.outbox.is_quiet(now)) {
            let saved = parts.store.workspace.path(path).metadata().and_then(|file| file.modified());
            if ledger.broken.contains(path) {
                continue;
            } else if saved.is_ok_and(|saved| saved.elapsed().is_ok_and(|age| age < SETTLING)) {
                self.next = self.next.min(now + SETTLING);
            } else if let Some(contact) = parts.outbox.reach(&Recipient::default())? {
                let text = format!("I cannot understand {}, so it will not run: {cause}.", path.display());
                parts.outbox.announce(&contact, &new_id(), &text, false)?;
                ledger.record(now, [Entry::Reported { path: path.clone(), is_broken: true }])?;
            }
        }
        Ok(())
    }
}

fn recipient(reminder: &Reminder) -> Recipient {
    Recipient { channel: reminder.to.clone(), chat: None }
}
