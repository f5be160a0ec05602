//! Where words stood in a text, and how that text is known again without them.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::text::BLANK;

/// Places in a text, in bytes.
pub type Spans = Vec<Range<usize>>;

/// In order, with those that overlap made one.
pub fn merged(mut spans: Spans) -> Spans {
    spans.sort_by_key(|span| span.start);
    spans.dedup_by(|next, last| {
        let overlaps = next.start < last.end;
        last.end = if overlaps { last.end.max(next.end) } else { last.end };
        overlaps
    });
    spans
}

pub fn blank(text: &str, spans: &[Range<usize>]) -> String {
    let (mut blanked, mut done) = (String::new(), 0);
    for span in spans {
        blanked.extend([text.get(done..span.start).unwrap_or_default(), BLANK]);
        done = span.end;
    }
    blanked + text.get(done..).unwrap_or_default()
}

/// Stands for the lengths of a text's words and the ASCII signs between them. No letter or digit goes into it.
pub(super) fn shape(text: &str) -> String {
    let is_sign = |byte: &u8| byte.is_ascii() && !byte.is_ascii_alphanumeric();
    let outline: Vec<u8> = text.bytes().map(|byte| if is_sign(&byte) { byte } else { b'a' }).collect();
    hex::encode(&Sha256::digest(outline)[..6])
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Cut {
    /// Of the text before it.
    pub(super) length: usize,
    shape: String,
    pub(super) spans: Spans,
    /// How many the text has after it.
    pub(super) blanks: usize,
}

impl Cut {
    pub fn new(text: &str, spans: Spans) -> Self {
        Self { length: text.len(), shape: shape(text), blanks: blank(text, &spans).matches(BLANK).count(), spans }
    }

    /// Whether `text` looks like the one that was cut.
    pub(super) fn fits(&self, text: &str) -> bool {
        let is_between_letters = |span: &Range<usize>| text.get(span.clone()).is_some();
        text.len() == self.length && shape(text) == self.shape && self.spans.iter().all(is_between_letters)
    }

    pub(super) fn made_in(&self, text: &str) -> Option<String> {
        self.fits(text).then(|| blank(text, &self.spans))
    }
}
