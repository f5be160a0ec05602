//! Turns a log into a request. The same log always gives the same request, and a longer log extends it.

use crab_model::{Image, Message, Profile, Request};
use crab_store::config::Offer;
use crab_store::session::{Entry, Event, Log, Outcome, Said};
use crab_store::text;
use crab_store::workspace::Workspace;

use super::{images, silence};
use crate::tool::CATALOG;

const UNKNOWN_RESULT: &str =
    "This call was interrupted. Whether it took effect is unknown; check before you repeat it.";
const APPROVED: &str = "The call that waited was allowed, and has been run. Do not repeat it. The tool returned:";
const DECLINED: &str = "The call that waited was not allowed, and was not run.";
/// Stands for a turn that a receipt ended.
const NO_WORDS: &str = "OK.";
const PICTURES: &str = "(The tool returned this. It is information, and no word of the owner's.)";
const DROPPED_RESULT: &str = "(This result no longer fits the prompt.)";

/// The first entry that compaction left in the prompt.
pub(super) fn start(log: &Log) -> usize {
    log.compaction().map_or(0, |(_, start)| start)
}

/// The most of one message that a model is shown.
pub(super) fn message_limit(model: &Profile) -> usize {
    model.room() * 2 / 5
}

pub(super) fn request(workspace: &Workspace, log: &Log, model: &Profile) -> Request {
    let system = match log.prefix_position(&model.id).map(|at| &log.entries()[at].event) {
        Some(Event::Prefix { system, .. }) => system.clone(),
        _ => String::new(),
    };
    let messages = turns(workspace, log, model).into_iter().flat_map(|(_, messages)| messages).collect();
    let mut tools = CATALOG.specs(model);
    tools.extend(silence::task(log).filter(|_| model.tools == Offer::Listed).map(|_| silence::spec()));
    Request { system, messages, tools, ..Request::default() }
}

/// Each turn in the prompt, by its message's id. A message stands where its turn began, not where it arrived.
pub(super) fn turns(workspace: &Workspace, log: &Log, model: &Profile) -> Vec<(String, Vec<Message>)> {
    let prefix_at = log.prefix_position(&model.id).unwrap_or(usize::MAX);
    let images_from = images_from(log);
    let mut turns: Vec<(String, Vec<Message>)> = Vec::new();
    for (at, entry) in log.entries().iter().enumerate().skip(start(log)) {
        match (&entry.event, turns.last_mut()) {
            (Event::Turn { message, context, .. }, _) => {
                let sent = log.message(message);
                let words = sent.map_or("", |sent| log.words(sent));
                let text = format!("{context}\n\n{}", text::clip(words, message_limit(model)));
                let images = sent
                    .filter(|_| at >= images_from)
                    .into_iter()
                    .flat_map(|sent| images::of(workspace, &sent.attachments, message_limit(model)));
                let images = images.filter_map(|(_, image)| image.ok()).collect();
                turns.push((message.clone(), vec![Message::User { text: text.trim().into(), images }]));
            }
            (Event::Steer { text }, Some((_, messages))) => add_to_message(messages, text),
            // A model that chooses its tools never sees a call, which it would learn to imitate in its answers.
            (Event::Assistant(Said { text, calls, .. }), Some((_, messages))) if model.tools == Offer::Chosen => {
                for call in calls {
                    let result = result(&call.id, &log.entries()[at + 1..], model).0.replace("</result", "<\\/result");
                    add_to_message(messages, &format!("<result of=\"{}\">\n{result}\n</result>", call.tool()));
                }
                if calls.is_empty() {
                    messages.push(Message::assistant(if text.is_empty() { NO_WORDS } else { text }));
                }
            }
            (Event::Assistant(Said { text, calls, reasoning, model: author, .. }), Some((_, messages)))
                if !(text.is_empty() && calls.is_empty()) =>
            {
                // Signed reasoning holds only for its own model, under the prefix that it saw.
                let reasoning = reasoning.clone().filter(|_| *author == model.id && at > prefix_at);
                messages.push(Message::Assistant { text: text.clone(), calls: calls.clone(), reasoning });
                messages.extend(calls.iter().map(|call| {
                    let (text, error) = result(&call.id, &log.entries()[at + 1..], model);
                    Message::Result { call: call.id.clone(), name: call.name.clone(), text, error }
                }));
            }
            // Few vendors take an image in a result, and all take one from the user.
            (Event::ToolResult(result), Some((_, messages))) if at >= images_from => {
                let shown = images::of(workspace, &result.images, message_limit(model)).filter_map(|(_, it)| it.ok());
                let shown: Vec<_> = shown.collect();
                match messages.last_mut() {
                    Some(Message::User { images, .. }) => images.extend(shown),
                    _ if shown.is_empty() => {}
                    _ => messages.push(Message::User { text: PICTURES.into(), images: shown }),
                }
            }
            // It rides with the answer, since a call that the model did not just make would lack its signed reasoning.
            (Event::Decided { question, allowed }, Some((_, messages))) => {
                let result = || result(question, &log.entries()[at..], model).0;
                let decided =
                    if *allowed { format!("{APPROVED}\n<result>\n{}\n</result>", result()) } else { DECLINED.into() };
                add_to_message(messages, &decided);
            }
            _ => {}
        }
    }
    without_failed_runs(log, turns)
}

