//! The weekly look at the owner's goals and stale tasks. It may propose one plan, and never starts any.

use std::time::Duration;

use anyhow::Result;
use crab_model::{Asking, ModelError};
use crab_store::config::Job;
use crab_store::memory::{Kind, Note, Origin};
use crab_store::mutex::lock;
use crab_store::session::{Goal, Recipient};
use crab_store::text;
use jiff::{Timestamp, ToSpan};
use serde_json::json;

use super::desk::Plans;
use super::drafting::propose;
use crate::plan::course::{self, Course, Entry};

/// Its log lies beside those of the plans.
const LOG: &str = "review";
const WEEK: Duration = Duration::from_hours(7 * 24);
const HOUR: Duration = Duration::from_hours(1);
const STALE_AFTER_DAYS: i64 = 14;
const MOST_ASKED: usize = 5;

pub async fn review(plans: &Plans) -> Result<()> {
    let Ok(next) = plans.pause.guard(Box::pin(look(plans))).await else { return Ok(()) };
    *lock(&plans.desk.next_review) = Some(next?);
    Ok(())
}

/// Names the plan for a note, so that none is looked at twice.
fn id_for(note: &Note) -> String {
    format!("r{:x}", crab_recall::digest(&crab_recall::note_key(note)))
}

/// Returns when to look again. With nothing to follow up, no model is called.
async fn look(plans: &Plans) -> Result<Timestamp> {
    let (store, clock) = (&*plans.store, &plans.store.clock);
    let (now, today, course) = (clock.now(), clock.today(), Course::of(store, LOG)?);
    if let Some(next) = course.begun.map(|last| last.min(now) + WEEK).filter(|next| *next > now) {
        return Ok(next);
    } else if !store.config.schedule.nudges.hold(clock.local(now).time()) || plans.outbox.is_quiet(now) {
        return Ok(now + HOUR);
    }
    let is_older =
        |day: Option<jiff::civil::Date>, days: i64| day.is_some_and(|day| day.saturating_add(days.days()) <= today);
    let mut notes = plans.memory.current_index().await?.standing()?;
    notes.retain(|note| {
        let is_ripe = match note.kind {
            Kind::Goal => note.told().is_none() || is_older(note.told(), 7),
            Kind::Task => is_older(note.date("due").or(note.told()), STALE_AFTER_DAYS),
            _ => false,
        };
        is_ripe && note.origin() != Origin::Outside && !note.is_marked() && !course.told.contains(&id_for(note))
    });
    if notes.is_empty() {
        return Ok(now + HOUR * 6);
    }
    notes.sort_by_key(|note| (note.kind, std::cmp::Reverse(note.told())));
    for note in notes.iter().take(MOST_ASKED) {
        let (words, quiet) = (&store.masker.mask(&text::label(&note.statement(), 150)), |_| ());
        let ask = |model| async move {
            let model: Asking<'_> = model;
            let question = model.question("plan-review", json!({ "note": words }))?;
            Ok(model.choose(question, "needs", &["desk_work", "the_owner"]).await?.value == "desk_work")
        };
        let can_help = match plans.router.attempt(Job::Subagent, None, &quiet, ask).await {
            Err(failure) if matches!(failure.error, ModelError::Rejected(_)) => false,
            answer => answer?.value,
        };
        if can_help {
            let goal = Goal { text: format!("Help me get on with this: {words}"), ..Goal::default() };
            let lead = format!("In my weekly look at your goals and tasks, I came to “{}”. ", note.name());
            propose(plans, &id_for(note), &goal, &Recipient::default(), &lead).await?;
        }
        course::record(store, LOG, Entry::Told { id: id_for(note) })?;
        if can_help {
            break;
        }
    }
    course::record(store, LOG, Entry::begun(None)).map(|()| now + WEEK)
}
