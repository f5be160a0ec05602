//! One look at all reminders. Each that is due is logged in a session first and marked as run second, under an id
//! that makes the first step safe to repeat.

use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;

use super::RETRY;
use crate::gateway::core::Core;
use crate::gateway::takeover::other_home;
use crate::gateway::unprompted::Contact;
use crate::schedule::{self, Due, Entry, Ledger, Mark, Reminded, Reminder, Unreadable, shown};
use crab_store::config::Job;
use crab_store::session::{Conversation, Errand, Recipient, new_id};
use crab_store::text;

const LATE: Duration = Duration::from_mins(1);
/// A file that was saved this recently may still be being typed.
const SETTLING: Duration = Duration::from_secs(5);
const DRAFTING: Duration = Duration::from_hours(1);
/// So many are marked in one write.
const BATCH: usize = 50;

enum Step {
    Fire { id: String, due: Due },
    Finish,
}

pub struct Round<'a> {
    core: &'a Core,
    now: Timestamp,
    steps: VecDeque<(Reminder, Mark, Step)>,
    /// By the channel that a reminder names.
    contacts: HashMap<Option<String>, Option<Contact>>,
    /// When to look again.
    pub next: Timestamp,
}

impl<'a> Round<'a> {
    pub fn plan(core: &'a Core) -> Result<Self> {
        let (clock, workspace) = (&core.services.store.clock, &core.services.store.workspace);
        let now = clock.now();
        let mut round = Self { core, now, steps: VecDeque::new(), contacts: HashMap::new(), next: Timestamp::MAX };
        let has_any = || workspace.files_in(schedule::FOLDER, "md").next().is_some() || Ledger::exists(workspace);
        if !core.is_gateway && (!has_any() || other_home(&core.services)?.is_some()) {
            return Ok(round);
        }
        core.with_ledger(|ledger| {
            ledger.follow_clock(now)?;
            let (all, unreadable) = schedule::read_all(workspace, &clock.zone());
            let marks = ledger.marks(&all, now);
            let mut tended = Vec::new();
            for (reminder, mark) in all.iter().zip(marks) {
                if core.is_gateway || (!reminder.is_job && round.contact(reminder)?.is_some()) {
                    let due = mark.due(reminder, now);
                    due.iter().try_for_each(|due| ledger.note_due(now, due.first, reminder.saved))?;
                    tended.push((reminder, mark, due));
                }
            }
            ledger.keep(now, tended.iter().map(|(_, mark, _)| mark))?;
            let paths = all.iter().map(|it| &*it.path).chain(unreadable.iter().map(|it| &*it.path));
            ledger.retire(now, &paths.collect())?;
            let under_way = core.under_way();
            for (reminder, mark, due) in tended {
                let step = match due {
                    Some(due) => round.firing(reminder, &mark, due, &under_way, ledger.returns),
                    None => round.finishing(reminder, &mark, &under_way),
                };
                round.steps.extend(step.map(|step| (reminder.clone(), mark, step)));
            }
            if core.is_gateway { round.report_unreadable(ledger, &unreadable) } else { Ok(()) }
        })?;
        Ok(round)
    }

    fn firing(&self, it: &Reminder, mark: &Mark, due: Due, under_way: &UnderWay, returns: usize) -> Option<Step> {
        // A run that came too early has used its id up.
        let again = if returns > 0 { format!("-{returns}") } else { String::new() };
        let (core, id) = (self.core, format!("{}-{}{again}", mark.serial, due.first.as_second()));
        // Runs that come due behind one that has not arrived are sent together, after it.
        let is_behind = under_way.has(&mark.serial) && !under_way.has(&id);
        let is_held = (core.is_quiet(self.now) && !core.is_quiet(due.time)) || (it.is_job && core.is_paused());
        (!is_behind && !is_held).then_some(Step::Fire { id, due })
    }

    fn finishing(&mut self, reminder: &Reminder, mark: &Mark, under_way: &UnderWay) -> Option<Step> {
        let next = reminder.rule.after(mark.through);
        self.next = self.next.min(next.unwrap_or(self.next));
        // One that was past when it was saved may be half typed, and must not vanish under the editor.
        let is_draft = reminder.rule.start() < Some(reminder.saved) && self.now < reminder.saved + DRAFTING;
        (next.is_none() && !is_draft && !under_way.has(&mark.serial)).then_some(Step::Finish)
    }

