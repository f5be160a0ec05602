//! The messages so far, in the shape that every format starts from.

use serde_json::{Value, json};

use crate::{Message, Request};

/// Stands where a vendor refuses to be sent nothing.
const NOTHING: &str = "(empty)";
/// Stands for the signature that Gemini's models want on a call, where another model made it.
pub const UNSIGNED: &str = "skip_thought_signature_validator";

/// The history as every vendor takes it, whoever wrote it: it starts and ends on the user's side, no
/// message is empty, and each call has a legal id and name, and an object for its arguments.
pub fn history(request: &Request) -> Vec<Message> {
    let legal = |name: &mut String| {
        let plain =
            name.chars().map(|letter| if letter.is_ascii_alphanumeric() || letter == '-' { letter } else { '_' });
        *name = plain.take(64).collect();
    };
    let mut messages = request.messages.clone();
    messages.retain(|message| {
        !matches!(message, Message::Assistant { text, calls, .. } if text.trim().is_empty() && calls.is_empty())
    });
    for message in &mut messages {
        match message {
            Message::User { text, .. } | Message::Result { text, .. } if text.trim().is_empty() => {
                *text = NOTHING.into()
            }
            _ => {}
        }
        match message {
            Message::Assistant { calls, .. } => calls.iter_mut().for_each(|call| {
                [&mut call.id, &mut call.name].into_iter().for_each(legal);
                if !call.arguments.is_object() {
                    call.arguments = json!({});
                }
            }),
            Message::Result { call, name, .. } => [call, name].into_iter().for_each(legal),
            Message::User { .. } => {}
        }
    }
    if !matches!(messages.first(), Some(Message::User { .. })) {
        messages.insert(0, Message::user(NOTHING));
    }
    if matches!(messages.last(), Some(Message::Assistant { .. })) {
        messages.push(Message::user(NOTHING));
    }
    messages
}

/// The messages as parts, with neighbours from one side joined. True marks the model's side.
pub fn turns(history: &[Message], parts: fn(&Message) -> Vec<Value>) -> Vec<(bool, Vec<Value>)> {
    let by_model = |message: &Message| matches!(message, Message::Assistant { .. });
    let runs = history.chunk_by(|one, next| by_model(one) == by_model(next));
    runs.map(|run| (by_model(&run[0]), run.iter().flat_map(parts).collect())).collect()
}
