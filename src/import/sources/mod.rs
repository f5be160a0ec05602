//! What can be imported: a file for each, and a row in the table.

mod chatgpt;
mod claude;
mod hermes;
mod hermitcrab;
pub mod jsonl;
mod nanobot;
mod openclaw;

use clap::builder::PossibleValue;

use super::Source;

impl clap::ValueEnum for Source {
    fn value_variants<'a>() -> &'a [Self] {
        &[
            jsonl::SOURCE,
            hermitcrab::SOURCE,
            openclaw::SOURCE,
            nanobot::SOURCE,
            hermes::SOURCE,
            chatgpt::SOURCE,
            claude::SOURCE,
        ]
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(PossibleValue::new(self.name).help(self.help))
    }
}
