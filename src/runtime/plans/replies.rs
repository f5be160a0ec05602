//! Taking a plain message for the answer to what a plan has just asked.

use anyhow::Result;
use crab_model::Asking;
use crab_store::config::Job;
use crab_store::session::{Consent, Event, Incoming, MessageKind, Outcome, PLAN, Response, Session, last_announced};
use crab_store::text;
use serde_json::json;

use super::desk::Plans;
use super::steering::{Order, steer};
use crate::plan::{Prompt, Standing, course};

const SEVERAL: &str =
    "More than one plan waits for you. Send /plans approve or /plans cancel, and the name of the one that you mean.";

/// The plan that sent the message with this id, and the message's name, if that prompt is still open.
fn still_open(plans: &Plans, id: &str) -> Option<(Standing, String)> {
    let (plan, name) = id.strip_prefix(PLAN)?.strip_prefix('-')?.split_once('-')?;
    let standing = plans.standing(&plans.path_of(plan).ok()?).ok()?;
    standing.prompts().into_iter().any(|prompt| standing.id_of(prompt) == name).then(|| (standing, name.into()))
}

/// Returns whether the message was one, and has been dealt with.
pub async fn take_reply(plans: &Plans, session: &Session, message: &Incoming) -> Result<bool> {
    let workspace = &plans.store.workspace;
    let is_plain = message.kind == MessageKind::Speech && message.outside.is_none() && message.attachments.is_empty();
    if !is_plain
        || session.log().turn_position(&message.id).is_some()
        || !workspace.path("state").join(course::TOPIC).exists()
    {
        return Ok(false);
    }
    let ids = last_announced(&session.log(), message, workspace);
    let open: Vec<Option<(Standing, String)>> = ids.iter().map(|id| still_open(plans, id)).collect();
    let Some((standing, name)) = open.iter().flatten().next() else { return Ok(false) };
    let Some(prompt) = standing.prompts().into_iter().find(|prompt| standing.id_of(*prompt) == *name) else {
        return Ok(false);
    };
    // After other words of crab's, a yes may be meant for those.
    let consent = Response::read(message.kind, &message.text).map(|it| it.consent).filter(|_| open[0].is_some());
    let order = match (prompt, consent) {
        (_, Some(_)) if open.iter().flatten().count() > 1 => None,
        (Prompt::Question(..), Some(_)) => Some(Order::Answer(message.text.clone())),
        (Prompt::Stuck(..), Some(Consent::Refused)) => return Ok(false),
        (_, Some(Consent::Refused)) => Some(Order::Cancel),
        (_, Some(_)) => Some(Order::Approve),
        (Prompt::Question(step, _), None) if answers(plans, &step.text, message).await => {
            Some(Order::Answer(message.text.clone()))
        }
        (Prompt::Stuck(step, _), None)
            if answers(plans, &format!("I failed at “{}”. How should I do it?", step.text), message).await =>
        {
            Some(Order::Answer(message.text.clone()))
        }
        _ => return Ok(false),
    };
    let receipt = order.map_or(Ok(SEVERAL.into()), |order| steer(plans, &standing.plan.path, order, Some(name)));
    let receipt = receipt.unwrap_or_else(|error| format!("{error:#}"));
    session.append([Event::notice(Some(&message.id), receipt), Event::ended(&message.id, Outcome::Answered)])?;
    Ok(true)
}

/// If no model can say, the message takes an ordinary turn.
async fn answers(plans: &Plans, question: &str, message: &Incoming) -> bool {
    let (values, quiet) =
        (&json!({ "question": text::label(question, 100), "message": text::label(&message.text, 200) }), |_| ());
    let ask = |model| async move {
        let model: Asking<'_> = model;
        Ok(model.choose(model.question("plan-answer", values.clone())?, "it", &["answers", "other"]).await?.value)
    };
    plans.router.attempt(Job::Chat, None, &quiet, ask).await.is_ok_and(|it| it.value == "answers")
}
