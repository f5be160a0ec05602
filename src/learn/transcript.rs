//! A session's speech as lines that fit any model. Recalled text, tools and scratchpads are not in it.

use anyhow::Result;
use serde::Serialize;

use super::Piece;
use crate::clock::Clock;
use crate::model::{Message, ModelError, Request};
use crate::session::{Log, Speaker};
use crate::text;

/// Logged results count lines, so this must not change.
const LINE_TOKENS: usize = 400;
/// Left for a step's instructions.
const INSTRUCTION_TOKENS: usize = 1200;
/// Models miss more, and their answers get cut off, when given more than this at once.
const MAX_PIECE_TOKENS: usize = 6000;

#[derive(Clone, Serialize)]
pub(super) struct Line {
    #[serde(skip)]
    pub is_owner: bool,
    speaker: String,
    day: Option<String>,
    pub text: String,
}

/// All of the owner's words, and the start of each reply.
pub(super) fn lines(log: &Log, clock: &Clock, with_outside: bool) -> Vec<Line> {
    let mut lines = Vec::new();
    for utterance in log.speech().filter(|utterance| with_outside || !utterance.outside) {
        let is_owner = utterance.speaker == Speaker::Owner;
        let speaker = utterance.name.unwrap_or(if is_owner { "Owner" } else { "Assistant" });
        let day = clock.local(utterance.time).strftime("%A %Y-%m-%d").to_string();
        let parts = text::pieces(utterance.text, LINE_TOKENS).into_iter().take(if is_owner { usize::MAX } else { 1 });
        lines.extend(parts.map(|part| Line {
            is_owner,
            speaker: speaker.into(),
            day: Some(day.clone()),
            text: part.trim().into(),
        }));
    }
    lines
}

/// How many of these lines make the next piece: at least one.
pub(super) fn fitting(lines: &[Line], room: usize) -> usize {
    let budget = room.saturating_sub(INSTRUCTION_TOKENS).min(MAX_PIECE_TOKENS);
    let mut spent = 0;
    let fits = lines.iter().take_while(|line| {
        spent += text::tokens(&line.text) + 5;
        spent <= budget
    });
    fits.count().max(1)
}

impl Piece<'_> {
    /// A request with `prompts/<name>.md` as its instructions, and this piece as its text.
    pub(super) fn request(&self, name: &str, values: impl Serialize) -> Result<Request, ModelError> {
        let mut day = None;
        let mut lines = self.lines.to_vec();
        for line in &mut lines {
            let previous = std::mem::replace(&mut day, line.day.clone());
            line.day.take_if(|day| previous.as_ref() == Some(day));
        }
        let transcript = self.prompt("transcript", serde_json::json!({ "lines": lines }))?;
        Ok(Request {
            system: self.prompt(name, values)?,
            messages: vec![Message::user(transcript)],
            ..Request::default()
        })
    }

    pub(super) fn prompt(&self, name: &str, values: impl Serialize) -> Result<String, ModelError> {
        self.services.workspace.prompt(name, values).map_err(|error| ModelError::Rejected(format!("{error:#}")))
    }

    pub(super) fn owners_words(&self) -> impl Iterator<Item = &str> {
        self.lines.iter().filter(|line| line.is_owner).map(|line| line.text.as_str())
    }
}
