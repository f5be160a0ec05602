//! Text in a form that can be searched, which knows where each of its letters came from.

use std::ops::Range;
use std::sync::LazyLock;

use crab_recall::fold;
use encoding_rs::WINDOWS_1252;
use regex::Regex;
use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};

/// Those of JSON, HTML, URLs and RTF.
static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?i-u)\\ud[89ab][0-9a-f]{2}\\u[0-9a-f]{4}|\\u[0-9a-f]{4}|\\'[0-9a-f]{2}|(?-i:\\[nrt"/\\])|&#?\w{1,31};|(?:%[0-9a-f]{2})+"#;
    Regex::new(pattern).expect("a valid pattern")
});

#[derive(Default)]
pub struct View {
    pub text: String,
    /// For each of its bytes.
    origins: Vec<Range<usize>>,
}

impl View {
    fn push(&mut self, character: char, origin: Range<usize>) {
        self.text.push(character);
        self.origins.resize(self.text.len(), origin);
    }

    fn copy(&mut self, text: &str, start: usize) {
        text.char_indices().for_each(|(at, it)| self.push(it, start + at..start + at + it.len_utf8()));
    }

    /// Where a part that is not empty came from.
    pub fn origin(&self, part: &Range<usize>) -> Range<usize> {
        self.origins[part.start].start..self.origins[part.end - 1].end
    }

    /// The letter or escape in the original that holds this byte of it.
    pub fn unit_at(&self, byte: usize) -> Option<&Range<usize>> {
        self.origins.get(self.origins.partition_point(|origin| origin.end <= byte))
    }

    /// Any bytes. Those that are not UTF-8 are read as Windows-1252.
    pub fn of_bytes(bytes: &[u8]) -> Self {
        let (mut view, mut at) = (Self::default(), 0);
        for chunk in bytes.utf8_chunks() {
            view.copy(chunk.valid(), at);
            at += chunk.valid().len();
            for character in WINDOWS_1252.decode_without_bom_handling(chunk.invalid()).0.chars() {
                view.push(character, at..at + 1);
                at += 1;
            }
        }
        view
    }

    /// Nothing if it holds no escape.
    pub fn unescaped(text: &str) -> Option<Self> {
        let (mut view, mut done) = (Self::default(), 0);
        for escape in ESCAPE.find_iter(text) {
            let Some(meant) = Self::meant_by(escape.as_str()) else { continue };
            view.copy(text.get(done..escape.start())?, done);
            for (at, character) in meant.text.char_indices() {
                view.push(character, escape.start() + meant.origins[at].start..escape.start() + meant.origins[at].end);
            }
            done = escape.end();
        }
        view.copy(text.get(done..).filter(|_| done > 0)?, done);
        Some(view)
    }

    fn meant_by(escape: &str) -> Option<Self> {
        if let Some(digits) = escape.strip_prefix('%').or(escape.strip_prefix("\\'")) {
            let mut view = Self::of_bytes(&hex::decode(digits.replace('%', "")).ok()?);
            let width = if escape.starts_with('%') { 3 } else { 4 };
            view.origins.iter_mut().for_each(|origin| *origin = origin.start * width..origin.end * width);
            return Some(view);
        }
        let text = match escape.starts_with('&') {
            true => html_escape::decode_html_entities(escape).into_owned(),
            false => serde_json::from_str(&format!("\"{escape}\"")).ok()?,
        };
        (text != escape).then(|| Self { origins: vec![0..escape.len(); text.len()], text })
    }

    /// Folded letters and digits, with one space between words.
    pub fn levelled(text: &str) -> Self {
        let mut view = Self::default();
        level(text, |character, origin| match character {
            Some(character) => view.push(character, origin),
            None => view.origins.last_mut().into_iter().for_each(|last| last.end = origin.end),
        });
        view
    }
}

/// The text of [`View::levelled`] alone, which is quicker.
pub fn folded(text: &str) -> String {
    let mut folded = String::with_capacity(text.len());
    level(text, |character, _| folded.extend(character));
    folded.trim().to_owned()
}

/// `put` gets no character for an accent, which belongs to the letter before it.
fn level(text: &str, mut put: impl FnMut(Option<char>, Range<usize>)) {
    let mut follows_space = false;
    for (at, character) in text.char_indices() {
        let (origin, was_space) = (at..at + character.len_utf8(), std::mem::take(&mut follows_space));
        if character.is_ascii_alphanumeric() {
            put(Some(character.to_ascii_lowercase()), origin);
        } else if !character.is_ascii() && is_combining_mark(character) && character < '\u{700}' {
            put(None, origin);
        } else if !character.is_ascii() && (character.is_alphanumeric() || is_combining_mark(character)) {
            fold(character.encode_utf8(&mut [0; 4])).nfd().for_each(|part| put(Some(part), origin.clone()));
        } else {
            follows_space = true;
            if !was_space {
                put(Some(' '), origin);
            }
        }
    }
}
