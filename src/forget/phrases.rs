//! Finds words again whatever their case, accents, spacing, punctuation and escaping.

use std::ops::Range;
use std::sync::{Arc, LazyLock, OnceLock};

use crab_store::memory::erasure::{Spans, blank, merged};
use crab_store::text::BLANK;
use regex::{Regex, RegexBuilder};

use super::view::{View, folded};
use crate::notebook::Person;

/// A shorter phrase must end where a word does, or "Martin" would take "martini" with it.
const MAY_BE_INFLECTED: usize = 10;
/// A number this long is the same number however it is grouped.
const LONG_NUMBER: usize = 6;
/// A URL in JSON is escaped twice.
const ESCAPINGS: usize = 2;

/// What crab itself writes around people's words, in notes, prompts and receipts.
static SCAFFOLD: LazyLock<Regex> = LazyLock::new(|| {
    let parts = [
        r"\(forgotten\)|\A/[a-z]+(?: |\z)",
        r"\d{4}-\d\d-\d\d-\d{4}-[a-z]+-[a-z0-9-]+|\[\[(?:\d{4}-\d\d-\d\d(?: crab)?|\w+\.base[^\]\n]*)\]\]",
        r"<!-- (?:session|after forgetting): [^>\n]*-->|^## \d\d:\d\d [a-z]+$|^## History$|^People:|^- \d{4}-\d\d-\d\d:",
        r"(?:^|“)(?:Remembered [a-z]+:|Journal:(?: linked| [\d-]+)?|(?:Confirmed|Contact|Birthday|Updated|Done):)",
        r"(?:memory/[a-z]+|people|lists|knowledge|journal|reminders|plans|files)/|^Reminder set for|\d\d:\d\d \(\w+/[a-zA-Z_]+\)",
        r"^- \d{4}-\d\d-\d\d, journal: \d\d:\d\d [a-z]+(?: People:)?",
        r"^</?(?:context|outside)>$|^Now: .* \d\d:\d\d.*$|^From memory:$|^You sent this unprompted:",
        r"^- \d{4}-\d\d-\d\d, (?:the owner said|you, the assistant, said|journal|imported \w+|\w+(?: \([^)\n]*\))? (?:from|noted by) [a-z ]+):",
    ];
    Regex::new(&format!("(?mR){}", parts.join("|").replace(r"\d", "[0-9]").replace(r"\w", "[a-zA-Z]")))
        .expect("a valid pattern")
});

/// A date is one word, so a year is not found inside it.
static DATE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?:19|20)[0-9]{2}-[01][0-9](?:-[0-3][0-9])?").expect("a valid pattern"));

#[derive(Clone)]
struct Phrase {
    wording: String,
    folded: String,
    /// Finds it in levelled text.
    pattern: Arc<Regex>,
    /// It is a name such as Will, and was written as one.
    needs_capital: bool,
}

#[derive(Clone, Default)]
pub struct Phrases {
    all: Vec<Phrase>,
    sieve: Arc<OnceLock<regex::bytes::Regex>>,
    /// Sentences that the owner chose to keep, and inside which nothing is found.
    spared: Option<Box<Phrases>>,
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
    RegexBuilder::new(&pattern).size_limit(usize::MAX).build().ok()
}

/// Whether two characters side by side belong to one word. Scripts from Thai on are written without spaces.
fn is_joined(inside: Option<char>, outside: Option<char>) -> bool {
    inside.zip(outside).is_some_and(|(inside, outside)| {
        let is_spaced = |character: char| character < '\u{e00}' || ('\u{1e00}'..'\u{2000}').contains(&character);
        outside != ' ' && is_spaced(inside) && is_spaced(outside) && inside.is_numeric() == outside.is_numeric()
    })
}

fn is_within(inner: &Range<usize>, outer: &Range<usize>) -> bool {
    outer.start <= inner.start && inner.end <= outer.end
}

/// Whether words are long enough to mean the same thing wherever they stand.
pub fn is_distinctive(words: &str) -> bool {
    let folded = folded(&words.replace(BLANK, ""));
    folded.split(' ').count() >= 3 || folded.len() >= 15
}

impl Phrases {
    pub fn new<S: AsRef<str>>(wordings: impl IntoIterator<Item = S>) -> Self {
        Self::default().and(wordings)
    }

    pub fn and<S: AsRef<str>>(mut self, wordings: impl IntoIterator<Item = S>) -> Self {
        for wording in wordings {
            let wording = wording.as_ref().trim();
            let plain = View::unescaped(wording).map(|view| view.text);
            for wording in [wording.to_owned()].into_iter().chain(plain) {
                let folded = folded(&wording);
                let is_new = !folded.is_empty() && self.all.iter().all(|known| known.folded != folded);
                let Some(pattern) = is_new.then(|| pattern(&folded)).flatten() else { continue };
                let needs_capital = wording.starts_with(char::is_uppercase) && Person::is_also_a_word(&folded);
                self.all.push(Phrase { wording, folded, pattern: pattern.into(), needs_capital });
                self.sieve = Arc::default();
            }
        }
        self
    }

    /// The same, but not inside those of `sentences` that are more than the words themselves.
    pub fn sparing(self, sentences: &[String]) -> Self {
        let is_more = |sentence: &&String| {
            self.is_in(sentence) && self.blank(sentence).replace(BLANK, "").contains(char::is_alphanumeric)
        };
        Self { spared: Some(Self::new(sentences.iter().filter(is_more)).into()), ..self }
    }

    /// Whether they are more than a letter or two, which everything holds.
    pub fn is_telling(&self) -> bool {
        !self.all.is_empty() && self.all.iter().all(|phrase| phrase.folded.len() >= 3)
    }

