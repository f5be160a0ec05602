//! A session's speech as lines that fit any model. Recalled text, tools and scratchpads are not in it.

use crab_model::Profile;
use crab_store::session::{Log, Speaker, Step};
use crab_store::text;
use serde::Serialize;

/// Logged results count lines, so this must not change.
const LINE_TOKENS: usize = 400;
/// Left for a step's instructions and examples.
const INSTRUCTION_TOKENS: usize = 2400;
/// Models miss more, and their answers get cut off, when given more than this at once.
const MAX_PIECE_TOKENS: usize = 6000;
/// Of a long forwarded document only the start is read for notes to propose.
const OUTSIDE_LINES: usize = 8;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Voice {
    Owner,
    Assistant,
    Outside,
}

#[derive(Clone, Serialize)]
pub(super) struct Line {
    #[serde(skip)]
    pub voice: Voice,
    pub speaker: String,
    pub text: String,
}

/// All of the owner's words, and the start of each reply.
///
/// Only the journal sees what the assistant wrote after reading outside content, and its entry is
/// marked for that. Distilling gets forwarded text last, in pieces of its own.
pub(super) fn lines(log: &Log, step: Step) -> Vec<Line> {
    let mut lines = Vec::new();
    let mut add = |voice, speaker: &str, said: &str, most| {
        let parts = text::pieces(said, LINE_TOKENS).into_iter().take(most);
        lines.extend(parts.map(|part| Line { voice, speaker: speaker.into(), text: part.trim().into() }));
    };
    for said in log.speech().filter(|said| step == Step::Journal || !said.outside) {
        match said.speaker {
            Speaker::Owner => add(Voice::Owner, "Owner", said.text, usize::MAX),
            // Like a reply, it says what the owner is answering, and nothing is quoted from it.
            Speaker::Other => add(Voice::Assistant, said.name.unwrap_or_default(), said.text, usize::MAX),
            Speaker::Assistant => add(Voice::Assistant, "Assistant", said.text, 1),
        }
    }
    for (_, message) in log.messages().filter(|_| step == Step::Distill) {
        add(Voice::Outside, "Forwarded", message.outside.as_deref().unwrap_or_default(), OUTSIDE_LINES);
    }
    lines
}

/// How many of these lines make the next piece: at least one. A journal entry tells of a session as a whole.
pub(super) fn fitting(lines: &[Line], model: &Profile, step: Step) -> usize {
    let budget = model.room().saturating_sub(INSTRUCTION_TOKENS).min(MAX_PIECE_TOKENS);
    let is_outside = |line: &Line| line.voice == Voice::Outside;
    let (mut spent, mut messages) = (0, 0);
    let fits = lines.iter().take_while(|line| {
        spent += text::tokens(&line.text) + 5;
        messages += usize::from(line.voice != Voice::Assistant && step != Step::Journal);
        spent <= budget && messages <= model.batch && is_outside(line) == is_outside(&lines[0])
    });
    fits.count().max(1)
}
