//! From text to the terms that the index holds.
//!
//! A text is stemmed in its own language, and each term names that language. A query is too short
//! to tell its language, so its words are looked up in all of them.

use crab_store::text;
use rust_stemmers::Stemmer;
use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};

use super::language::{self, ENGLISH, GREEK, LANGUAGES, Language, Listed, RUSSIAN};

/// Longer runs of letters are encoded data. Their start is enough to find them.
const LONGEST_WORD: usize = 40;

#[derive(Clone)]
pub struct Word {
    /// In lower case, with its accents. From a script without spaces: a character or a pair.
    pub lower: String,
    pub listed: Listed,
    pub capital: bool,
    /// Counted from 0.
    pub sentence: usize,
    /// Its sentence is a question.
    pub asked: bool,
    /// What it counts for in a query, from 0 for a particle to 1.
    pub weight: f32,
}

/// Case and accents levelled.
pub fn fold(text: &str) -> String {
    if text.is_ascii() { text.to_ascii_lowercase() } else { without_accents(&text::normalize(text)) }
}

/// Its runs of letters and digits, folded.
pub fn folded_words(text: &str) -> Vec<String> {
    let is_gap = |character: char| !character.is_alphanumeric();
    fold(text).split(is_gap).filter(|word| !word.is_empty()).map(String::from).collect()
}

fn without_accents(lower: &str) -> String {
    if lower.is_ascii() {
        return lower.to_owned();
    }
    // Only the marks of European, Hebrew and Arabic letters are accents. Elsewhere they spell the word.
    let is_accent = |mark: &char| is_combining_mark(*mark) && *mark < '\u{700}';
    let plain = lower.nfd().filter(|mark| !is_accent(mark)).nfc().map(|letter| match letter {
        'ø' => 'o',
        'ł' => 'l',
        'đ' => 'd',
        'ı' => 'i',
        other => other,
    });
    plain.collect::<String>().replace('æ', "ae").replace('œ', "oe")
}

/// Thai and its neighbours, Chinese, Japanese, and Korean, which joins its particles to its words.
fn is_unspaced(letter: char) -> bool {
    matches!(letter, '\u{e00}'..='\u{109f}' | '\u{1780}'..='\u{17ff}' | '\u{2e80}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}' | '\u{20000}'..='\u{3ffff}')
}

fn is_letter(character: char) -> bool {
    character.is_alphanumeric() || (!character.is_ascii() && is_combining_mark(character) && character < '\u{fe00}')
}

pub fn split(text: &str) -> Vec<Word> {
    let text: String = if text.is_ascii() { text.into() } else { text.nfkc().collect::<String>().replace('’', "'") };
    let mut words: Vec<Word> = Vec::new();
    let (mut sentence, mut rest) = (0, text.as_str());
    while let Some(first) = rest.chars().next() {
        let continues = |next: char| (is_letter(next) || next == '\'') && is_unspaced(next) == is_unspaced(first);
        let length = if is_letter(first) { rest.find(|next| !continues(next)).unwrap_or(rest.len()) } else { 0 };
        let (run, after) = rest.split_at(length.max(first.len_utf8()));
        rest = after;
        let mut push = |lower: String, weight| {
            let listed =
                if lower.is_ascii() { language::listed(&lower) } else { language::listed(&without_accents(&lower)) };
            words.push(Word { lower, listed, capital: first.is_uppercase(), sentence, asked: false, weight });
        };
        if length > 0 && is_unspaced(first) {
            grams(run, &mut push);
        } else if length > 0 {
            let lower = if run.is_ascii() { run.to_ascii_lowercase() } else { text::normalize(run) };
            push(without_clitics(lower), 1.0);
        } else if matches!(first, '\u{1f300}'..='\u{1f3fa}' | '\u{1f400}'..='\u{1faff}') {
            push(run.into(), 0.2);
        } else if "\n。?!".contains(first) || (first == '.' && rest.starts_with(' ')) {
            let ended = words.iter_mut().rev().take_while(|word| word.sentence == sentence);
            ended.for_each(|word| word.asked = first == '?');
            sentence += 1;
        }
    }
    words
}

