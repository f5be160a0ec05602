//! Where a plan stands: a pure function of its note, its course, the time and what it has cost.

use anyhow::Result;
use crab_model::Spending;
use crab_store::Store;
use crab_store::session::ForPlan;
use jiff::Timestamp;

use super::course::{Course, End, Round, Try, Verdict};
use super::{Does, Plan, Status, Step};

/// A step fails this often before it is planned anew.
const PLAIN_TRIES: usize = 2;

#[derive(Clone, Copy)]
pub enum Stage<'a> {
    Done,
    /// Its box is yet to get this mark.
    ToMark(char),
    /// The owner has emptied its box, or changed it since it failed.
    ToReset,
    After(&'a Step),
    Until(Timestamp),
    Ready,
    UnderWay(&'a Try),
    ToReplan,
    Stuck(&'a Try),
}

/// What a plan needs from the owner.
#[derive(Clone, Copy)]
pub enum Prompt<'a> {
    Start,
    Question(&'a Step, &'a Try),
    Stuck(&'a Step, &'a Try),
    Budget,
    Diff,
}

/// Work for a plan that takes time. The dispatcher starts it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Chore {
    MakeWorktree,
    /// Runs the command of the try with this number, if it has one, and makes the checks.
    Conclude(usize),
    /// For the step with this key.
    Replan(String),
    Offer,
    Report,
    PutAway,
}

pub struct Standing {
    pub plan: Plan,
    pub course: Course,
    /// US dollars.
    pub spent: f64,
    now: Timestamp,
}

impl Standing {
    pub fn of(store: &Store, spending: Option<&Spending>, plan: Plan) -> Result<Self> {
        let mut standing = Self { course: Course::of(store, &plan.id)?, plan, spent: 0.0, now: store.clock.now() };
        if let Some(spending) = spending.filter(|_| standing.course.tries.iter().any(|it| it.is_effort)) {
            standing.spent = spending.on_plan(&standing.account())?;
        }
        Ok(standing)
    }

    pub fn account(&self) -> ForPlan {
        let (since, has_worktree) = (self.course.begun.unwrap_or(self.now), self.course.base.is_some());
        ForPlan { id: self.plan.id.clone(), since, budget: self.plan.budget, has_worktree }
    }

    pub fn round(&self, step: &Step) -> Option<&Round> {
        self.course.rounds.get(&step.key())
    }

