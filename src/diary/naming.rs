//! Which events some words name.

use crab_calendar::{Details, Entry};
use crab_recall::subjects;

/// From the loosest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    /// "Dentist appointment" for "Dentist, Dr Reis", and also "lunch with ana" for "Lunch with Bob".
    SomeWords,
    /// They hold its whole title, and name nobody else.
    Title,
    Stems,
    Words,
}

pub struct Name(Vec<(String, bool)>);

/// One word with another ending, as "lessons" or "dentista".
fn is_akin(one: &str, other: &str) -> bool {
    let (short, long) = if one.len() < other.len() { (one, other) } else { (other, one) };
    long.strip_prefix(short).is_some_and(|ending| ending.is_empty() || short.len() >= 4 && ending.chars().count() <= 2)
}

impl Name {
    pub fn new(words: &str) -> Self {
        let found = subjects(words);
        Self(if found.is_empty() { vec![(crab_recall::fold(words.trim()), false)] } else { found })
    }

    /// People write names in lower case too.
    pub fn knowing(mut self, is_name: impl Fn(&str) -> bool) -> Self {
        self.0.iter_mut().for_each(|(word, looks_so)| *looks_so |= is_name(word));
        self
    }

    pub fn fit(&self, event: &Details) -> Option<Fit> {
        let words = |text: &str| Self::new(text).0.into_iter().map(|(word, _)| word);
        let guests = event.organizer.iter().chain(&event.attendees).filter_map(|guest| guest.name.as_deref());
        let title: Vec<String> = words(&event.title).collect();
        let all: Vec<String> = guests.chain([&*event.location]).flat_map(words).chain(title.clone()).collect();
        let is_held =
            |(word, is_name): &(String, bool)| all.iter().any(|own| own == word || !is_name && is_akin(own, word));
        let is_said = |own: &String| self.0.iter().any(|(word, _)| is_akin(own, word));
        // "Dentist" is not the dinner in Dentist Street.
        let is_titled = title.iter().any(is_said);
        match () {
            () if !is_titled => self.0.iter().any(is_held).then_some(Fit::SomeWords),
            () if self.0.iter().all(|(word, _)| all.contains(word)) => Some(Fit::Words),
            () if self.0.iter().all(is_held) => Some(Fit::Stems),
            () if title.iter().all(is_said) && self.0.iter().all(|it| !it.1 || is_held(it)) => Some(Fit::Title),
            () => self.0.iter().any(is_held).then_some(Fit::SomeWords),
        }
    }

    /// Keeps those that fit best, and says how well they do.
    pub fn keep_best(&self, entries: &mut Vec<Entry>) -> Option<Fit> {
        let fits: Vec<Option<Fit>> = entries.iter().map(|entry| self.fit(entry.details())).collect();
        let (best, mut each) = (fits.iter().copied().max().flatten(), fits.iter());
        entries.retain(|_| each.next().is_some_and(|fit| fit.is_some() && *fit == best));
        best
    }
}
