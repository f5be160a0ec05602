//! Finding the words that a model quotes in what the owner really wrote.

use jiff::Timestamp;

use super::{Log, Speaker};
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
}

impl Log {
    /// The owner's latest message that holds these words, whatever their case, spacing and Unicode form.
    pub fn find_quote(&self, quote: &str) -> Option<Quote> {
        let quote =
            quote.trim_matches(|character: char| character.is_whitespace() || "\"'“”‘’「」.,;!…。".contains(character));
        let wanted = comparable(quote);
        if wanted.len() < MIN_BYTES {
            return None;
        }
        let mut said = self.speech().rev().filter(|utterance| utterance.speaker == Speaker::Owner);
        let utterance = said.find(|utterance| comparable(utterance.text).contains(&wanted))?;

        let sentences = text::sentences(utterance.text);
        let forms: Vec<String> = sentences.iter().map(|sentence| comparable(sentence)).collect();
        let start = forms.concat().find(&wanted)?;
        let mut end_of_sentence = 0;
        let overlapping = sentences.iter().zip(&forms).filter(|(_, form)| {
            end_of_sentence += form.len();
            end_of_sentence > start && end_of_sentence - form.len() < start + wanted.len()
        });
        let sentence = text::one_line(&overlapping.map(|(sentence, _)| *sentence).collect::<String>());
        let words = if sentence.contains(quote) { quote.to_owned() } else { sentence.clone() };
        Some(Quote { message: utterance.id.into(), time: utterance.time, words, sentence })
    }
}

/// Spaces go altogether, since models put them into scripts that have none.
fn comparable(text: &str) -> String {
    text::normalize(text).replace(' ', "")
}
