//! The work for a plan that takes time. Each chore first looks whether it is still owed, so any may be dropped or repeated.

use anyhow::{Context, Result, ensure};
use crab_model::{Asking, charged_to, object};
use crab_store::config::Job;
use crab_store::memory::{Draft, Kind, Origin, title};
use crab_store::mutex::lock;
use crab_store::text;
use crab_store::workspace::files;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::concluding::Concluding;
use super::desk::{Plans, recipient};
use super::messages;
use crate::notebook::{self, Notebook};
use crate::plan::course::Entry;
use crate::plan::worktree::Repository;
use crate::plan::{Chore, Does, Plan, Standing, Status};
use crate::tool::{Disarmer, quoted};

const SHOWN_DIFF_TOKENS: usize = 2500;

pub async fn perform(plans: &Plans, id: &str, chore: &Chore) -> Result<()> {
    let (stop, key) = (
        CancellationToken::new(),
        if let Chore::Conclude(number) = chore { Some((id.to_owned(), *number)) } else { None },
    );
    let repository = lock(&plans.desk.repositories).entry(id.into()).or_default().clone();
    let _in_turn =
        if matches!(chore, Chore::Conclude(_) | Chore::Replan(_)) { None } else { Some(repository.lock().await) };
    let standing = {
        // Its try may be logged, and its session not yet started.
        let _deciding = lock(&plans.desk.deciding);
        lock(&plans.desk.stops).extend(key.clone().map(|key| (key, stop.clone())));
        plans.path_of(id).and_then(|path| plans.standing(&path)).ok()
    };
    let mut result = Ok(());
    if let Some(standing) =
        standing.as_ref().filter(|it| it.chores(|session| plans.is_at_work(session)).contains(chore))
    {
        let work = stop.run_until_cancelled(Box::pin(carry_out(plans, standing, chore)));
        result = plans.pause.guard(work).await.ok().flatten().unwrap_or(Ok(()));
    }
    let _deciding = lock(&plans.desk.deciding);
    key.map(|key| lock(&plans.desk.stops).remove(&key));
    result?;
    for known in lock(&plans.desk.known).iter_mut().flat_map(|all| all.values_mut()).filter(|known| known.id == id) {
        known.chores.retain(|owed| owed != chore);
        known.rests_until = None;
    }
    plans.sessions.settled.notify_one();
    Ok(())
}

async fn carry_out(plans: &Plans, standing: &Standing, chore: &Chore) -> Result<()> {
    let (store, Standing { plan, course, .. }) = (&*plans.store, standing);
    let repository =
        async || Repository::at(&store.home, plan.repository.as_deref().context("it names no `repository`")?).await;
    let in_repository = match chore {
        Chore::Conclude(number) => {
            let end = Concluding { plans, standing, attempt: &course.tries[*number] }.end().await?;
            return end.map_or(Ok(()), |end| plans.record(plan, Entry::Ended { number: *number, end }));
        }
        Chore::Replan(key) => return replan(plans, standing, key).await,
        Chore::Report if course.base.is_none() => return report(plans, standing).await,
        Chore::PutAway => {
            if course.base.is_some()
                && let Err(error) = async { repository().await?.remove_worktree(&plan.id).await }.await
            {
                tracing::warn!("a plan's worktree was not removed: {}", error.root_cause());
            }
            return plan.put_away(store);
        }
        Chore::MakeWorktree => {
            let base = async { repository().await?.add_worktree(&plan.id).await }.await;
            base.and_then(|base| plans.record(plan, Entry::begun(Some(base))))
        }
        Chore::Offer => async { offer(plans, standing, &repository().await?).await }.await,
        Chore::Report => async { apply(plans, standing, &repository().await?).await }.await,
    };
    // Only the owner can put a repository right.
    let Err(error) = in_repository else { return Ok(()) };
    let _deciding = lock(&plans.desk.deciding);
    let plan = &Plan::at(store, &plans.path_of(&plan.id)?)?;
    // The owner has ended it meanwhile.
    if matches!(plan.status, Status::Done | Status::Cancelled) {
        return Ok(());
    }
    let name = plan.name();
    let text = format!("I have paused the plan “{name}”: {error:#}\n\nPut that right, and send /plans approve {name}");
    plans.tell(&plan.id, &format!("paused-{}", text::random_id(4)), &recipient(plan), (text, true))?;
    plan.set(store, "status", Status::Paused).map(|()| plans.wake(plan, true))
}