/// A text's words without those that only hold a sentence together, folded, each with whether it looks like a name.
pub fn subjects(text: &str) -> Vec<(String, bool)> {
    let words = split(text);
    let language = language_of(&words);
    let is_name = |at: usize, word: &Word| at > 0 && word.capital;
    let kept = words.iter().enumerate().filter(|(at, word)| is_name(*at, word) || !word.is_function(language));
    kept.map(|(at, word)| (without_accents(&word.lower), is_name(at, word))).collect()
}

/// "Ana's" is Ana and "l'école" is école.
fn without_clitics(mut word: String) -> String {
    if let Some((before, after)) = word.split_once('\'') {
        let is_article = ["l", "d", "j", "m", "n", "s", "t", "c", "qu", "un", "dell", "all", "nell"].contains(&before);
        word = match after.trim_end_matches('\'') {
            "t" => return word,
            "" | "s" | "m" | "d" | "re" | "ve" | "ll" => before.into(),
            after if is_article => after.into(),
            _ => word.replace('\'', ""),
        };
    }
    word.truncate(word.floor_char_boundary(LONGEST_WORD));
    word
}

/// Pairs of characters stand in for words, and single characters for the words of one.
fn grams(run: &str, push: &mut impl FnMut(String, f32)) {
    let letters: Vec<char> = run.chars().collect();
    let is_grammar = |letter: char| matches!(letter, 'ぁ'..='ゟ') || language::UNSPACED_FUNCTION.contains(letter);
    let scale = if text::is_among(run, language::KOREAN_FUNCTION) { 0.0 } else { 1.0 };
    for (at, &letter) in letters.iter().enumerate() {
        let is_korean = matches!(letter, '가'..='힣');
        if matches!(letter, '\u{3400}'..='\u{9fff}' | '\u{20000}'..) || (is_korean && at == 0) || letters.len() == 1 {
            push(letter.into(), if is_grammar(letter) { 0.0 } else { 0.5 * scale });
        }
        if let Some(&next) = letters.get(at + 1) {
            let weight = match (is_grammar(letter), is_grammar(next)) {
                (false, false) if is_korean && at > 0 => 0.4,
                (false, false) => 1.0,
                (true, true) => 0.0,
                _ => 0.2,
            };
            push([letter, next].iter().collect(), weight * scale);
        }
    }
}

pub fn language_of(words: &[Word]) -> Language {
    language::detect(words.iter().map(|word| word.listed))
}

impl Word {
    pub fn folded(&self) -> String {
        without_accents(&self.lower)
    }

    /// The language that its script gives it, or else that of its text. Numbers have none.
    fn language(&self, of_text: Language) -> Option<Language> {
        match self.lower.chars().next()? {
            'a'..='z' | 'à'..='ɏ' | 'ḁ'..='ỿ' => Some(of_text),
            'Ѐ'..='ӿ' => Some(RUSSIAN),
            'Ͱ'..='Ͽ' => Some(GREEK),
            _ => None,
        }
    }

    pub fn is_function(&self, of_text: Language) -> bool {
        self.weight == 0.0
            || self.language(of_text).is_some_and(|language| self.listed.function_in >> language & 1 == 1)
    }

    /// Its terms in a text of one language. A stemmer needs the accents that a hurried writer leaves
    /// out, so a word that has some gets a term for each spelling.
    pub fn terms(&self, of_text: Language) -> Vec<String> {
        let Some(language) = self.language(of_text) else { return vec![format!("-{}", self.folded())] };
        let stemmer = Stemmer::create(LANGUAGES[language].0);
        let term = |word: &str| format!("{language:x}{}", without_accents(&stemmer.stem(word)));
        let mut terms = match self.listed.plain_form.filter(|_| language == ENGLISH) {
            Some(plain) => vec![term(plain)],
            None if self.lower.is_ascii() => vec![term(&self.lower)],
            None => vec![term(&self.lower), term(&self.folded())],
        };
        terms.dedup();
        terms
    }

    /// Its terms in a text of any language.
    pub fn all_terms(&self) -> Vec<String> {
        let mut terms: Vec<String> = (0..RUSSIAN).flat_map(|language| self.terms(language)).collect();
        terms.sort();
        terms.dedup();
        terms
    }
}
