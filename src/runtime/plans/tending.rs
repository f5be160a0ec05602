//! One look at all plans. Each move is logged before it is made, or made under an id that makes it safe to repeat.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use crab_store::mutex::lock;
use crab_store::session::{Conversation, Log, PLAN, Recipient};
use crab_store::text;
use jiff::Timestamp;

use super::desk::{Known, Plans, recipient};
use super::{messages, task};
use crate::plan::course::{End, Entry, Try, Verdict};
use crate::plan::{self, Chore, Does, Plan, Prompt, Stage, Standing, Status, Step};

/// A note that was saved this recently may still be being typed.
const SETTLING: Duration = Duration::from_secs(5);
/// An editor or a sync may take a note away for this long while it saves.
const SAVING: Duration = Duration::from_secs(2);
/// More than one look can need.
const MOVES_A_STEP: usize = 10;
const RETRY: Duration = Duration::from_secs(20);

/// Returns when to look again.
pub fn tend(plans: &Plans) -> Result<Timestamp> {
    let _deciding = lock(&plans.desk.deciding);
    let (now, before) = (plans.store.clock.now(), lock(&plans.desk.known).clone());
    let concluding =
        before.iter().flat_map(HashMap::values).flat_map(|it| &it.chores).filter(|it| matches!(it, Chore::Conclude(_)));
    let is_busy = |log: &Log| log.plan().is_some() && log.is_errand_under_way() && log.errands_question().is_none();
    let busy = plans.sessions.all().iter().filter(|session| is_busy(&session.log())).count() + concluding.count();
    let mut look =
        Look { plans, free: plans.store.config.plans.parallel.get().saturating_sub(busy), now, next: Timestamp::MAX };
    let (mut all, mut owners) = (HashMap::new(), HashMap::<String, PathBuf>::new());
    for path in plan::paths(&plans.store.workspace) {
        let (old, stamp) =
            (before.as_ref().and_then(|it| it.get(&path)).cloned().unwrap_or_default(), plans.stamp(&path));
        let age = || plans.store.workspace.path(&path).metadata().ok()?.modified().ok()?.elapsed().ok();
        let known = if old.stamp == stamp && old.rests_until.is_some_and(|until| until > now) {
            old
        } else if let Some(age) =
            (old.stamp != stamp && before.is_some()).then(age).flatten().filter(|age| *age < SETTLING)
        {
            look.next = look.next.min(now + (SETTLING - age));
            let id = || {
                Plan::read(&plans.store, &path).map_or_else(|it| it.id, |plan| plan.map(|it| it.id).unwrap_or_default())
            };
            Known { id: if old.id.is_empty() { id() } else { old.id }, chores: Vec::new(), ..old }
        } else {
            look.at(&path, &owners).unwrap_or_else(|error| {
                tracing::warn!("a plan is held up: {}", error.root_cause());
                look.next = look.next.min(now + RETRY);
                Known { rests_until: None, ..old }
            })
        };
        look.next = look.next.min(known.rests_until.unwrap_or(Timestamp::MAX));
        owners.entry(known.id.clone()).or_insert(path.clone());
        all.insert(path, known);
    }
    *lock(&plans.desk.known) = Some(all);
    plans.sessions.changed.notify_one();

    Ok(stop_deleted(plans, &owners, now, if before.is_some() { SAVING } else { Duration::ZERO })?.min(look.next))
}

/// Stops the work of plans that have had no note for as long as `patience`. Returns when to look again.
fn stop_deleted(
    plans: &Plans,
    notes: &HashMap<String, PathBuf>,
    now: Timestamp,
    patience: Duration,
) -> Result<Timestamp> {
    let (before, mut missing) = (lock(&plans.desk.missing).clone(), HashMap::new());
    let mut is_deleted = |id: &String| {
        let since = before.get(id).map_or(now, |since| now.min(*since));
        missing.extend((!notes.contains_key(id)).then(|| (id.clone(), since)));
        !notes.contains_key(id) && since + patience <= now
    };
    lock(&plans.desk.stops).iter().filter(|((id, _), _)| is_deleted(id)).for_each(|(_, stop)| stop.cancel());
    for session in plans.sessions.all() {
        if session.log().plan().is_some_and(|plan| is_deleted(&plan.id)) {
            plans.errands.cancel(&session.conversation)?;
        }
    }
    let next = missing.values().map(|since| *since + patience).filter(|time| *time > now).min();
    *lock(&plans.desk.missing) = missing;
    Ok(next.unwrap_or(Timestamp::MAX))
}

