//! Finding the mails between the owner and someone whom they name.

use std::time::Duration;

use anyhow::Result;
use crab_channels::mailbox::{self, Found, Head, Link, Search};
use crab_recall::{Query, fold, subjects};
use crab_store::memory::Kind;
use crab_store::text;

use crate::notebook::{Directory, Memory};

const CONTACTS_AGE: Duration = Duration::from_mins(15);
const MOST_NAMES: usize = 8;
const MOST_NOTES: usize = 3;

/// The addresses and names that "the landlord" or "Ana" may have. For someone unknown, the words themselves.
pub async fn names_of(memory: &Memory, said: &str) -> Vec<String> {
    if said.contains('@') {
        return vec![said.into()];
    }
    memory.diary.contacts.refresh(CONTACTS_AGE).await;
    let directory = Directory::read(memory);
    let known = directory
        .called(said)
        .into_iter()
        .flat_map(|it| it.emails().into_iter().chain(it.names().into_iter().max_by_key(String::len)));
    let own = subjects(said).into_iter().map(|(word, _)| word).collect::<Vec<_>>();
    let as_said =
        said.split_whitespace().filter(|word| own.iter().any(|own| fold(word).contains(own))).collect::<Vec<_>>();
    let names: Vec<String> = known.take(MOST_NAMES).collect();
    if names.is_empty() { vec![if as_said.is_empty() { said.into() } else { as_said.join(" ") }] } else { names }
}

/// A server finds "Ana" in "manager" too.
fn is_with(mail: &Head, names: &[String]) -> bool {
    let others = if mail.is_own { &mail.to[..] } else { std::slice::from_ref(&mail.from) };
    let others = fold(&others.iter().map(|it| format!(" {it}")).collect::<String>());
    let starts_word = |word: &str| {
        others.match_indices(word).any(|(at, _)| !others.split_at(at).0.ends_with(|it: char| it.is_ascii_alphabetic()))
    };
    names.iter().any(|name| {
        fold(name).split_whitespace().all(|word| word.len() > 4 && others.contains(word) || starts_word(word))
    })
}

/// Also whether they are to or from that person. If none is, the mails that mention them are given.
pub async fn find(
    memory: &Memory,
    link: &mut Link,
    person: Option<&str>,
    mut search: Search,
    most: usize,
) -> Result<(Found, bool)> {
    let Some(person) = person else { return Ok((mailbox::search(link, &search, most).await?, false)) };
    search.people = names_of(memory, person).await;
    let mut found = mailbox::search(link, &search, most).await?;
    found.mails.retain(|mail| is_with(mail, &search.people));
    if !found.mails.is_empty() {
        return Ok((found, true));
    }
    let name = std::mem::take(&mut search.people).pop().unwrap_or_default();
    search.words = format!("{} {name}", search.words);
    Ok((mailbox::search(link, &search, most).await?, false))
}

/// The notes that may say who is meant, for a model that is not shown what was recalled.
pub fn clues(memory: &Memory, said: &str) -> Result<Vec<String>> {
    let text = said.lines().next().unwrap_or_default().into();
    let hits = memory.index.search(&Query {
        text,
        kinds: vec![Kind::Fact.to_string()],
        limit: MOST_NOTES,
        ..Query::default()
    })?;
    Ok(hits.iter().filter(|hit| !hit.outside).map(|hit| text::clip(&hit.words(), 30)).collect())
}
