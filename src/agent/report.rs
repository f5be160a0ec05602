//! What an errand tells the owner when its turn ends.

use crate::config::Job;
use crate::session::{CloseReason, Event, Log, Outcome, Parcel};
use crate::text;

/// What a model answers when it has nothing to say. The second is the habit of other assistants' files.
const SILENCE: [&str; 3] = ["nothing", "heartbeat_ok", ""];

/// A message from an errand's session to whoever it reports to. `part` tells one from another.
pub fn word_from_errand(log: &Log, part: &str, words: &str) -> Option<Event> {
    let (message, errand) = log.errand()?;
    let text = match errand.job {
        Job::Subagent => format!("Subagent {}: {words}", log.header.conversation.chat),
        _ => words.into(),
    };
    let parcel = Parcel::Message { to: errand.report_to.clone(), text, outside: log.has_read_outside() };
    Some(Event::Parcel { id: format!("{}-{part}", message.id), parcel })
}

/// The events that go before and after the end of an errand's turn. `last` is an answer that is not logged yet.
pub(super) fn closing(
    log: &Log,
    last: &[Event],
    outcome: Outcome,
    notice: Option<&str>,
) -> (Option<Event>, Option<Event>) {
    let Some((_, errand)) = log.errand() else { return (None, None) };
    let answer = log.events().chain(last).rev().find_map(|event| match event {
        Event::Assistant(said) => Some(said.text.as_str()),
        _ => None,
    });
    let is_silence = |answer: &&str| {
        errand.job != Job::Subagent && SILENCE.contains(&text::normalize(answer).trim_matches(['.', '*', '`', '"']))
    };
    // Nobody can say "continue" to it.
    let fault = notice.map(|notice| notice.split(" Say \"continue\"").next().unwrap_or(notice));
    let fault = fault.map(|fault| format!("Work in the background did not finish. {fault}"));
    let words = [answer.filter(|answer| !is_silence(answer)), fault.as_deref()]
        .into_iter()
        .flatten()
        .collect::<Vec<_>>()
        .join("\n\n");
    let report =
        word_from_errand(log, "report", words.trim()).filter(|_| outcome != Outcome::Stopped && !words.is_empty());
    (report, Some(Event::Closed { reason: CloseReason::Finished }))
}
