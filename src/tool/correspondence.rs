//! Finding the mails between the owner and someone whom they name.

use std::time::Duration;

use anyhow::Result;
use crab_channels::mailbox::{self, Found, Head, Link, Person, Search};
use crab_recall::{Query, fold, folded_words as words, subjects};
use crab_store::memory::Kind;
use crab_store::text;

use crate::notebook::{Directory, Memory};

const CONTACTS_AGE: Duration = Duration::from_mins(15);
const MOST_PEOPLE: usize = 6;
const MOST_NOTES: usize = 3;
/// A server finds "Ana" in "Diana" too, so a search may have to look through this many.
const MOST_LOOKED_AT: usize = 400;

/// Whom "the landlord" or "Ana" may mean.
pub struct Who {
    /// Of each known person. For someone unknown, the words themselves.
    pub names: Vec<String>,
    pub addresses: Vec<String>,
    /// The names of those who have no known address.
    unaddressed: Vec<String>,
}

fn has_name(person: &Person, names: &[String]) -> bool {
    let own = words(&person.to_string());
    // A script without spaces has no whole words.
    let has =
        |word: &String| own.iter().any(|it| it == word || word.len() >= 3 * word.chars().count() && it.contains(word));
    names.iter().any(|name| words(name).iter().all(has))
}

/// The other side of a mail.
pub fn others(mail: &Head) -> &[Person] {
    if mail.is_own { &mail.to } else { std::slice::from_ref(&mail.from) }
}

impl Who {
    pub async fn named(memory: &Memory, said: &str) -> Self {
        let mut who = Self { names: Vec::new(), addresses: Vec::new(), unaddressed: Vec::new() };
        if let Some(address) = said.split([' ', '<', '>']).find(|word| word.contains('@') && !word.starts_with('@')) {
            who.addresses.push(address.to_lowercase());
            return who;
        }
        memory.diary.contacts.refresh(CONTACTS_AGE).await;
        for person in Directory::read(memory).called(said).into_iter().take(MOST_PEOPLE) {
            let name = person.names().into_iter().max_by_key(String::len);
            who.unaddressed.extend(name.clone().filter(|_| person.emails().is_empty()));
            who.names.extend(name);
            who.addresses.extend(person.emails());
        }
        if who.names.is_empty() {
            let own = subjects(said);
            let kept = said.split_whitespace().filter(|word| own.iter().any(|(own, _)| fold(word).contains(own)));
            who.names.push(kept.map(String::from).reduce(|all, word| all + " " + &word).unwrap_or(said.into()));
            who.unaddressed = who.names.clone();
        }
        who
    }

    /// Anyone can write under any name, so a known address outweighs it.
    pub fn is(&self, person: &Person) -> bool {
        self.addresses.contains(&person.address) || has_name(person, &self.unaddressed)
    }

    /// The latest mails to or from them, or from someone of their name.
    pub async fn mails(&self, link: &mut Link, search: &Search, most: usize) -> Result<Found> {
        let search = Search { people: [&self.addresses[..], &self.names].concat(), ..search.clone() };
        let mut looked_at = most;
        loop {
            let mut found = mailbox::search(link, &search, looked_at).await?;
            found.mails.retain(|mail| others(mail).iter().any(|it| self.is(it) || has_name(it, &self.names)));
            if found.mails.len() >= most || !found.has_more || looked_at >= MOST_LOOKED_AT {
                found.has_more |= found.mails.len() > most;
                found.mails.truncate(most);
                return Ok(found);
            }
            looked_at = (looked_at * 4).min(MOST_LOOKED_AT);
        }
    }
}

/// The notes that may say who is meant, for a model that is not shown what was recalled.
pub fn clues(memory: &Memory, said: &str) -> Result<Vec<String>> {
    let (text, kinds) = (said.lines().next().unwrap_or_default().into(), vec![Kind::Fact.to_string()]);
    let hits = memory.index.search(&Query { text, kinds, limit: MOST_NOTES, ..Query::default() })?;
    Ok(hits.iter().filter(|hit| !hit.outside).map(|hit| text::clip(&hit.words(), 30)).collect())
}
