//! Finding the days that a text speaks of: "tomorrow", "last March", "3 May 2024".

mod names;
mod reader;

use std::ops::Range;

use jiff::civil::Date;

use reader::Reader;
pub use reader::{Lean, Mention};

/// Every mention, in order. "Next Tuesday" is the first one after today, and weeks start on Monday.
pub fn find(text: &str, today: Date, lean: Lean) -> Vec<Mention> {
    let spans = tokens(text);
    let written: Vec<&str> = spans.iter().filter_map(|span| text.get(span.clone())).collect();
    let lower: Vec<String> = written.iter().map(|word| word.to_lowercase().replace('’', "'")).collect();
    let words: Vec<&str> = lower.iter().map(String::as_str).collect();
    let mut reader = Reader { words: &words, written: &written, at: 0, today, lean };
    let mut mentions = Vec::new();
    while reader.at < words.len() {
        let start = reader.at;
        match reader.mention() {
            Some(found) => mentions.push(Mention { span: spans[start].start..spans[reader.at - 1].end, ..found }),
            None => reader.at = start + 1,
        }
    }
    mentions
}

/// Words, and each other character alone. Scripts without spaces go by character.
fn tokens(text: &str) -> Vec<Range<usize>> {
    let mut spans: Vec<Range<usize>> = Vec::new();
    let mut in_word = false;
    for (at, character) in text.char_indices() {
        let is_elision = "'’".contains(character)
            && text.get(at + character.len_utf8()..).is_some_and(|rest| rest.starts_with(['h', 'a', 'e']));
        let joins = (character.is_alphanumeric() && character < '\u{2e80}') || (in_word && is_elision);
        match spans.last_mut() {
            Some(last) if joins && in_word => last.end = at + character.len_utf8(),
            _ if character.is_whitespace() => {}
            _ => spans.push(at..at + character.len_utf8()),
        }
        in_word = joins;
    }
    spans
}