async fn replan(plans: &Plans, standing: &Standing, key: &str) -> Result<()> {
    let plan = &standing.plan;
    let step = plan.steps.iter().find(|step| step.key() == key).context("the step has gone")?;
    let failures: Vec<_> = standing.ends(step).rev().filter(|end| !end.text.is_empty()).take(2).collect();
    let causes: Vec<String> = failures.iter().map(|end| text::label(&end.text, 300)).collect();
    let task = if step.does == Does::Run { format!("Run the command `{}`", step.text) } else { step.text.clone() };
    let (values, quiet) = (&json!({ "goal": text::label(&plan.aim(), 200), "task": task, "causes": causes }), |_| ());
    let ask = |model| async move {
        let model: Asking<'_> = model;
        let schema = object(json!({ "instead": { "type": "string", "minLength": 1, "maxLength": 600 } }));
        Ok(model.held_to::<Value>(model.question("plan-retry", values.clone())?, schema).await?.value)
    };
    let text = match charged_to(Some(standing.account()), plans.router.attempt(Job::Subagent, None, &quiet, ask)).await
    {
        Ok(answer) => answer.value["instead"].as_str().unwrap_or(&task).to_owned(),
        Err(failure) if failure.error.may_pass() => {
            return Err(failure.into());
        }
        Err(_) => task,
    };
    let outside = failures.iter().any(|end| end.outside);
    let text = if outside { super::drafting::disarmed(&text, &step.text) } else { text };
    plans.record(plan, Entry::Replanned { step: key.into(), text: plans.store.masker.mask(&text), outside })
}

async fn offer(plans: &Plans, Standing { plan, course, .. }: &Standing, repository: &Repository<'_>) -> Result<()> {
    let (store, base) = (&plans.store, course.base.as_deref().unwrap_or_default());
    ensure!(store.home.worktree(&plan.id).is_dir(), "its worktree is not on this machine");
    let tree = repository.snapshot(&plan.id).await?;
    let diff = repository.diff(base, &tree).await?;
    if diff.is_empty() {
        plans.record(plan, Entry::Offered { tree, shown: String::new() })?;
        return plans.record(plan, Entry::Accepted);
    }
    let (path, masked) = (store.workspace.path(plan.diff_path()), store.masker.mask(&String::from_utf8_lossy(&diff)));
    files::replace(&path, files::read(&path)?.as_deref(), masked.as_bytes())?;
    let shown = format!(
        "{}\n\n{}",
        text::clip(&repository.summary(base, &tree).await?, SHOWN_DIFF_TOKENS),
        text::clip(&masked, SHOWN_DIFF_TOKENS)
    );
    plans.record(plan, Entry::Offered { tree, shown: Disarmer::default().literal(&quoted(shown.trim_end())) })
}

async fn apply(plans: &Plans, standing: &Standing, repository: &Repository<'_>) -> Result<()> {
    let (base, offer) =
        standing.course.base.as_ref().zip(standing.course.offer.as_ref()).context("nothing was offered")?;
    let diff = repository.diff(base, &offer.tree).await?;
    let before = repository.digest_of_changed(base, &offer.tree).await?;
    // After a crash or a pause, files that differ from before show that git had begun.
    let has_begun = offer.before.as_ref().is_some_and(|logged| *logged != before);
    let applied = if diff.is_empty() {
        Ok(())
    } else if has_begun {
        repository.holds(&diff).await.context("it was cut short, and your checkout may hold only some changes")
    } else {
        plans.record(&standing.plan, Entry::Applying { before })?;
        repository.apply(&diff).await.context("its changes do not fit your checkout, which is as it was")
    };
    if let Err(error) = applied {
        plans.record(&standing.plan, Entry::Accepted)?;
        return Err(error);
    }
    report(plans, standing).await
}

async fn report(plans: &Plans, standing: &Standing) -> Result<()> {
    let ((body, outside), plan) = (messages::report(standing), &standing.plan);
    let draft = Draft {
        title: title::from_text(&format!("Report on {}", plan.name())),
        origin: if outside { Origin::Outside } else { Origin::Assistant },
        ..Draft::new(Kind::Knowledge, &title::without_links(&plans.store.masker.mask(&body)), plans.store.clock.today())
    };
    let saved = notebook::keep(&Notebook::open(&plans.memory).await?, &draft)?;
    plans.record(plan, Entry::Reported { path: saved.path.to_string_lossy().into() })
}
