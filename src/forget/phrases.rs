//! Finds words again whatever their case, accents, spacing and punctuation.

use std::ops::Range;

use crate::notebook::BLANK;
use crate::recall::fold;

/// A shorter phrase counts only as a whole word, or "Ana" would take "banana" with it.
const PART_OF_A_WORD: usize = 6;

pub struct Phrases(Vec<String>);

/// Folded letters and digits with one space between words, and for each of its bytes the place in `text`.
fn levelled(text: &str) -> (String, Vec<Range<usize>>) {
    let (mut level, mut places) = (String::with_capacity(text.len()), Vec::<Range<usize>>::with_capacity(text.len()));
    for (at, character) in text.char_indices() {
        let place = at..at + character.len_utf8();
        if character.is_ascii_alphanumeric() {
            level.push(character.to_ascii_lowercase());
        } else if unicode_normalization::char::is_combining_mark(character) && character < '\u{700}' {
            places.last_mut().into_iter().for_each(|last| last.end = place.end);
        } else if character.is_alphanumeric() || unicode_normalization::char::is_combining_mark(character) {
            level.extend(unicode_normalization::UnicodeNormalization::nfd(
                fold(character.encode_utf8(&mut [0; 4])).as_str(),
            ));
        } else if !level.ends_with(' ') {
            level.push(' ');
        }
        places.resize(level.len(), place);
    }
    (level, places)
}

pub fn folded(text: &str) -> String {
    levelled(text).0.trim().to_owned()
}

impl Phrases {
    pub fn new<'a>(wordings: impl IntoIterator<Item = &'a str>) -> Self {
        Self(wordings.into_iter().map(folded).filter(|phrase| !phrase.is_empty()).collect())
    }

    /// Whether they are more than a letter or two, which everything holds.
    pub fn is_telling(&self) -> bool {
        !self.0.is_empty() && self.0.iter().all(|phrase| phrase.len() >= 3)
    }

    /// Whether words are long enough to mean the same thing wherever they stand.
    pub fn is_distinctive(words: &str) -> bool {
        let folded = folded(words);
        folded.split(' ').count() >= 3 || folded.len() >= 15
    }

    pub fn is_in(&self, text: &str) -> bool {
        !self.places(text).is_empty()
    }

    fn places(&self, text: &str) -> Vec<Range<usize>> {
        let (level, places) = levelled(text);
        let mut found = Vec::new();
        for phrase in &self.0 {
            for (start, _) in level.match_indices(phrase.as_str()) {
                let (before, after) = (level.split_at(start).0, level.split_at(start + phrase.len()).1);
                let is_edge = |next: Option<char>| !next.is_some_and(|next| next.is_ascii_alphanumeric());
                let is_whole = is_edge(before.chars().next_back())
                    && is_edge(after.strip_prefix('s').unwrap_or(after).chars().next());
                if is_whole || phrase.len() >= PART_OF_A_WORD {
                    found.push(places[start].start..places[start + phrase.len() - 1].end);
                }
            }
        }
        // The mark itself is nobody's words.
        let marks: Vec<Range<usize>> = text.match_indices(BLANK).map(|(at, _)| at..at + BLANK.len()).collect();
        found.retain(|place| !marks.iter().any(|mark| mark.start <= place.start && place.end <= mark.end));
        found.sort_by_key(|place| place.start);
        found
    }

    pub fn blank(&self, text: &str) -> String {
        let (mut blanked, mut done) = (String::new(), 0);
        for place in self.places(text) {
            if place.start >= done {
                blanked.extend([text.get(done..place.start).unwrap_or_default(), BLANK]);
            }
            done = done.max(place.end);
        }
        blanked + text.get(done..).unwrap_or_default()
    }
}
