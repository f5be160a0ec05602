//! What sort of thing a text tells, and what sort a question is after.

use crab_store::text::is_among;

use super::flag;
use super::words::Word;

const WHEN: [&str; 7] = ["when", "cuando", "quando", "quand", "wann", "wanneer", "когда"];
const NUMBERS: [&str; 12] =
    ["two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "twice", "second", "third"];

/// Whether a text states a number.
pub fn counts(words: &[Word]) -> bool {
    let is_number = |word: &Word| word.lower.starts_with(char::is_numeric) || NUMBERS.contains(&word.lower.as_str());
    words.iter().any(|word| !word.asked && is_number(word))
}

/// The flags of an item that could answer.
pub fn wanted(question: &[Word]) -> u16 {
    let words: Vec<String> = question.iter().map(Word::folded).collect();
    let words: Vec<&str> = words.iter().map(String::as_str).collect();
    let wanted = (0..words.len()).find_map(|at| match words[at..] {
        [word, ..] if at == 0 && WHEN.contains(&word) => Some(flag::TELLS_TIME),
        ["what" | "which", "day" | "date" | "month" | "year", ..] => Some(flag::TELLS_TIME),
        ["how", "long", ..] => Some(flag::TELLS_TIME | flag::COUNTS),
        ["how", "many" | "much" | "old", ..] => Some(flag::COUNTS),
        _ => None,
    });
    wanted.unwrap_or(0)
}

/// "What did you suggest?", "you told me". "Can you …" only asks a favour.
pub fn is_of_assistant(question: &[Word]) -> bool {
    question.windows(2).any(|pair| match (pair[0].lower.as_str(), pair[1].lower.as_str()) {
        ("did", "you") => true,
        ("you", verb) => {
            (verb.ends_with("ed") && verb != "need") || ["said", "told", "gave", "wrote", "sent"].contains(&verb)
        }
        _ => false,
    })
}

pub fn is_request(words: &[Word]) -> bool {
    const OPENINGS: [&str; 9] = ["what", "when", "where", "who", "which", "why", "tell", "remind", "show"];
    let is_about_assistant = words.windows(2).any(|pair| pair[0].lower == "are" && pair[1].lower == "you");
    !is_about_assistant
        && words
            .first()
            .is_some_and(|first| OPENINGS.contains(&first.lower.as_str()) || words.iter().any(|word| word.asked))
}

/// Whether a message with so many subjects of its own leans on the turns before it: "and her birthday?".
pub fn is_follow_up(words: &[Word], subjects: usize) -> bool {
    const POINTING: &str = "he him his she her they them their it its that there ella él su sus ela ele dela dele elle \
                            il sa ses sie ihr ihre sein seine lei lui sua suo hij zij haar он она его её ее их 他 她 它 彼 그";
    const JOINING: &str = "and also y e et und en а и";
    let leans = words.iter().any(|word| is_among(&word.lower, POINTING))
        || words.first().is_some_and(|word| is_among(&word.lower, JOINING));
    match subjects {
        0 => leans && is_request(words),
        1..=4 => leans || matches!(words, [_, second, ..] if second.lower == "about"),
        _ => false,
    }
}
