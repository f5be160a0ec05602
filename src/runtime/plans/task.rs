//! What the subagent for a step is told.

use anyhow::Result;
use crab_store::config::Job;
use crab_store::session::{Errand, Incoming, Leeway, PLAN};
use crab_store::{Store, text};
use serde_json::json;

use super::desk::recipient;
use crate::plan::course::Verdict;
use crate::plan::{Does, Standing, Step};

const RESULT_TOKENS: usize = 2000;
/// Many results share this much.
const ALL_RESULTS_TOKENS: usize = 16_000;
/// That a step may follow, if a model worded it after reading outside content.
const LINKS: usize = 2;

/// Whatever was written after reading outside content comes as such, which marks this session too.
pub(super) fn of(store: &Store, standing: &Standing, step: &Step, number: usize) -> Result<(Errand, Incoming)> {
    let (plan, round) = (&standing.plan, standing.round(step));
    let before = standing.before(step);
    let share = RESULT_TOKENS.min(ALL_RESULTS_TOKENS / before.len().max(1));
    let results = before.into_iter().filter_map(|earlier| {
        let end = standing.result(earlier).filter(|end| !end.text.is_empty())?;
        let how = if earlier.does == Does::Ask { "The owner's answer to" } else { "The result of" };
        Some((format!("{how} “{}”:\n{}", text::label(&earlier.text, 30), text::clip(&end.text, share)), end.outside))
    });
    let failure =
        standing.ends(step).next_back().filter(|end| matches!(end.verdict, Verdict::Failed | Verdict::Blocked));
    let failure = failure.map(|end| (format!("The last try at this step failed: {}", end.text), end.outside));
    let acts = standing.ends(step).filter(|end| !end.acts.is_empty());
    let acts = acts
        .map(|end| (format!("An earlier try made these calls. Do none twice:\n{}", end.acts.join("\n")), end.outside));
    let (marked, plain): (Vec<_>, Vec<_>) = failure.into_iter().chain(acts).chain(results).partition(|it| it.1);
    let [marked, plain] = [marked, plain].map(|all| Vec::from_iter(all.into_iter().map(|(text, _)| text)));

    let instead = round.and_then(|round| round.instead.as_ref());
    let values = json!({
        "goal": plan.aim(),
        "original": instead.map(|_| &step.text),
        "advice": round.and_then(|round| round.advice.as_ref()),
        "check": step.check,
        "files": step.files,
        "tests": step.tests.iter().chain((step.does == Does::Run).then_some(&step.text)).collect::<Vec<_>>(),
        "worktree": standing.course.base.is_some(),
        "known": plain,
    });
    let outside = plan.outside || instead.is_some_and(|(_, outside)| *outside);
    let task = Incoming {
        briefing: Some(store.masker.mask(&store.workspace.prompt("plan-step", values)?)),
        outside: (!marked.is_empty()).then(|| marked.join("\n\n")),
        // The owner was shown these words, and approved them.
        leeway: if outside { Leeway { text: step.text.clone(), links: LINKS } } else { Leeway::default() },
        ..Incoming::new(&format!("{PLAN}-{}-try-{number}", plan.id), instead.map_or(&step.text, |(text, _)| text))
    };
    Ok((
        Errand { job: Job::Subagent, model: None, report_to: recipient(plan), outside, plan: Some(standing.account()) },
        task,
    ))
}
