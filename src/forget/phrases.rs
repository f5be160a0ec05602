//! Finds words again whatever their case, accents, spacing and punctuation.

use std::ops::Range;

use regex::Regex;

use crate::notebook::BLANK;
use crate::recall::fold;

/// A shorter phrase must end where a word does, or "Martin" would take "martini" with it.
const MAY_BE_INFLECTED: usize = 10;
/// A number this long is the same number however it is grouped.
const LONG_NUMBER: usize = 6;

/// Each phrase, folded, and the pattern that finds it in levelled text.
pub struct Phrases(Vec<(String, Regex)>);

/// Folded letters and digits with one space between words, and for each of its bytes the place in `text`.
fn levelled(text: &str) -> (String, Vec<Range<usize>>) {
    let (mut level, mut places) = (String::with_capacity(text.len()), Vec::<Range<usize>>::with_capacity(text.len()));
    for (at, character) in text.char_indices() {
        let place = at..at + character.len_utf8();
        let is_escaped_space = (1..=2).any(|back| text.get(at.saturating_sub(back)..at + 3 - back) == Some("%20"));
        if is_escaped_space {
            continue;
        } else if character.is_ascii_alphanumeric() {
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

/// A folded phrase holds no character that means anything in a pattern.
fn pattern(phrase: &str) -> Option<Regex> {
    let is_number = phrase.chars().filter(char::is_ascii_digit).count() >= LONG_NUMBER;
    let mut pattern = String::new();
    for character in phrase.chars() {
        let digits = pattern.trim_end().len();
        if is_number && character.is_ascii_digit() && pattern.trim_end().ends_with(|last: char| last.is_ascii_digit()) {
            pattern.replace_range(digits.., " ?");
        }
        pattern.push(character);
    }
    regex::RegexBuilder::new(&pattern).size_limit(usize::MAX).build().ok()
}

/// Whether two characters side by side belong to one word. Scripts from Thai on are written without spaces.
fn is_joined(inside: Option<char>, outside: Option<char>) -> bool {
    inside.zip(outside).is_some_and(|(inside, outside)| {
        let is_spaced = |character: char| character < '\u{e00}' || ('\u{1e00}'..'\u{2000}').contains(&character);
        outside != ' ' && is_spaced(inside) && is_spaced(outside) && inside.is_numeric() == outside.is_numeric()
    })
}

impl Phrases {
    pub fn new<'a>(wordings: impl IntoIterator<Item = &'a str>) -> Self {
        let phrases = wordings.into_iter().map(folded).filter(|phrase| !phrase.is_empty());
        Self(phrases.filter_map(|phrase| pattern(&phrase).map(|pattern| (phrase, pattern))).collect())
    }

    /// Whether they are more than a letter or two, which everything holds.
    pub fn is_telling(&self) -> bool {
        !self.0.is_empty() && self.0.iter().all(|(phrase, _)| phrase.len() >= 3)
    }

    /// Whether words are long enough to mean the same thing wherever they stand.
    pub fn is_distinctive(words: &str) -> bool {
        let folded = folded(words);
        folded.split(' ').count() >= 3 || folded.len() >= 15
    }

    pub fn is_in(&self, text: &str) -> bool {
        !self.places(text).is_empty()
    }

    /// The longer words that hold a phrase, and so are left.
    pub fn longer_words<'t>(&self, text: &'t str) -> Vec<&'t str> {
        let inside = self.matches(text).into_iter().filter(|(_, is_whole)| !is_whole);
        let words = inside.filter_map(|(place, _)| {
            let start = text.get(..place.start)?.trim_end_matches(char::is_alphanumeric).len();
            let rest = text.get(place.end..)?.trim_start_matches(char::is_alphanumeric).len();
            text.get(start..text.len() - rest)
        });
        words.collect()
    }

    /// Each place where a phrase stands, and whether it stands there as words of its own.
    fn matches(&self, text: &str) -> Vec<(Range<usize>, bool)> {
        let (level, places) = levelled(text);
        let mut found = Vec::new();
        for (phrase, pattern) in &self.0 {
            for hit in pattern.find_iter(&level) {
                let (before, after) = (level.split_at(hit.start()).0, level.split_at(hit.end()).1);
                let next = after.strip_prefix('s').unwrap_or(after).chars().next();
                let may_run_on =
                    phrase.chars().filter(|character| character.is_alphabetic()).count() >= MAY_BE_INFLECTED;
                let is_whole = !is_joined(phrase.chars().next(), before.chars().next_back())
                    && (may_run_on || !is_joined(phrase.chars().next_back(), next));
                found.push((places[hit.start()].start..places[hit.end() - 1].end, is_whole));
            }
        }
        found
    }

    fn places(&self, text: &str) -> Vec<Range<usize>> {
        let mut found: Vec<_> =
            self.matches(text).into_iter().filter(|(_, is_whole)| *is_whole).map(|(place, _)| place).collect();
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