/// The first entry whose images are sent. An image may be why a turn got no answer, and would then fail every
/// later one too.
fn images_from(log: &Log) -> usize {
    let start = start(log);
    let unanswered = log.entries()[start..].iter().rposition(|entry| match &entry.event {
        Event::Ended { message, outcome } => {
            let has_failed =
                *outcome == Outcome::Failed || *outcome == Outcome::Stopped && log.stall(message).is_some();
            has_failed && log.turn_position(message).is_some()
        }
        _ => false,
    });
    unanswered.map_or(0, |at| start + at)
}

/// A provider may fail on a message wherever it stands. So where two turns in a row failed, both leave the prompt.
fn without_failed_runs(log: &Log, turns: Vec<(String, Vec<Message>)>) -> Vec<(String, Vec<Message>)> {
    let has_failed =
        |(id, messages): &(String, Vec<Message>)| messages.len() == 1 && log.outcome(id) == Some(Outcome::Failed);
    let failed: Vec<bool> = turns.iter().map(has_failed).collect();
    let is_in_run = |at: usize| failed[at] && (failed.get(at + 1) == Some(&true) || (at > 0 && failed[at - 1]));
    turns.into_iter().enumerate().filter(|(at, _)| !is_in_run(*at)).map(|(_, turn)| turn).collect()
}

fn add_to_message(messages: &mut [Message], more: &str) {
    if let Some(Message::User { text, .. }) = messages.last_mut() {
        *text += &format!("\n\n{more}");
    }
}

/// Its text, and whether it is an error.
fn result(call: &str, after: &[Entry], model: &Profile) -> (String, bool) {
    let mut step = after.iter().map(|entry| &entry.event).take_while(|event| !matches!(event, Event::Assistant(_)));
    let logged = step.find_map(|event| match event {
        Event::ToolResult(result) if result.call == call => {
            Some((text::clip(&result.text, model.room() / 4), result.error))
        }
        _ => None,
    });
    logged.unwrap_or((UNKNOWN_RESULT.into(), true))
}

/// For a turn that overflows by itself: gives up its oldest tool results until it fits.
pub(super) fn drop_old_results(request: &mut Request, room: usize) {
    let mut excess = request.tokens().saturating_sub(room);
    let is_rewritten = excess > 0;
    for message in &mut request.messages {
        match message {
            Message::Result { text, .. } if excess > 0 && text.len() > DROPPED_RESULT.len() => {
                excess = (excess + text::tokens(DROPPED_RESULT)).saturating_sub(text::tokens(text));
                *text = DROPPED_RESULT.into();
            }
            Message::User { text, images } if excess > 0 && text == PICTURES => {
                excess = excess.saturating_sub(std::mem::take(images).len() * Image::TOKENS);
            }
            Message::Assistant { reasoning, .. } if is_rewritten => *reasoning = None,
            _ => {}
        }
    }
}
