//! What to change in a request that was refused, and making that change in any format's body.

use std::time::Duration;

use serde_json::Value;

use super::errors::Fault;
use super::json::remove;
use crate::lessons::{DAY, HOUR, Lack, Lesson};
use crate::wordings::{self, Meaning, REASONING, STORE, Words};
use crate::{Message, ModelError, Request, Trouble};

/// Where the formats put the output limit.
const LIMITS: [&str; 5] = [
    "/max_tokens",
    "/max_completion_tokens",
    "/max_output_tokens",
    "/generationConfig/maxOutputTokens",
    "/options/num_predict",
];
/// With room for fewer tokens than this, an answer is not worth asking for.
const LEAST_ANSWER: usize = 256;
/// Kept free where a provider has counted the prompt, since some counts are rough.
const MARGIN: usize = 64;

pub enum Remedy {
    /// Worth remembering for this long, if the request then works.
    Try(Lesson, Duration),
    /// The prompt leaves room for an answer of so many tokens.
    Fit(usize),
}

pub fn remedy(Fault { error, words }: &Fault, request: &Request, body: &Value) -> Option<Remedy> {
    let sent = limit_in(body);
    let lower = |most: usize, lasting| {
        (LEAST_ANSWER..sent).contains(&most).then_some(Remedy::Try(Lesson::Answer(most), lasting))
    };
    if words.mean(Meaning::Affords) {
        // What it affords falls with each call.
        let most = words.number(Meaning::Affords, "most").unwrap_or(sent / 3);
        return lower((most / 4 * 3).max(LEAST_ANSWER), HOUR).filter(|_| (LEAST_ANSWER..sent).contains(&most));
    }
    if words.mean(Meaning::AnswerTooLong) {
        let under = || words.number(Meaning::AnswerTooLong, "under")?.checked_sub(1);
        return lower(words.number(Meaning::AnswerTooLong, "most").or_else(under)?, DAY);
    }
    let stated = words.numbers().filter(|it| (LEAST_ANSWER..sent).contains(it) && !(400..=503).contains(it)).max();
    match error {
        ModelError::Overflow(_) if let Some(most) = words.number(Meaning::Holds, "most") => {
            let room = most.saturating_sub(prompt_size(words, request, sent)?.saturating_add(MARGIN));
            return (2 * LEAST_ANSWER..sent).contains(&room).then_some(Remedy::Fit(room.min(sent / 4 * 3)));
        }
        // With no sizes given, the larger of prompt and answer gives way.
        ModelError::Overflow(_) if words.mean(Meaning::Full) || words.mean(Meaning::OverAllowance) => {
            let is_answer = (words.mean(Meaning::Limit) || !words.mean(Meaning::Full)) && sent > request.tokens();
            return lower(stated.unwrap_or(sent / 4), HOUR).filter(|_| is_answer);
        }
        ModelError::Rejected(_) | ModelError::Overflow(_) => {}
        // Proxies, and errors within a stream, give no telling status.
        _ if error.is(Trouble::Breakdown) && (words.mean(Meaning::Unsupported) || stated.is_some()) => {}
        _ => return None,
    }
    let replays = request.messages.iter().any(|it| matches!(it, Message::Assistant { reasoning: Some(_), .. }));
    let is_about_history = replays && words.mean(Meaning::Lacks(Lack::Replay));
    let without = |name: &str, places: &[&str], lasting| {
        let is_sent = places.iter().any(|place| remove(&mut body.clone(), place));
        (is_sent && !(name == REASONING && is_about_history))
            .then(|| Remedy::Try(Lesson::Without(name.into()), lasting))
    };
    let named = words.named().into_iter().find_map(|named| match named {
        // Without it the provider may keep the conversation, so a mere mention is not enough.
        Meaning::Field(STORE, _) if !words.mean(Meaning::Unsupported) => None,
        Meaning::Field(name, places) => without(name, places, DAY),
        _ if stated.is_none() && sent > 0 && words.mean(Meaning::Unsupported) => {
            let has_other_name = LIMITS[..2].iter().any(|place| body.pointer(place).is_some());
            Some(Remedy::Try(if has_other_name { Lesson::OtherLimitName } else { Lesson::NoLimit }, DAY))
        }
        _ => lower(stated.unwrap_or(sent / 4), DAY),
    });
    // Reasoning and temperature are the likeliest.
    let guess = || wordings::fields().take(2).find_map(|(name, places)| without(name, places, HOUR));
    named.or_else(|| words.mean(Meaning::Vague).then(guess)?)
}

/// 0 if there is none.
pub fn limit_in(body: &Value) -> usize {
    LIMITS.iter().find_map(|place| body.pointer(place)?.as_u64()).unwrap_or_default() as usize
}

/// Nothing, if the provider's words suggest that the output limit did not count.
fn prompt_size(words: &Words, request: &Request, sent: usize) -> Option<usize> {
    let asked = || words.number(Meaning::Counted, "asked").map(|asked| asked.checked_sub(sent).unwrap_or(asked));
    // What else an allowance counts is not documented, so a rest far above the prompt's size is not believed.
    let believed = if words.mean(Meaning::OverAllowance) { 2 * request.tokens() + LEAST_ANSWER } else { usize::MAX };
    let guess = || words.mean(Meaning::Limit).then(|| request.tokens());
    words.number(Meaning::Counted, "prompt").or_else(|| Some(asked()?.min(believed))).or_else(guess)
}

/// `most` also bounds an output limit among the owner's `options`.
pub fn apply(lessons: &[Lesson], most: usize, body: &mut Value) {
    for place in LIMITS {
        if let Some(limit) = body.pointer_mut(place).filter(|limit| limit.as_u64() > Some(most as u64)) {
            *limit = most.into();
        }
    }
    for lesson in lessons {
        let places = match lesson {
            Lesson::Without(field) => wordings::fields().find(|(name, _)| name == field).unwrap_or_default().1,
            Lesson::NoLimit => &LIMITS,
            _ => &[],
        };
        for place in places {
            remove(body, place);
        }
    }
    if lessons.contains(&Lesson::OtherLimitName) {
        let [old, new] = ["max_tokens", "max_completion_tokens"];
        let (from, to) = if body.get(old).is_some() { (old, new) } else { (new, old) };
        if let Some(limit) = body.as_object_mut().and_then(|fields| fields.shift_remove(from)) {
            body[to] = limit;
        }
    }
}