    fn tries<'a>(&'a self, step: &Step) -> impl DoubleEndedIterator<Item = &'a Try> + use<'a> {
        self.round(step).into_iter().flat_map(|round| &round.tries).map(|number| &self.course.tries[*number])
    }

    pub fn step_of(&self, attempt: &Try) -> Option<&Step> {
        self.plan.steps.iter().find(|step| step.key() == attempt.step)
    }

    /// How each try at a step has ended, in any round.
    pub fn ends<'a>(&'a self, step: &Step) -> impl DoubleEndedIterator<Item = &'a End> + use<'a> {
        let key = step.key();
        self.course.tries.iter().filter(move |it| it.step == key).filter_map(|it| it.end.as_ref())
    }

    pub fn result(&self, step: &Step) -> Option<&End> {
        self.tries(step).next_back()?.end.as_ref().filter(|end| end.verdict == Verdict::Held)
    }

    /// All that a step waits for, through others too, nearest first.
    pub fn before(&self, step: &Step) -> Vec<&Step> {
        let (mut places, mut next) = (Vec::new(), std::collections::VecDeque::from(step.after.clone()));
        while let Some(at) = next.pop_front() {
            if !places.contains(&at) {
                places.push(at);
                next.extend(&self.plan.steps[at].after);
            }
        }
        places.into_iter().map(|at| &self.plan.steps[at]).collect()
    }

    fn is_needless(&self, step: &Step) -> bool {
        step.is_done || step.unless.iter().any(|at| self.plan.steps[*at].is_done)
    }

    pub fn stage(&self, step: &Step) -> Stage<'_> {
        let (last, round) = (self.tries(step).next_back(), self.round(step));
        let verdict = |it: &Try| it.end.as_ref().map(|end| end.verdict);
        let failures = self.tries(step).filter(|it| verdict(it) == Some(Verdict::Failed)).count();
        let awaited = step.after.iter().map(|at| &self.plan.steps[*at]).find(|other| !other.is_done);
        match last.map(|last| (last, verdict(last))) {
            Some((last, None)) => Stage::UnderWay(last),
            Some((_, Some(Verdict::Held))) if round.is_some_and(|it| !it.is_ticked) => Stage::ToMark('x'),
            _ if step.is_done => Stage::Done,
            _ if self.is_needless(step) => Stage::ToMark('-'),
            Some((last, Some(verdict))) if verdict == Verdict::Held || last.version != step.version() => Stage::ToReset,
            Some((last, Some(verdict))) if verdict == Verdict::Blocked || failures > PLAIN_TRIES => Stage::Stuck(last),
            _ if failures == PLAIN_TRIES && round.is_some_and(|it| it.instead.is_none()) => Stage::ToReplan,
            _ if let Some(other) = awaited => Stage::After(other),
            _ => step.at.filter(|at| *at > self.now).map_or(Stage::Ready, Stage::Until),
        }
    }

    pub fn stages(&self) -> impl Iterator<Item = (&Step, Stage<'_>)> {
        self.plan.steps.iter().map(|step| (step, self.stage(step)))
    }

    /// Whether a try that is under way should go on.
    pub fn is_wanted(&self, attempt: &Try) -> bool {
        let goes_on = self.plan.status == Status::Active || (self.plan.status == Status::Paused && !attempt.is_effort);
        goes_on && self.is_current(attempt)
    }

    fn is_current(&self, attempt: &Try) -> bool {
        self.step_of(attempt).is_some_and(|step| !self.is_needless(step) && step.version() == attempt.version)
    }

    pub fn is_only_paused(&self, attempt: &Try) -> bool {
        self.plan.status == Status::Paused && self.is_current(attempt)
    }

    pub fn steps_taken(&self) -> usize {
        let counts = |it: &&Try| it.is_effort && it.end.as_ref().is_none_or(|end| end.verdict != Verdict::Void);
        self.course.tries.iter().filter(counts).count()
    }

    pub fn is_out_of_money(&self) -> bool {
        self.spent > 0.0 && self.spent >= self.plan.budget
    }

    pub fn is_over_budget(&self) -> bool {
        self.is_out_of_money() || self.steps_taken() >= self.plan.max_steps
    }

    pub fn is_through(&self) -> bool {
        self.course.under_way().next().is_none() && self.stages().all(|(_, stage)| matches!(stage, Stage::Done))
    }

    pub fn prompts(&self) -> Vec<Prompt<'_>> {
        if self.plan.status != Status::Active {
            return Vec::from_iter((self.plan.status == Status::Proposed).then_some(Prompt::Start));
        }
        let of_steps = self.stages().filter_map(|(step, stage)| match stage {
            Stage::UnderWay(attempt) if step.does == Does::Ask => Some(Prompt::Question(step, attempt)),
            Stage::Stuck(attempt) => Some(Prompt::Stuck(step, attempt)),
            _ => None,
        });
        let would_spend =
            self.stages().any(|(step, stage)| step.does.is_effort() && matches!(stage, Stage::Ready | Stage::ToReplan));
        let is_offered = self.is_through() && self.course.offer.as_ref().is_some_and(|offer| !offer.is_accepted);
        let others = [(would_spend && self.is_over_budget(), Prompt::Budget), (is_offered, Prompt::Diff)];
        of_steps.chain(others.into_iter().filter_map(|(is_so, prompt)| is_so.then_some(prompt))).collect()
    }

    pub fn is_asking(&self) -> bool {
        self.prompts().iter().any(|prompt| matches!(prompt, Prompt::Question(..)))
    }

    /// Names a prompt among the plan's messages.
    pub fn id_of(&self, prompt: Prompt<'_>) -> String {
        match prompt {
            Prompt::Start => "start".into(),
            Prompt::Question(_, attempt) => format!("ask-{}", attempt.number),
            Prompt::Stuck(_, attempt) => format!("stuck-{}", attempt.number),
            Prompt::Budget => format!("budget-{}-{}", self.plan.max_steps, self.plan.budget),
            Prompt::Diff => format!("diff-{}", self.course.offer.as_ref().map_or(0, |offer| offer.serial)),
        }
    }

    /// `is_at_work` says whether the session with an id is.
    pub fn chores(&self, is_at_work: impl Fn(&str) -> bool) -> Vec<Chore> {
        let Self { plan, course, .. } = self;
        let to_conclude =
            course.under_way().filter(|it| it.is_effort && !it.session.as_deref().is_some_and(&is_at_work));
        let to_conclude = to_conclude.filter(|it| it.worked.is_none() || !self.is_only_paused(it));
        let mut chores: Vec<Chore> = to_conclude.map(|it| Chore::Conclude(it.number)).collect();
        match plan.status {
            Status::Done | Status::Cancelled => {
                chores.extend(course.under_way().next().is_none().then_some(Chore::PutAway))
            }
            Status::Proposed | Status::Paused => {}
            Status::Active if course.begun.is_none() => {
                chores.extend(plan.repository.as_ref().map(|_| Chore::MakeWorktree))
            }
            Status::Active if self.is_through() => chores.extend(match &course.offer {
                None if course.base.is_some() => Some(Chore::Offer),
                Some(offer) if !offer.is_accepted => None,
                _ => course.report.is_none().then_some(Chore::Report),
            }),
            Status::Active => {
                let failed =
                    self.stages().filter(|(_, stage)| matches!(stage, Stage::ToReplan) && !self.is_over_budget());
                chores.extend(failed.map(|(step, _)| Chore::Replan(step.key())));
            }
        }
        chores
    }
}
