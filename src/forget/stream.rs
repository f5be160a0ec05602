//! Finding and blanking words in a file of any size, a window at a time. All other bytes stay as they are.

use std::io::{self, Read, Write};
use std::ops::Range;
use std::path::Path;

use crab_store::memory::erasure::{Spans, merged};
use crab_store::text::BLANK;

use super::findings::excerpt;
use super::syntax::{Class, Scanner, Syntax};
use super::view::View;
use super::words::Words;

const WINDOW: usize = 128 * 1024;
/// Kept from the window before, to tell where a word starts.
const BEHIND: usize = 256;
/// The most bytes that one letter takes when it is escaped twice, or has tags around it.
const SPREAD: usize = 32;
const LEAST_AHEAD: usize = 4096;

#[derive(Default)]
pub struct Found {
    /// How many places can be blanked.
    pub places: usize,
    /// They also stand where blanking would break the file.
    pub is_left: bool,
    pub is_binary: bool,
    pub is_code: bool,
    /// The text around the first place.
    pub excerpt: String,
}

/// Copies `from` to `to` with the words blanked. `name` tells its syntax.
pub fn copy(name: &Path, from: impl Read, mut to: impl Write, words: &Words) -> io::Result<Found> {
    let mut from = encoding_rs_io::DecodeReaderBytesBuilder::new().utf8_passthru(true).build(from);
    let ahead = LEAST_AHEAD + words.phrases.longest() * SPREAD;
    let (sieve, mut scanner, mut found) = (words.phrases.sieve(), Scanner::default(), Found::default());
    let (mut bytes, mut classes, mut syntax, mut done) = (Vec::new(), Vec::new(), None, 0);
    loop {
        let is_last = from.by_ref().take((WINDOW + ahead) as u64).read_to_end(&mut bytes)? < WINDOW + ahead;
        let syntax = *syntax.get_or_insert_with(|| Syntax::of(name, &bytes));
        (found.is_binary, found.is_code) = (syntax == Syntax::Binary, syntax == Syntax::Code);
        if matches!(syntax, Syntax::Json | Syntax::Settings | Syntax::Markup) {
            classes.extend(bytes[classes.len()..].iter().map(|byte| scanner.class(syntax, *byte)));
        }
        let may_hide = || !bytes.is_ascii() || b"\\%&<[".iter().any(|sign| bytes.contains(sign));
        let end = if is_last { bytes.len() } else { bytes.len() - ahead };
        if sieve.is_match(&bytes) || (!found.is_binary && may_hide()) {
            classes.resize_with(bytes.len(), || scanner.class(syntax, 0));
            let (spans, is_left) = Window { bytes: &bytes, classes: &classes, syntax }.spans(words, done..end);
            found.is_left |= is_left;
            for span in spans {
                if found.places == 0 {
                    let parts = [0..span.start, span.clone(), span.end..bytes.len()];
                    let [before, own, after] = parts.map(|part| View::of_bytes(&bytes[part]).text);
                    found.excerpt = excerpt(&before, &own, &after);
                }
                to.write_all(&bytes[done..span.start]).and_then(|()| to.write_all(BLANK.as_bytes()))?;
                (done, found.places) = (span.end, found.places + 1);
            }
        }
        to.write_all(&bytes[done..end.max(done)])?;
        // Such a file is only ever searched.
        if is_last || (found.is_left && (found.is_binary || found.is_code)) {
            return Ok(found);
        }
        let passed = end.max(done) - BEHIND;
        bytes.drain(..passed);
        classes.drain(..passed.min(classes.len()));
        done = BEHIND;
    }
}

struct Window<'a> {
    bytes: &'a [u8],
    classes: &'a [Class],
    syntax: Syntax,
}

impl Window<'_> {
    /// What is to be blanked of the places that start `within`, and whether any must be left.
    fn spans(&self, words: &Words, within: Range<usize>) -> (Spans, bool) {
        let in_text =
            |text: &str| if self.syntax == Syntax::Markdown { words.in_markdown(text) } else { words.in_text(text) };
        let find = |bytes: &[u8]| match str::from_utf8(bytes) {
            Ok(text) => in_text(text),
            Err(_) => {
                let view = View::of_bytes(bytes);
                in_text(&view.text).iter().map(|span| view.origin(span)).collect()
            }
        };
        let (mut spans, mut is_left) = (Spans::new(), false);
        for place in find(self.bytes).into_iter().filter(|place| within.contains(&place.start)) {
            if self.runs(place.clone(), &[Class::Structure]).is_empty() && self.is_content(&place) {
                spans.extend(self.runs(place, &[Class::Text, Class::Attribute]));
            } else {
                is_left = true;
            }
        }
        // As a reader sees it, tags may stand inside a word.
        if self.syntax == Syntax::Markup {
            let is_seen = |at: &usize| matches!(self.classes[*at], Class::Text | Class::Break);
            let seen: Vec<usize> = (0..self.bytes.len()).filter(is_seen).collect();
            let text: Vec<u8> = seen.iter().map(|at| self.bytes[*at]).collect();
            let places = find(&text).into_iter().map(|place| seen[place.start]..seen[place.end - 1] + 1);
            spans.extend(places.filter(|it| within.contains(&it.start)).flat_map(|it| self.runs(it, &[Class::Text])));
        }
        (merged(spans), is_left)
    }

    /// The stretches of a place that are of these classes and hold a letter.
    fn runs(&self, place: Range<usize>, wanted: &[Class]) -> Spans {
        let mut end = place.start;
        let runs = self.classes[place].chunk_by(|a, b| a == b).filter_map(|run| {
            end += run.len();
            let (is_letter, run) = (|byte: &u8| byte.is_ascii_alphanumeric() || !byte.is_ascii(), end - run.len()..end);
            (wanted.contains(&self.classes[run.start]) && self.bytes[run.clone()].iter().any(is_letter)).then_some(run)
        });
        runs.collect()
    }

    /// A setting's value is a single word, and the name of a file or a search is not.
    fn is_content(&self, place: &Range<usize>) -> bool {
        let is_text = |at: &usize| self.classes[*at] == Class::Text;
        let string =
            (0..place.start).rev().take_while(is_text).chain((place.start..self.bytes.len()).take_while(is_text));
        self.syntax != Syntax::Settings || string.take(LEAST_AHEAD).any(|at| b" ./".contains(&self.bytes[at]))
    }
}