    /// Takes a batch of steps. Returns whether more are left.
    pub fn advance(&mut self) -> Result<bool> {
        let mut entries = Vec::new();
        for (reminder, mark, step) in self.steps.drain(..self.steps.len().min(BATCH)).collect::<Vec<_>>() {
            let taken = match step {
                Step::Fire { id, due } => self.fire(&reminder, mark, &id, &due),
                Step::Finish => reminder
                    .finish(&self.core.services.store.workspace, "done")
                    .map(|path| vec![Entry::Finished { serial: mark.serial, path }]),
            };
            entries.extend(taken.unwrap_or_else(|error| {
                tracing::warn!("a reminder is held up: {}", error.root_cause());
                self.next = self.next.min(self.now + RETRY);
                Vec::new()
            }));
        }
        if !entries.is_empty() {
            self.core.with_ledger(|ledger| ledger.record(self.now, entries))?;
        }
        Ok(!self.steps.is_empty())
    }

    pub fn is_owed_another(&self) -> bool {
        self.next <= self.now
    }

    fn fire(&mut self, reminder: &Reminder, mark: Mark, id: &str, due: &Due) -> Result<Vec<Entry>> {
        let (core, outside, mut entries) = (self.core, reminder.outside, Vec::new());
        if reminder.is_job {
            let errand = Errand { job: Job::Chat, model: None, report_to: recipient(reminder), outside };
            core.start_errand(&Conversation::new("schedule", &mark.serial), id, &reminder.text, errand)?;
        } else if let Some(contact) = self.contact(reminder)? {
            core.announce(&contact, id, &format!("Reminder{}: {}", self.lateness(due), reminder.text), outside)?;
            let (conversation, text) = (contact.conversation, core.services.store.masker.mask(&reminder.text));
            entries.push(Entry::Reminded(Reminded { conversation, text, tasks: Vec::new(), outside }));
        }
        entries.push(Entry::Mark(Mark { through: due.time, ..mark }));
        // The next round finds its next run, or finishes it.
        self.next = self.now;
        Ok(entries)
    }

    fn contact(&mut self, reminder: &Reminder) -> Result<Option<Contact>> {
        if !self.contacts.contains_key(&reminder.to) {
            self.contacts.insert(reminder.to.clone(), self.core.reach_owner(&recipient(reminder))?);
        }
        Ok(self.contacts[&reminder.to].clone())
    }

    fn lateness(&self, due: &Due) -> String {
        let (core, clock) = (self.core, &self.core.services.store.clock);
        let was_down = core.is_gateway && due.time < core.started && core.started <= self.now;
        match due.earlier {
            0 if !was_down && self.now < due.time + LATE => String::new(),
            0 => format!(" (late, due {})", shown(clock, due.time)),
            earlier => format!(" (late, {} missed since {})", text::count(earlier + 1, "run"), shown(clock, due.first)),
        }
    }

    /// Tells the owner once of each file, until it has been mended.
    fn report_unreadable(&mut self, ledger: &mut Ledger, unreadable: &[Unreadable]) -> Result<()> {
        let (core, now) = (self.core, self.now);
        let broken: HashSet<&Path> = unreadable.iter().map(|it| &*it.path).collect();
        let mended = ledger.broken.iter().filter(|path| !broken.contains(path.as_path()));
        let mended: Vec<Entry> = mended.map(|path| Entry::Reported { path: path.clone(), is_broken: false }).collect();
        ledger.record(now, mended)?;
        for Unreadable { path, cause } in unreadable.iter().filter(|_| !core.is_quiet(now)) {
            let saved = core.services.store.workspace.path(path).metadata().and_then(|file| file.modified());
            if ledger.broken.contains(path) {
                continue;
            } else if saved.is_ok_and(|saved| saved.elapsed().is_ok_and(|age| age < SETTLING)) {
                self.next = self.next.min(now + SETTLING);
            } else if let Some(contact) = core.reach_owner(&Recipient::default())? {
                let text = format!("I cannot understand {}, so it will not run: {cause}.", path.display());
                core.announce(&contact, &new_id(), &text, false)?;
                ledger.record(now, [Entry::Reported { path: path.clone(), is_broken: true }])?;
            }
        }
        Ok(())
    }
}

fn recipient(reminder: &Reminder) -> Recipient {
    Recipient { channel: reminder.to.clone(), chat: None }
}

/// The ids of all that is still to be run, answered, passed on or delivered.
pub struct UnderWay(BTreeSet<String>);

impl UnderWay {
    /// Whether any starts so.
    pub fn has(&self, start: &str) -> bool {
        self.0.range(start.to_owned()..).next().is_some_and(|id| id.starts_with(start))
    }
}

impl Core {
    pub(in crate::gateway) fn under_way(&self) -> UnderWay {
        let mut ids = BTreeSet::new();
        for session in self.sessions() {
            let log = session.log();
            let asking = log.errands_question().and(log.errand()).map(|(message, _)| message);
            ids.extend(log.unanswered().into_iter().chain(asking).map(|message| message.id.clone()));
            ids.extend(log.undelivered().into_iter().map(|reply| reply.id));
            ids.extend(log.parcels().into_iter().map(|(id, _)| id));
        }
        UnderWay(ids)
    }
}