    pub fn longest(&self) -> usize {
        self.all.iter().map(|phrase| phrase.wording.len()).max().unwrap_or_default()
    }

    /// Matches all bytes that hold a phrase unescaped and as it was given or in ASCII, and few others.
    pub fn sieve(&self) -> &regex::bytes::Regex {
        self.sieve.get_or_init(|| self.new_sieve())
    }

    fn new_sieve(&self) -> regex::bytes::Regex {
        let forms = self.all.iter().flat_map(|it| [it.folded.clone(), it.wording.clone(), it.wording.to_lowercase()]);
        let anchors = forms.map(|form| {
            let word = form.split(|character: char| !character.is_alphabetic()).max_by_key(|word| word.len());
            let digits = || form.chars().filter(char::is_ascii_digit).map(String::from).collect::<Vec<_>>();
            word.filter(|word| !word.is_empty()).map_or_else(|| digits().join("(?-u:[^0-9])*"), regex::escape)
        });
        let mut sieve = regex::bytes::RegexBuilder::new(&anchors.collect::<Vec<_>>().join("|"));
        sieve.case_insensitive(true).size_limit(usize::MAX).build().expect("a valid pattern")
    }

    pub fn is_in(&self, text: &str) -> bool {
        !self.places(text).is_empty()
    }

    /// The other words that hold a phrase, and are left.
    pub fn longer_words<'t>(&self, text: &'t str) -> Vec<&'t str> {
        let inside = self.matches(text, 0).into_iter().filter(|(_, is_whole)| !is_whole);
        let words = inside.filter_map(|(place, _)| {
            let start = text.get(..place.start)?.trim_end_matches(char::is_alphanumeric).len();
            let rest = text.get(place.end..)?.trim_start_matches(char::is_alphanumeric).len();
            text.get(start..text.len() - rest)
        });
        words.collect()
    }

    /// Each place where a phrase stands, and whether it stands there as words of its own.
    fn matches(&self, text: &str, escapings: usize) -> Vec<(Range<usize>, bool)> {
        let mut found = self.plain_matches(text);
        if let Some(view) = (escapings > 0).then(|| View::unescaped(text)).flatten() {
            // The digits of `\u2026` are no year. `C:\nick` may be a path, and is blanked from its backslash.
            found.retain_mut(|(place, _)| {
                let escape = view.unit_at(place.start).filter(|unit| unit.start < place.start);
                place.start = escape.map_or(place.start, |escape| escape.start);
                escape.is_none_or(|escape| escape.len() == 2)
            });
            let within = self.matches(&view.text, escapings - 1).into_iter();
            found.extend(within.map(|(place, is_whole)| (view.origin(&place), is_whole)));
        }
        found
    }

    fn plain_matches(&self, text: &str) -> Vec<(Range<usize>, bool)> {
        let quick = folded(text);
        let present: Vec<&Phrase> = self.all.iter().filter(|phrase| phrase.pattern.is_match(&quick)).collect();
        let level = if present.is_empty() { View::default() } else { View::levelled(text) };
        let mut found = Vec::new();
        for Phrase { folded: phrase, pattern, needs_capital, .. } in present {
            let may_run_on = phrase.chars().filter(|character| character.is_alphabetic()).count() >= MAY_BE_INFLECTED;
            for hit in pattern.find_iter(&level.text) {
                let (before, after) = (level.text.split_at(hit.start()).0, level.text.split_at(hit.end()).1);
                let (place, next) =
                    (level.origin(&hit.range()), after.strip_prefix('s').unwrap_or(after).chars().next());
                let is_whole = !is_joined(phrase.chars().next(), before.chars().next_back())
                    && (may_run_on || !is_joined(phrase.chars().next_back(), next))
                    && (!needs_capital || text.split_at(place.start).1.starts_with(char::is_uppercase));
                found.push((place, is_whole));
            }
        }
        found
    }

    /// In order. None takes in an earlier blank, so a text's blanks only grow in number.
    pub fn places(&self, text: &str) -> Spans {
        let whole = self.matches(text, ESCAPINGS).into_iter().filter(|(_, is_whole)| *is_whole);
        let mut found: Spans = whole.map(|(place, _)| place).collect();
        if found.is_empty() {
            return found;
        }
        let spared = self.spared.iter().flat_map(|spared| spared.places(text));
        let safe = merged(SCAFFOLD.find_iter(text).map(|part| part.range()).chain(spared).collect());
        let dates: Spans = DATE.find_iter(text).map(|date| date.range()).collect();
        let around = |spans: &Spans, place: &Range<usize>| {
            spans.get(spans.partition_point(|it| it.end <= place.start)).filter(|it| is_within(place, it)).cloned()
        };
        found.retain(|place| around(&safe, place).is_none() && around(&dates, place).is_none_or(|date| date == *place));
        merged(found).into_iter().flat_map(|place| between_blanks(text, place)).collect()
    }

    pub fn blank(&self, text: &str) -> String {
        blank(text, &self.places(text))
    }
}

fn between_blanks(text: &str, place: Range<usize>) -> Spans {
    let mark = BLANK.trim_matches(['(', ')']);
    let Some(words) = text.get(place.clone()).filter(|words| words.contains(mark)) else { return vec![place] };
    let mut start = place.start;
    let parts = words.split(mark).map(|part| {
        let own = part.trim_matches(|character: char| !character.is_alphanumeric());
        let at = start + part.find(own).unwrap_or_default();
        start += part.len() + mark.len();
        at..at + own.len()
    });
    let is_blank = |(at, _): (usize, &str)| {
        text.get((place.start + at).saturating_sub(1)..).is_some_and(|it| it.starts_with(BLANK))
    };
    if words.match_indices(mark).all(is_blank) { parts.filter(|part| !part.is_empty()).collect() } else { vec![place] }
}
