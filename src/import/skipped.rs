//! The account of what an import leaves out.

use std::collections::BTreeMap;

use crab_store::text;

const EXAMPLES: usize = 8;
/// Some reasons quote the source, which could make any number of them.
const REASONS: usize = 100;

pub(super) const UNUSED: &str = "crab has no use for it";

#[derive(Default)]
pub struct Skipped {
    /// By reason, and by what is counted in each place if that is not the place itself.
    reasons: BTreeMap<(String, Option<&'static str>), Tally>,
    /// What is wrong with each bad line of a file of messages.
    pub lines: Vec<String>,
}

#[derive(Default)]
struct Tally {
    things: usize,
    places: usize,
    first: Vec<String>,
    last: Option<String>,
}

impl Skipped {
    /// A whole file, record or job.
    pub(super) fn add(&mut self, what: impl ToString, why: impl ToString) {
        self.count(1, None, what.to_string(), why.to_string());
    }

    /// So many messages, say, of a chat.
    pub(super) fn add_within(&mut self, number: usize, noun: &'static str, place: &str, why: impl ToString) {
        if number > 0 {
            self.count(number, Some(noun), place.into(), why.to_string());
        }
    }

    fn count(&mut self, number: usize, noun: Option<&'static str>, place: String, why: String) {
        let mut key = (why, noun);
        if self.reasons.len() >= REASONS && !self.reasons.contains_key(&key) {
            key.0 = "various other reasons".into();
        }
        let tally = self.reasons.entry(key).or_default();
        tally.things += number;
        if tally.last.as_ref() != Some(&place) {
            tally.places += 1;
            tally.first.extend((tally.places <= EXAMPLES).then(|| text::clip(&place, 150)));
            tally.last = Some(place);
        }
    }

    pub fn sentences(&self) -> impl Iterator<Item = String> {
        self.reasons.iter().map(|((why, noun), tally)| {
            let things = noun.map(|noun| format!("{} in ", text::count(tally.things, noun))).unwrap_or_default();
            let more = tally.places - tally.first.len();
            let more = if more > 0 { format!(" and {more} more") } else { String::new() };
            format!("Skipped {things}{}{more}: {why}", tally.first.join(", "))
        })
    }
}
