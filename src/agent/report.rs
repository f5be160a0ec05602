//! What an errand tells the owner when its turn ends.

use crab_store::config::Job;
use crab_store::session::{CloseReason, Event, Incoming, Log, Outcome, Parcel};

use super::silence;

/// A message from an errand's session to whoever it reports to. `part` tells one from another.
pub fn word_from_errand(log: &Log, part: &str, words: &str) -> Option<Event> {
    let (message, errand) = log.errand()?;
    let text = match errand.job {
        Job::Subagent if errand.plan.is_some() => format!("From a plan's step: {words}"),
        Job::Subagent => format!("Subagent {}: {words}", log.header.conversation.chat),
        _ => words.into(),
    };
    let parcel = Parcel::Message { to: errand.report_to.clone(), text, outside: log.has_read_outside(), file: None };
    Some(Event::Parcel { id: format!("{}-{part}", message.id), parcel })
}

/// The receipts for what an errand changed after it had read outside content. Nobody was there to see them.
fn receipts(log: &Log) -> Option<String> {
    let after_reading = log.has_read_outside().then(|| log.entries().windows(2))?;
    let each = after_reading.filter_map(|pair| match (&pair[0].event, &pair[1].event) {
        (Event::ToolResult(result), Event::Notice { text, .. }) if result.text == *text => Some(text.clone()),
        _ => None,
    });
    each.reduce(|all, next| all + "\n" + &next)
}

fn close(log: &Log) -> Option<Event> {
    log.closed().is_none().then_some(Event::Closed { reason: CloseReason::Finished })
}

/// The events that end an errand which waits for the owner, without the call that it asked about.
pub fn giving_up(log: &Log, answer: Incoming, why: Option<&str>) -> Vec<Event> {
    let decided = log.errands_question().map(|call| Event::Decided { question: call.id.clone(), allowed: false });
    let words = why.map(String::from).into_iter().chain(receipts(log)).reduce(|why, receipts| why + "\n\n" + &receipts);
    let report = words.and_then(|words| word_from_errand(log, "report", &words));
    let end = Event::ended(&answer.id, Outcome::Stopped);
    [Event::Message(answer)].into_iter().chain(decided).chain(report).chain([end]).chain(close(log)).collect()
}

/// The events that go before and after the end of an errand's turn. `last` is an answer that is not logged yet.
pub(super) fn closing(
    log: &Log,
    last: &[Event],
    outcome: Outcome,
    notice: Option<&str>,
) -> (Option<Event>, Option<Event>) {
    let awaits_command = log.processes().next().is_some() && outcome != Outcome::Stopped;
    if log.errand().is_none() || outcome == Outcome::Asked || awaits_command {
        return (None, None);
    }
    let answer = log.events().chain(last).rev().find_map(|event| match event {
        Event::Assistant(said) => Some(said),
        _ => None,
    });
    // Nobody can say "continue" to it.
    let fault = notice.map(|notice| notice.split(" Say \"continue\"").next().unwrap_or(notice));
    let fault = fault.map(|fault| format!("Work in the background did not finish. {fault}"));
    let said = [answer.filter(|said| !silence::is_chosen(&said.calls)).map(|said| said.text.clone()), fault];
    let said = said.into_iter().flatten().filter(|_| outcome != Outcome::Stopped && log.plan().is_none());
    let words = said.chain(receipts(log)).collect::<Vec<_>>().join("\n\n");
    (word_from_errand(log, "report", words.trim()).filter(|_| !words.trim().is_empty()), close(log))
}