fn conversation(plan: &Plan, number: usize) -> Conversation {
    Conversation::new(PLAN, &format!("{}-{number}", plan.id))
}

/// Stops the tries that the note no longer wants.
pub(super) fn halt_unwanted(plans: &Plans, standing: &Standing) -> Result<()> {
    let plan = &standing.plan;
    for attempt @ &Try { number, .. } in
        standing.course.under_way().filter(|it| it.is_halted || !standing.is_wanted(it))
    {
        if !attempt.is_effort {
            plans.record(plan, Entry::Ended { number, end: End::new(Verdict::Void, "") })?;
            continue;
        } else if !attempt.is_halted {
            plans.record(plan, Entry::Halted { number })?;
        }
        plans.errands.cancel(&conversation(plan, number))?;
        let is_unwanted = !standing.is_wanted(attempt);
        lock(&plans.desk.stops).get(&(plan.id.clone(), number)).filter(|_| is_unwanted).inspect(|stop| stop.cancel());
    }
    Ok(())
}

struct Look<'a> {
    plans: &'a Plans,
    /// How many more steps may start.
    free: usize,
    now: Timestamp,
    next: Timestamp,
}

impl Look<'_> {
    /// `owners` are the notes before this one, by their ids.
    fn at(&mut self, path: &Path, owners: &HashMap<String, PathBuf>) -> Result<Known> {
        let (plans, store) = (self.plans, &*self.plans.store);
        let mut stamp = plans.stamp(path);
        let plan = match Plan::read(store, path) {
            Ok(None) => return Ok(Known { stamp, rests_until: Some(Timestamp::MAX), ..Known::default() }),
            Ok(Some(plan)) => plan,
            Err(unreadable) => {
                return Ok(Known { id: unreadable.id, stamp, ..self.complain(path, &unreadable.cause)? });
            }
        };
        if let Some(original) = owners.get(&plan.id).filter(|_| !plan.id.is_empty()) {
            let cause = format!("it has the `id` of {}; delete that line from the copy", original.display());
            return Ok(Known { stamp, ..self.complain(path, &cause)? });
        }
        let mut standing = Standing::of(store, Some(plans.router.spending()), plan)?;
        halt_unwanted(plans, &standing)?;
        let mut moves = 0;
        while standing.plan.status == Status::Active && !plans.pause.is_on() && self.advance(&standing)? {
            moves += 1;
            if moves > MOVES_A_STEP * (standing.plan.steps.len() + 1) {
                let cause = "I cannot make my changes to it; take out any comment that stands before a box";
                return Ok(Known { id: standing.plan.id, stamp: plans.stamp(path), ..self.complain(path, cause)? });
            }
            stamp = plans.stamp(path);
            standing = plans.standing(path)?;
            halt_unwanted(plans, &standing)?;
        }
        let standing = plans.standing(path)?;
        let chores = standing.chores(|session| plans.is_at_work(session));
        let rests_until = chores.is_empty().then(|| self.rest(&standing)).flatten();
        Ok(Known { id: standing.plan.id, stamp, rests_until, chores })
    }

    /// Until when nothing but the owner can move it on.
    fn rest(&mut self, standing: &Standing) -> Option<Timestamp> {
        let Standing { plan, course, .. } = standing;
        let is_busy = course.under_way().any(|it| it.is_effort);
        if plan.status != Status::Active {
            return (!is_busy).then_some(Timestamp::MAX);
        }
        let times =
            standing.stages().filter_map(|(_, stage)| if let Stage::Until(time) = stage { Some(time) } else { None });
        let until = times.min().unwrap_or(Timestamp::MAX);
        self.next = self.next.min(until);
        let is_held = standing.stages().any(|(step, stage)| {
            let waits = if step.does == Does::Ask {
                standing.is_asking()
            } else {
                step.does.is_effort() && standing.is_over_budget()
            };
            matches!(stage, Stage::Ready) && !waits
        }) || standing.prompts().into_iter().any(|prompt| !course.told.contains(&standing.id_of(prompt)));
        (!is_busy && !is_held && course.report.is_none() && !self.plans.pause.is_on()).then_some(until)
    }

    fn complain(&self, path: &Path, cause: &str) -> Result<Known> {
        let stop = if cause.ends_with('?') { "" } else { "." };
        let text = format!("I cannot understand {}, so it takes no new step: {cause}{stop}", path.display());
        let name = format!("{:x}", crab_recall::digest(&text) as u32);
        let is_told = !self.plans.outbox.is_quiet(self.now)
            && self.plans.tell("faults", &name, &Recipient::default(), (text, false))?;
        Ok(Known { rests_until: is_told.then_some(Timestamp::MAX), ..Known::default() })
    }

    /// Makes one move. Returns whether there was one.
    fn advance(&mut self, standing: &Standing) -> Result<bool> {
        let (plans, store, Standing { plan, course, .. }) = (self.plans, &*self.plans.store, standing);
        let made = |result: Result<()>| result.map(|()| true);
        let is_quiet = plans.outbox.is_quiet(self.now);
        let tell = |name: &str, message| plans.tell(&plan.id, name, &recipient(plan), message);
        if plan.id.is_empty() {
            return made(plan.set(store, "id", text::random_id(8)));
        } else if let Some(step) = plan.steps.iter().find(|step| step.loose_time.is_some()) {
            return made(plan.pin_time(store, step));
        } else if course.begun.is_none() {
            return if plan.repository.is_some() { Ok(false) } else { made(plans.record(plan, Entry::begun(None))) };
        }
        // A reply could not be told from one to another question.
        let is_asking = standing.is_asking();
        for (step, stage) in standing.stages() {
            let held =
                |number, text: &str| plans.record(plan, Entry::Ended { number, end: End::new(Verdict::Held, text) });
            // A time that the owner chose holds in their quiet hours too.
            let may_speak = !is_quiet || step.at.is_some_and(|at| plans.outbox.is_quiet(at));
            return match (stage, step.does) {
                (Stage::ToMark('x'), _) if step.is_done => made(plans.record(plan, Entry::Ticked { step: step.key() })),
                (Stage::ToMark(mark), _) => made(plan.mark(store, step, mark)),
                (Stage::ToReset, _) => made(plans.record(plan, Entry::Reset { step: step.key(), advice: None })),
                (Stage::UnderWay(it), Does::Ask) if let Some(answer) = &step.answer => {
                    made(held(it.number, &store.masker.mask_prose(answer)))
                }
                (Stage::UnderWay(it), Does::Tell)
                    if tell(&format!("tell-{}", it.number), messages::of_step(standing, step))? =>
                {
                    made(held(it.number, ""))
                }
                (Stage::Ready, Does::Ask) if may_speak && !is_asking => made(self.start(standing, step)),
                (Stage::Ready, Does::Tell) if may_speak => made(self.start(standing, step)),
                (Stage::Ready, Does::Work | Does::Run) if self.free > 0 && !standing.is_over_budget() => {
                    self.free -= 1;
                    made(self.start(standing, step))
                }
                _ => continue,
            };
        }
        let is_due = |prompt: &Prompt<'_>| {
            (!is_quiet || matches!(prompt, Prompt::Question(..))) && !course.told.contains(&standing.id_of(*prompt))
        };
        if let Some(prompt) = standing.prompts().into_iter().find(is_due) {
            return tell(&standing.id_of(prompt), messages::of_prompt(store, standing, prompt));
        }
        let end = format!("end-{}", course.tries.len());
        match course.report.as_ref().filter(|_| standing.is_through() && !is_quiet) {
            Some(path)
                if plans.tell_with(
                    &plan.id,
                    &end,
                    &recipient(plan),
                    messages::of_end(standing, path),
                    Some(path),
                )? =>
            {
                made(plan.set(store, "status", Status::Done))
            }
            _ => Ok(false),
        }
    }

    fn start(&self, standing: &Standing, step: &Step) -> Result<()> {
        let (plans, store, plan, number) =
            (self.plans, &*self.plans.store, &standing.plan, standing.course.tries.len());
        // A command that keeps failing gets a subagent, to put the cause right.
        let is_guided = standing.round(step).is_some_and(|round| round.instead.is_some() || round.advice.is_some());
        let log = (step.does == Does::Work || is_guided)
            .then(|| Log::new(&store.workspace, conversation(plan, number), &store.clock));
        let errand = log.as_ref().map(|_| task::of(store, standing, step, number)).transpose()?;
        let (session, is_effort) = (log.as_ref().map(|log| log.id().into()), step.does.is_effort());
        plans.record(plan, Entry::Tried { number, step: step.key(), version: step.version(), session, is_effort })?;
        log.zip(errand).map_or(Ok(()), |(log, (errand, task))| plans.errands.start_in(log, errand, task).map(drop))
    }
}
