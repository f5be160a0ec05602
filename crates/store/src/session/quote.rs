//! Finding the words that a model quotes in what the owner really wrote.

use jiff::Timestamp;

use super::{Event, History};
use crate::text;

/// A shorter quote, such as "yes", is found everywhere and shows nothing.
const MIN_BYTES: usize = 6;

#[derive(Clone, Debug, PartialEq)]
pub struct Quote {
    pub message: String,
    pub time: Timestamp,
    /// As the owner spelled them.
    pub words: String,
    /// The whole sentence, or sentences, that they stand in.
    pub sentence: String,
    /// They are not the owner's, but from a forward or a tool.
    pub is_outside: bool,
}

impl Quote {
    /// The owner's latest message that holds these words, whatever their case, spacing and Unicode form.
    pub fn in_owners_words(log: &History, quote: &str) -> Option<Self> {
        let mut said = log.speech().rev().filter(|utterance| utterance.is_owners());
        said.find_map(|utterance| Self::find(quote, utterance.text, utterance.id, utterance.time))
    }

    /// The same, in the outside content that the session has read.
    pub fn in_outside_content(log: &History, quote: &str) -> Option<Self> {
        let found = log.entries().iter().rev().find_map(|entry| match &entry.event {
            Event::Message(message) => Self::find(quote, message.outside.as_ref()?, &message.id, entry.time),
            Event::ToolResult(result) if result.outside => Self::find(quote, &result.text, &result.call, entry.time),
            _ => None,
        });
        found.map(|quote| Quote { is_outside: true, ..quote })
    }

    fn find(quote: &str, text: &str, message: &str, time: Timestamp) -> Option<Self> {
        let quote =
            quote.trim_matches(|character: char| character.is_whitespace() || "\"'“”‘’「」.,;!…。".contains(character));
        let wanted = comparable(quote);
        if wanted.len() < MIN_BYTES || !comparable(text).contains(&wanted) {
            return None;
        }
        let sentences = text::sentences(text);
        let forms: Vec<String> = sentences.iter().map(|sentence| comparable(sentence)).collect();
        let start = forms.concat().find(&wanted)?;
        let mut end_of_sentence = 0;
        let overlapping = sentences.iter().zip(&forms).filter(|(_, form)| {
            end_of_sentence += form.len();
            end_of_sentence > start && end_of_sentence - form.len() < start + wanted.len()
        });
        let sentence = text::one_line(&overlapping.map(|(sentence, _)| *sentence).collect::<String>());
        let words = if sentence.contains(quote) { quote.to_owned() } else { sentence.clone() };
        Some(Self { message: message.into(), time, words, sentence, is_outside: false })
    }
}

/// Spaces go altogether, since models put them into scripts that have none.
fn comparable(text: &str) -> String {
    text::normalize(text).replace(' ', "")
}
